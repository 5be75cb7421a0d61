"""One reader for each kind of file. All return Tracks."""

from collections.abc import Callable
from pathlib import Path

from bioskel.formats.arrays import read_npy, read_npz, read_utd_skeleton
from bioskel.formats.bvh import read_bvh
from bioskel.formats.joint_tables import read_joint_table
from bioskel.formats.json_files import read_json
from bioskel.formats.msr import read_msr_skeleton
from bioskel.formats.ntu import read_ntu
from bioskel.formats.trc import read_trc
from bioskel.recording import MOST_FILE_BYTES, Tracks, check_size

# By how the name ends, in lower case.
READERS: dict[str, Callable[[Path], Tracks]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".json": read_json,
    ".csv": read_joint_table,
    ".tsv": read_joint_table,
    ".skeleton": read_ntu,
    ".bvh": read_bvh,
    ".trc": read_trc,
    "skeleton3d.txt": read_msr_skeleton,
    "skeleton.mat": read_utd_skeleton,
}
# Too general to pick out of a folder, but read when named.
_BY_REQUEST = {".txt": read_joint_table, ".mat": read_utd_skeleton}


def check_file(path: Path) -> None:
    size = path.stat().st_size
    if path.is_dir():
        raise ValueError(f"the folder holds no recordings ({', '.join(READERS)})")
    if not path.is_file():
        raise ValueError("not a regular file")
    if not size:
        raise ValueError("the file is empty")
    if size > MOST_FILE_BYTES:
        raise ValueError(f"{size / 2**30:.1f} GiB is past the limit of {MOST_FILE_BYTES >> 30} GiB")


def read_tracks(path: Path) -> Tracks:
    check_file(path)
    for ending, reader in (READERS | _BY_REQUEST).items():
        if path.name.lower().endswith(ending):
            tracks = reader(path)
            check_size(*tracks.points.shape[:3])
            return tracks
    raise ValueError(f"not a kind of file that bioskel reads ({', '.join(READERS)})")
