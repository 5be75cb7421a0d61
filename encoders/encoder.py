"""From tables to each stream's images: the one way, for training, predicting and viewing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from encoders.clip import Clip, unpack
from encoders.motion_images import average_bodies
from encoders.streams import Stream
from kinematics import Limits

# The rows differ from one stream to the next.
Images = dict[str, Float[Array, "batch people _ frames _"]]
_OCTAVES_OF_DURATION = 12


@dataclass(frozen=True, eq=False)
class Encoder:
    streams: Mapping[str, Stream]
    limits: Limits
    averages_people: bool = False
    """As the paper does. Otherwise each person has an image."""
    adds_context: bool = False
    """Three more rows: the clip's duration, and the other person's nearness."""

    def __call__(self, batch: Float[ArrayLike, "batch bodies frames columns"]) -> Images:
        return self.images(unpack(jnp.asarray(batch)))

    def images(self, clips: Clip) -> Images:
        images = {
            name: jax.vmap(jax.vmap(partial(self._image, stream)))(clips)
            for name, stream in self.streams.items()
        }
        if self.averages_people:
            return {name: average_bodies(x, clips.present)[:, None] for name, x in images.items()}
        return images

    def _image(self, stream: Stream, clip: Clip) -> Array:
        image = jnp.atleast_3d(stream(clip._replace(limits=self.limits)))
        if not self.adds_context:
            return image
        duration = 0.5 + jnp.log2(clip.step * len(clip.step)) / _OCTAVES_OF_DURATION
        rows = jnp.concatenate([duration[None], clip.nearness.T])[..., None]
        return jnp.concatenate([image, rows.repeat(image.shape[-1], -1)])
