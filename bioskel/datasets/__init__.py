"""Lists a data set's labelled clips."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bioskel.datasets import public
from bioskel.datasets.examples import Example, Listing
from bioskel.datasets.folder import user_folder
from bioskel.errors import InputError
from bioskel.options import DatasetName

# Each data set's lister and its protocols, the default first.
_DATASETS: dict[DatasetName, tuple[Callable[[Path, str], Listing], tuple[str, ...]]] = {
    "nw-ucla": (public.nw_ucla, ("cross-view",)),
    "msrc12": (public.msrc12, ("cross-subject",)),
    "ntu60": (partial(public.ntu, actions=60), ("cross-subject", "cross-view")),
    "ntu120": (partial(public.ntu, actions=120), ("cross-subject", "cross-setup")),
    "msr-action3d": (public.msr_action3d, tuple(public.MSR_SUBSETS)),
    "utd-mhad": (public.utd_mhad, ("cross-subject",)),
    "folder": (user_folder, ("own",)),
}

__all__ = ["Example", "Listing", "list_dataset"]


def list_dataset(name: DatasetName, folder: Path, protocol: str | None = None) -> Listing:
    lister, protocols = _DATASETS[name]
    if protocol not in (None, *protocols):
        raise InputError(f"--protocol {protocol}: {name} has {', '.join(protocols)}")
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return lister(folder, protocol or protocols[0])
