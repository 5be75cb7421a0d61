"""One network for each motion image."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from networks.backbone import Backbone

Logits = dict[str, Float[Array, "batch classes"]]
# Each is (batch, rows, frames, channels), or has an axis of people after the first.
Images = Mapping[str, Array]
JOINT = "joint"


class Streams(nnx.Module):
    """The streams share no weights, so summing their losses trains each as if alone.

    With `joint_rngs`, one more layer classifies all their features together, and trains them all.
    """

    def __init__(self, networks: Mapping[str, Backbone], joint_rngs: nnx.Rngs | None = None):
        self.networks = nnx.Dict(networks)
        width = sum(network.width for network in networks.values())
        self.classes = next(iter(networks.values())).head.out_features
        self.joint = (
            None if joint_rngs is None else nnx.Linear(width, self.classes, rngs=joint_rngs)
        )

    def features(self, images: Images, key: Array | None = None) -> dict[str, Array]:
        """People pass through a network one by one, and their features are averaged."""
        features = {}
        for index, (name, image) in enumerate(sorted(images.items())):
            own_key = None if key is None else jax.random.fold_in(key, index)
            each = self.networks[name].features(image.reshape(-1, *image.shape[-3:]), own_key)
            features[name] = each.reshape(len(image), -1, each.shape[-1]).mean(1)
        return features

    def classify(self, features: Mapping[str, Array]) -> Logits:
        if self.joint is None:
            return {name: self.networks[name].head(x) for name, x in features.items()}
        # Here the streams' own heads only report; they must not shape the features.
        alone = {n: self.networks[n].head(jax.lax.stop_gradient(x)) for n, x in features.items()}
        return alone | {JOINT: self.joint(jnp.concatenate(list(features.values()), -1))}

    def __call__(self, images: Images, key: Array | None = None) -> Logits:
        return self.classify(self.features(images, key))

    def take_features_from(self, other: "Streams") -> None:
        """Copies all but the layers that classify, so `other` may have had other classes."""
        for name, network in self.networks.items():
            state = nnx.state(other.networks[name], nnx.Not(nnx.RngKey))
            del state["head"]
            nnx.update(network, state)
