"""One network for each motion image."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from networks.resnet import Image, ResNet, TimeResNet

Logits = dict[str, Float[Array, "batch classes"]]
JOINT = "joint"


class Streams(nnx.Module):
    """The streams share no weights, so summing their losses trains each as if alone.

    With `joint_rngs`, one more layer classifies all their features together, and trains them all.
    """

    def __init__(
        self, networks: Mapping[str, ResNet | TimeResNet], joint_rngs: nnx.Rngs | None = None
    ):
        self.networks = nnx.Dict(networks)
        width = sum(network.width for network in networks.values())
        self.classes = next(iter(networks.values())).head.out_features
        self.joint = (
            None if joint_rngs is None else nnx.Linear(width, self.classes, rngs=joint_rngs)
        )

    def __call__(self, images: Mapping[str, Image], key: Array | None = None) -> Logits:
        features = {
            name: self.networks[name].features(
                images[name], None if key is None else jax.random.fold_in(key, index)
            )
            for index, name in enumerate(sorted(images))
        }
        if self.joint is None:
            return {name: self.networks[name].head(x) for name, x in features.items()}
        # Here the streams' own heads only report; they must not shape the features.
        alone = {n: self.networks[n].head(jax.lax.stop_gradient(x)) for n, x in features.items()}
        return alone | {JOINT: self.joint(jnp.concatenate(list(features.values()), -1))}
