"""The encoder and the untrained networks that settings describe."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from bioskel.errors import InputError, blaming, parsing
from bioskel.recognition import format_1
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.settings import ResNetSettings
from encoders import STREAMS
from encoders.clip import COLUMN_COUNT, unpack
from encoders.encoder import Encoder
from kinematics import Limits
from kinematics.runtime.xla import repeatable
from networks.backbone import Adopted, Backbone
from networks.pretrained import fetch_weights, load_weights
from networks.resnet import ResNet, TimeResNet
from networks.streams import JOINT, Streams


def at_precision(function: Callable[..., Any], precision: str) -> Callable[..., Any]:
    """Left alone, a GPU multiplies float32 as TF32, and a TPU as bfloat16."""

    @wraps(function)
    def exact(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    return exact if precision == "float32" else function


def compile_network(
    precision: str, function: Callable[..., Any], **options: Any
) -> Callable[..., Any]:
    """`jax.jit`, at that precision, and with the same result in every run."""
    options["compiler_options"] = repeatable(jax.default_backend())
    return jax.jit(at_precision(function, precision), **options)


def make_encoder(settings: ResNetSettings, limits: Limits, plugins: Plugins) -> Encoder:
    known = {**plugins, **STREAMS}
    if settings.feature_version == 1:
        known["jea-xyz"] = format_1.jea_xyz
    streams = {name: known[name] for name in settings.streams}
    clip = unpack(jnp.zeros((settings.frames, COLUMN_COUNT)))
    for name in set(streams) - set(STREAMS):
        image = jax.eval_shape(lambda c, f=streams[name]: f(c._replace(limits=limits)), clip)
        shape: tuple[int, ...] = getattr(image, "shape", ())
        if len(shape) not in (2, 3) or shape[1] != settings.frames:
            raise InputError(
                f"{name}: gives shape {shape} for {settings.frames} frames; a stream gives "
                "(rows, frames) or (rows, frames, channels)"
            )
    return Encoder(streams, limits, settings.people == "average", settings.context)


def make_networks(
    s: ResNetSettings, encode: Encoder, classes: int, seed: int, plugins: Plugins
) -> Streams:
    rngs, dtype = nnx.Rngs(jax.random.key(seed, impl="rbg")), jnp.dtype(s.precision)
    images = jax.eval_shape(encode, jnp.zeros((1, 1, s.frames, COLUMN_COUNT)))

    def network(stream: str) -> Backbone:
        rows, _, channels = shape = images[stream].shape[2:]
        if s.network is not None:
            body = plugins[s.network](shape, rngs)
            if not isinstance(body, nnx.Module) or not callable(body):
                raise InputError(f"{s.network}: must make an nnx.Module that can be called")
            try:
                return Adopted(body, shape, classes, rngs)
            except ValueError as error:
                raise InputError(f"{s.network}: {error}") from error
        if s.depth is None:
            sizes = s.width, s.blocks, s.noise, s.dropout
            return TimeResNet(rows * channels, classes, rngs, *sizes, dtype, s.pooling)
        if channels not in (1, 3):
            raise InputError(f"{stream}: has {channels} channels; an ImageNet ResNet takes 1 or 3")
        return ResNet(s.depth, classes, rngs, s.frames, dtype)

    return Streams({name: network(name) for name in s.streams}, rngs if s.fusion == JOINT else None)


def load_pretrained(model: Streams, source: str) -> None:
    with blaming(f"--weights {source}"), parsing("cannot be loaded"):
        weights = fetch_weights(source)
        for network in model.networks.values():
            assert isinstance(network, ResNet)
            load_weights(network, weights)
