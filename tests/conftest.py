import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent

# Most of the suite's time is compiling, which these halve. Some tests run without them.
_QUICK = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
if version("jax").startswith("0.10."):
    _QUICK += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", _QUICK)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One cache for the session, so that its processes share what they compile."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["BIOSKEL_CACHE"] = str(shared / "cache")
    from bioskel.cli.startup import start_jax

    start_jax(device_per_core=False)


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """Unpacks NAME.tar.xz from the folder that BIOSKEL_DATA names."""
    archives = Path(os.environ.get("BIOSKEL_DATA", ROOT.parent / "shared" / "data"))
    folder = tmp_path_factory.mktemp("real")

    def unpack(name):
        if not (archives / f"{name}.tar.xz").exists():
            pytest.skip(f"{name}.tar.xz is not in BIOSKEL_DATA")
        if not (folder / name).exists():
            with tarfile.open(archives / f"{name}.tar.xz") as archive:
                archive.extractall(folder / name, filter="data")
        return next((folder / name).iterdir())

    return unpack


@pytest.fixture
def quick_to_compile():
    """For large programs that run once on a few frames."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def command(capsys):
    """Runs the command in this process, and returns its status, output and error lines."""
    from bioskel.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out, printed.err.splitlines()

    return run


@pytest.fixture(scope="session")
def spawn():
    """Starts Python on its own, with more environment variables."""

    def start(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"}
        environment |= {name: str(value) for name, value in variables.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes)

    return start
