"""Checks our ResNet's logits against timm's, with the same ImageNet weights.

python benchmarks/resnet_port.py [DEPTH]
"""

import sys

import numpy as np
import timm
import torch
from flax import nnx

from networks.pretrained import fetch_weights, load_weights
from networks.resnet import ResNet

if __name__ == "__main__":
    depth = int(sys.argv[1]) if len(sys.argv) > 1 else 34
    name = f"timm/resnet{depth}.{'tv_in1k' if depth < 50 else 'a1_in1k'}"
    ours, theirs = (
        ResNet(depth, 1000, nnx.Rngs(0)),
        timm.create_model(f"hf-hub:{name}", True).eval(),
    )
    load_weights(ours, fetch_weights(name), with_head=True)
    images = np.random.default_rng(0).random((2, 224, 224, 3), np.float32)
    normalised = (images - theirs.pretrained_cfg["mean"]) / theirs.pretrained_cfg["std"]
    expected = theirs(torch.tensor(normalised).float().permute(0, 3, 1, 2)).detach().numpy()
    gap = np.abs(ours.head(ours.features(images)) - expected).max()
    print(f"{name}: logits differ by {gap:.1e} at most, in a range of {np.ptp(expected):.1f}")
    assert gap < 1e-3
