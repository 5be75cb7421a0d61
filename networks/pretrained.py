"""ImageNet weights, in timm's or torchvision's naming, for our ResNet."""

from collections.abc import Iterator
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx
from safetensors.numpy import load_file

from networks.resnet import ConvNorm, ResNet

_FILE = "model.safetensors"


def fetch_weights(source: str) -> dict[str, np.ndarray]:
    """From a folder that holds model.safetensors, or a Hugging Face model by name."""
    if Path(source).is_dir():
        return load_file(Path(source) / _FILE)
    from huggingface_hub import hf_hub_download

    return load_file(hf_hub_download(source, _FILE))


def _layers(model: ResNet) -> Iterator[tuple[ConvNorm, str, str]]:
    yield model.stem, "conv1", "bn1"
    for stage, blocks in enumerate(model.stages, 1):
        for index, block in enumerate(blocks):
            name = f"layer{stage}.{index}"
            for number, layer in enumerate(block.layers, 1):
                yield layer, f"{name}.conv{number}", f"{name}.bn{number}"
            if block.shortcut is not None:
                yield block.shortcut, f"{name}.downsample.0", f"{name}.downsample.1"


def load_weights(model: ResNet, weights: dict[str, np.ndarray], with_head: bool = False) -> None:
    unused = {name for name in weights if name.endswith(".weight") and name != "fc.weight"}

    def put(variable: nnx.Variable | None, name: str, *axes: int) -> None:
        value = weights[name].transpose(axes or None) if name in weights else None
        if variable is None or value is None or value.shape != variable.shape:
            raise ValueError(f"{name} is missing or has another shape: not this depth of ResNet")
        variable[...] = jnp.asarray(value, jnp.float32)
        unused.discard(name)

    for layer, conv, norm in _layers(model):
        put(layer.conv.kernel, f"{conv}.weight", 2, 3, 1, 0)
        put(layer.norm.scale, f"{norm}.weight")
        put(layer.norm.bias, f"{norm}.bias")
        put(layer.norm.mean, f"{norm}.running_mean")
        put(layer.norm.var, f"{norm}.running_var")
    if unused:
        raise ValueError(f"{min(unused)} has no place: not this depth of ResNet")
    if with_head:
        put(model.head.kernel, "fc.weight", 1, 0)
        put(model.head.bias, "fc.bias")
