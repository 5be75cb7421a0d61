"""ResNets for motion images (Nie et al., eq. 12-13)."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from networks.backbone import Features, Image

# Depth: the blocks in each stage, and whether they are bottlenecks.
DEPTHS = {
    18: ((2, 2, 2, 2), False),
    34: ((3, 4, 6, 3), False),
    50: ((3, 4, 6, 3), True),
    101: ((3, 4, 23, 3), True),
    152: ((3, 8, 36, 3), True),
}
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ConvNorm(nnx.Module):
    def __init__(
        self, n_in: int, n_out: int, size: int, stride: int, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        self.conv = nnx.Conv(
            n_in,
            n_out,
            (size, size),
            stride,
            padding=size // 2,
            use_bias=False,
            kernel_init=nnx.initializers.he_normal(),
            dtype=dtype,
            rngs=rngs,
        )
        self.norm = nnx.BatchNorm(n_out, momentum=0.9, dtype=dtype, rngs=rngs)

    def __call__(self, x: Image, training: bool) -> Float[Array, "batch _ _ _"]:
        return self.norm(self.conv(x), use_running_average=not training)


class Block(nnx.Module):
    """Post-activation, as the public ImageNet weights need."""

    def __init__(
        self, n_in: int, width: int, stride: int, bottleneck: bool, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        layer = partial(ConvNorm, dtype=dtype, rngs=rngs)
        self.width = 4 * width if bottleneck else width
        if bottleneck:
            shapes = [(n_in, width, 1, 1), (width, width, 3, stride), (width, self.width, 1, 1)]
        else:
            shapes = [(n_in, width, 3, stride), (width, width, 3, 1)]
        self.layers = nnx.List([layer(*shape) for shape in shapes])
        reshapes = stride > 1 or n_in != self.width
        self.shortcut = layer(n_in, self.width, 1, stride) if reshapes else None

    def __call__(self, x: Image, training: bool) -> Float[Array, "batch _ _ _"]:
        y = self.layers[0](x, training)
        for layer in self.layers[1:]:
            y = layer(nnx.relu(y), training)
        return nnx.relu(y + (x if self.shortcut is None else self.shortcut(x, training)))


class ResNet(nnx.Module):
    """The ImageNet ResNet of any depth in DEPTHS, on images resized to `size` x `size`.

    Keep `size` at 128 or more on a CPU: XLA convolves a 2 x 2 map about 100 times too slowly.
    """

    def __init__(
        self,
        depth: int,
        classes: int,
        rngs: nnx.Rngs,
        size: int = 224,
        dtype: DTypeLike = jnp.float32,
    ):
        counts, bottleneck = DEPTHS[depth]
        self.size, self.width = size, 64
        self.stem = ConvNorm(3, self.width, 7, 2, dtype, rngs)
        self.stages = nnx.List[nnx.List[Block]]()
        for stage, count in enumerate(counts):
            blocks = []
            for index in range(count):
                stride = 2 if stage and not index else 1
                blocks.append(Block(self.width, 64 << stage, stride, bottleneck, dtype, rngs))
                self.width = blocks[-1].width
            self.stages.append(nnx.List(blocks))
        self.head = nnx.Linear(self.width, classes, rngs=rngs)

    def features(self, image: Image, key: Array | None = None) -> Features:
        """Pixels are from 0 to 1, grey or RGB. A `key` turns training mode on."""
        x = jax.image.resize(image, (len(image), self.size, self.size, image.shape[-1]), "linear")
        x = (x - jnp.array(_IMAGENET_MEAN)) / jnp.array(_IMAGENET_STD)
        x = nnx.relu(self.stem(x, key is not None))
        x = nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage in self.stages:
            for block in stage:
                x = block(x, key is not None)
        return x.astype(jnp.float32).mean((1, 2))


Series = Float[Array, "batch frames channels"]


class TimeBlock(nnx.Module):
    """Eq. 12 along time: x + W2 relu(BN(W1 relu(BN(x))))."""

    def __init__(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs):
        norm = partial(nnx.BatchNorm, width, momentum=0.9, dtype=dtype, rngs=rngs)
        taps = partial(nnx.Linear, 3 * width, width, use_bias=False, dtype=dtype, rngs=rngs)
        self.norms, self.taps = nnx.List([norm(), norm()]), nnx.List([taps(), taps()])

    def __call__(self, x: Series, training: bool) -> Series:
        y = x
        for norm, taps in zip(self.norms, self.taps, strict=True):
            y = jnp.pad(
                nnx.relu(norm(y, use_running_average=not training)), ((0, 0), (1, 1), (0, 0))
            )
            # A convolution written as one matrix product, which XLA's CPU backend runs faster.
            y = taps(jnp.concatenate([y[:, :-2], y[:, 1:-1], y[:, 2:]], -1))
        return x + y


class TimeResNet(nnx.Module):
    """A compact ResNet that convolves along time only, with the image's rows as channels: rows
    that are neighbours have nothing special in common."""

    def __init__(
        self,
        inputs: int,
        classes: int,
        rngs: nnx.Rngs,
        width: int = 128,
        blocks: int = 3,
        noise: float = 0.0,
        dropout: float = 0.0,
        dtype: DTypeLike = jnp.float32,
        pooling: bool = False,
    ):
        """With `pooling`, time is halved between blocks for as long as it divides."""
        self.width, self.noise, self.dropout, self.pooling = 2 * width, noise, dropout, pooling
        norm = partial(nnx.BatchNorm, momentum=0.9, rngs=rngs)
        self.whiten = norm(3 * inputs, use_scale=False, use_bias=False)
        self.stem = nnx.Linear(3 * inputs, width, dtype=dtype, rngs=rngs)
        self.blocks = nnx.List([TimeBlock(width, dtype, rngs) for _ in range(blocks)])
        self.norm = norm(width)
        self.head = nnx.Linear(self.width, classes, rngs=rngs)

    def features(self, image: Image, key: Array | None = None) -> Features:
        """A `key` turns training mode on. The number of frames is a multiple of 4."""
        x = jnp.swapaxes(image, 1, 2).reshape(len(image), image.shape[2], -1)
        velocity, centred = jnp.diff(x, axis=1, prepend=x[:, :1]), x - x.mean(1, keepdims=True)
        x = self.whiten(
            jnp.concatenate([x, velocity, centred], -1), use_running_average=key is None
        )
        x = self.stem(x if key is None else self._disturb(x, key))
        for index, block in enumerate(self.blocks):
            if self.pooling and index and x.shape[1] % 2 == 0:
                # XLA's CPU backend adds faster than it takes a mean.
                even, odd = jnp.unstack(x.reshape(len(x), -1, 2, x.shape[-1]), axis=2)
                x = (even + odd) / 2
            x = block(x, key is not None)
        x = nnx.relu(self.norm(x, use_running_average=key is None)).astype(jnp.float32)
        return jnp.concatenate([x.mean(1), x.max(1)], -1)

    def _disturb(self, x: Series, key: Array) -> Series:
        """Adds noise, and blanks whole channels and stretches of four frames."""
        (batch, frames, channels), keys = x.shape, jax.random.split(key, 3)
        rows = jax.random.bernoulli(keys[0], 1 - self.dropout / 2, (batch, 1, channels))
        moments = jax.random.bernoulli(keys[1], 1 - self.dropout, (batch, frames // 4, 1))
        if self.noise:
            # Uniform noise of unit variance, a byte each: as useful as normal noise, and cheaper.
            words = jax.random.bits(keys[2], (batch, 1, frames // 4, channels), jnp.uint32)
            levels = (words >> jnp.arange(0, 32, 8, jnp.uint32)[:, None, None]) & 255
            x += self.noise * (levels.reshape(x.shape).astype(x.dtype) - 127.5) * (12**0.5 / 256)
        return x * rows * moments.repeat(4, 1) / (1 - self.dropout / 2)
