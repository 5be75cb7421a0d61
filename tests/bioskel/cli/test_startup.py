from tests.support import finish

PROGRAM = """
from bioskel.cli.startup import start_jax
start_jax(device_per_core=False)
import jax, numpy as np
from kinematics.runtime.programs import remembered
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
def double(x):
    print("traced")
    return 2 * x
x = np.ones(3, np.float32)
print(jax.jit(remembered(double, (x,), jax.devices(), "double"))(x)[0])
"""


def test_a_program_is_traced_once_and_a_cut_off_cache_heals(spawn, tmp_path):
    def run():
        return finish(spawn("-c", PROGRAM, BIOSKEL_CACHE=tmp_path))

    assert [run(), run()] == ["traced\n[2. 2. 2.]\n", "[2. 2. 2.]\n"]
    sizes = {path: path.stat().st_size for path in (tmp_path / "compiled").iterdir()}
    assert {path.name.rpartition("-")[2] for path in sizes} == {"cache", "traced"}
    for path, size in sizes.items():
        path.write_bytes(path.read_bytes()[: size // 2])
    assert run() == "traced\n[2. 2. 2.]\n"
    assert all(path.stat().st_size > 0.9 * size for path, size in sizes.items())
