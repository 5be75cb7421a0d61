"""Lists a data set's labelled clips."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bioskel.datasets import public
from bioskel.datasets.arrays import Clips, in_memory, packed_files
from bioskel.datasets.examples import Example, Listing
from bioskel.datasets.folder import user_folder
from bioskel.datasets.holdout import MIXED_SUBJECTS
from bioskel.errors import InputError
from bioskel.io.packed import refuse_pickle
from bioskel.options import DatasetName

# Each data set's lister and its protocols, the default first.
_DATASETS: dict[DatasetName, tuple[Callable[[Path, str], Listing], tuple[str, ...]]] = {
    "nw-ucla": (public.nw_ucla, ("cross-view",)),
    "msrc12": (public.msrc12, ("cross-subject",)),
    "ntu60": (partial(public.ntu, actions=60), ("cross-subject", "cross-view")),
    "ntu120": (partial(public.ntu, actions=120), ("cross-subject", "cross-setup")),
    "msr-action3d": (public.msr_action3d, tuple(public.MSR_SUBSETS)),
    "utd-mhad": (public.utd_mhad, ("cross-subject",)),
    "folder": (user_folder, ("own", MIXED_SUBJECTS)),
    "arrays": (packed_files, ("own", MIXED_SUBJECTS)),
}

__all__ = ["Clips", "Example", "Listing", "list_dataset"]


def list_dataset(name: DatasetName, data: Path | Clips, protocol: str | None = None) -> Listing:
    lister, protocols = _DATASETS[name]
    if protocol not in (None, *protocols):
        raise InputError(f"--protocol {protocol}: {name} has {', '.join(protocols)}")
    if isinstance(data, Clips):
        return in_memory(data, protocol or protocols[0])
    if data.suffix.lower() == ".pkl" and data.is_file():
        raise refuse_pickle([data])
    if data.is_file() and name != "arrays":
        raise InputError(f"{data}: is not a folder; for CTR-GCN's .npz give --dataset arrays")
    if not data.exists():
        raise InputError(f"{data}: no such folder")
    return lister(data, protocol or protocols[0])
