"""One reader for each kind of file. All return Tracks."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bioskel.errors import FileFault, InputError, blaming
from bioskel.io.readers.arrays import read_npy, read_npz, read_utd_skeleton
from bioskel.io.readers.bvh import read_bvh
from bioskel.io.readers.c3d_files import read_c3d
from bioskel.io.readers.frame_folders import frame_files, read_frame_folder
from bioskel.io.readers.headings import is_header
from bioskel.io.readers.joint_tables import find_joint_table, read_joint_table
from bioskel.io.readers.json_files import read_json_file
from bioskel.io.readers.msr import read_msr_skeleton
from bioskel.io.readers.ntu import read_ntu
from bioskel.io.readers.tables import sheets
from bioskel.io.readers.trc import read_trc
from bioskel.io.tracks import MOST_FILE_BYTES, Tracks, check_size

# By how the name ends, in lower case.
READERS: dict[str, Callable[[Path], Tracks]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".json": read_json_file,
    ".jsonl": read_json_file,
    ".csv": read_joint_table,
    ".tsv": read_joint_table,
    ".skeleton": read_ntu,
    ".bvh": read_bvh,
    ".trc": read_trc,
    ".c3d": read_c3d,
    "skeleton3d.txt": read_msr_skeleton,
    "skeleton.mat": read_utd_skeleton,
}
# Most files with these names hold something else, so in a folder only joint tables count.
_GENERAL = {".txt": read_joint_table, ".xlsx": read_joint_table, ".mat": read_utd_skeleton}
_FEWEST_BARE_COLUMNS = 45


def looks_like_recording(path: Path) -> bool:
    if path.name.lower().endswith(tuple(READERS)):
        return True
    if _GENERAL.get(path.suffix.lower()) is not read_joint_table:
        return False
    with suppress(InputError), blaming(path):
        check_file(path)
        starts = (find_joint_table(text) for _, text in sheets(path))
        return any(
            s and (len(s.cells) >= _FEWEST_BARE_COLUMNS or is_header(s.cells)) for s in starts
        )
    return False


def check_file(path: Path) -> None:
    size = path.stat().st_size
    if path.is_dir():
        if frame_files(path):
            return
        if take := next(filter(frame_files, sorted(path.iterdir())), None):
            raise FileFault(f"is a folder of takes; name one, such as {take}")
        raise FileFault(f"the folder holds no recordings ({', '.join(READERS)})")
    if not path.is_file():
        raise FileFault("not a regular file")
    if not size:
        raise FileFault("the file is empty")
    if size > MOST_FILE_BYTES:
        raise FileFault(f"{size / 2**30:.1f} GiB is past the limit of {MOST_FILE_BYTES >> 30} GiB")


def read_tracks(path: Path) -> Tracks:
    if frames := frame_files(path):
        return read_frame_folder(frames)
    check_file(path)
    for ending, reader in (READERS | _GENERAL).items():
        if path.name.lower().endswith(ending):
            tracks = reader(path)
            check_size(*tracks.points.shape[:3])
            return tracks
    raise FileFault(f"not a kind of file that bioskel reads ({', '.join(READERS | _GENERAL)})")
