import jax
import jax.numpy as jnp
import numpy as np

from kinematics.runtime.tiles import map_tiles
from kinematics.runtime.xla import arctan2, sin_cos
from tests.support import finish


def test_the_series_match_the_library_functions():
    angle = jnp.linspace(-7, 7, 10_001)
    sin, cos = np.sin(np.float64(angle)), np.cos(np.float64(angle))
    np.testing.assert_allclose(sin_cos(angle), [sin, cos], atol=6e-7)
    np.testing.assert_allclose(jax.vmap(jax.grad(lambda x: sin_cos(x)[0]))(angle), cos, atol=6e-7)
    np.testing.assert_allclose(
        arctan2(*jnp.array([sin, cos]) / 50), np.arctan2(sin, cos), atol=2e-6
    )


def test_tiles_keep_the_batchs_shape_and_order():
    values = jnp.arange(7 * 41 * 2.0).reshape(7, 41, 2)
    np.testing.assert_array_equal(map_tiles(lambda x: x.sum(-1), (values,), 2), values.sum(-1))


SHARDED = """
import jax, jax.numpy as jnp, numpy as np
from kinematics import forward_kinematics, rest_pose, sharded
def height(angles, lengths):
    return forward_kinematics(rest_pose()._replace(angles=angles), lengths)[:, 3, 2]
angles, lengths = jnp.ones((4, 23, 3)) / 5, jnp.ones(23)
for change in (lambda f: f, jax.jit, lambda f: jax.grad(lambda *x: f(*x).sum(), 1)):
    ours, plain = (change(f)(angles, lengths) for f in (sharded(height), height))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
print(jax.jit(lambda: sharded(height)(angles, lengths))().shape)
"""


def test_sharded_functions_work_under_jit_and_grad(spawn):
    assert "(4,)" in finish(spawn("-c", SHARDED, JAX_NUM_CPU_DEVICES=2))
