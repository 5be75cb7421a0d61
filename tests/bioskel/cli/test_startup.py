import shutil

from tests.support import finish

PRINTED = "[2. 2. 2.] [3. 3. 3.]\n"
PROGRAM = """
from bioskel.cli.startup import start_jax
start_jax(device_per_core=False)
import jax, numpy as np
from kinematics.runtime.programs import Program
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
def double(x):
    print("traced")
    return 2 * x
x = np.ones(3, np.float32)
print(Program(double)(x), jax.jit(lambda x: x + 2)(x))
"""


def test_a_program_is_traced_once_and_a_cut_off_cache_heals(spawn, tmp_path):
    def run():
        return finish(spawn("-c", PROGRAM, BIOSKEL_CACHE=tmp_path))

    assert [run(), run()] == ["traced\n" + PRINTED, PRINTED]
    sizes = {
        path: path.stat().st_size for path in tmp_path.glob("*/*") if "jit_double" not in path.name
    }
    assert {path.parent.name for path in sizes} == {"compiled", "programs"}
    for path, size in sizes.items():
        path.write_bytes(path.read_bytes()[: size // 2])
    assert run() == "traced\n" + PRINTED
    assert all(path.stat().st_size > 0.9 * size for path, size in sizes.items())
    # With JAX's own entries whole, the program that is stored anew must be whole too.
    shutil.rmtree(tmp_path / "programs")
    assert [run(), run()] == ["traced\n" + PRINTED, PRINTED]
