"""`kill` ends a command, and leaves nothing behind."""

import signal

import numpy as np
import pytest

from tests.support import take

# A worker has staged a file, the command is writing another, and its main thread is out of Python.
BUSY = """
import ctypes, signal, sys, threading
import bioskel.cli, bioskel.cli.batch as batch, bioskel.runtime.stopping
from bioskel.io.files import replacing
from bioskel.io.journal import stage
def stay_busy(solved, stager, pool):
    pool.executor.submit(stage, stager.folder / "a.npz", id, stager.tag).result()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM] if sys.argv[1] == "deaf" else [])
    with replacing(stager.folder / "more" / "b.npz"):
        threading.Timer(0.2, lambda: print("busy", flush=True)).start()
        ctypes.CDLL(None).sleep(600)
batch._stage_all = stay_busy
bioskel.runtime.stopping._ANSWERING_SECONDS = 0.2 if sys.argv[1] == "deaf" else 600
sys.exit(bioskel.cli.main(sys.argv[2:]))
"""


@pytest.mark.parametrize("main_thread", ["answers", "deaf"])
def test_a_terminated_command_leaves_no_partial_file_or_worker(main_thread, spawn, tmp_path):
    np.save(tmp_path / "a.npy", take())
    arguments = ("recover", tmp_path / "a.npy", "--out", out := tmp_path / "out")
    process = spawn("-c", BUSY, main_thread, *arguments, BIOSKEL_WORKERS=1)
    try:
        assert "busy\n" in process.stdout and len(list(out.rglob("*.partial"))) == 2
        (strangers := out / ".bioskel-1-other.partial").touch()
        process.terminate()
        # The worker shares the pipe, which therefore closes only once it has gone too.
        assert "carries on" in process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 128 + signal.SIGTERM
    assert list(out.rglob("*.partial")) == [strangers]
