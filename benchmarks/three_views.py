"""The paper's picture: one NW-UCLA take's motion images from each of its three cameras.

python benchmarks/three_views.py NW_UCLA a05_s01_e00 OUT.png
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import bioskel
from kinematics import PARENTS

POSES = 4


def main(data: str, take: str, out: str) -> None:
    figure = Figure((9, 6), layout="constrained")
    paths = sorted(Path(data).rglob(f"{take}_v0[123].json"))
    for path, (poses, jea, jedm) in zip(paths, figure.subplots(3, 3).T, strict=True):
        recording = bioskel.read(path)
        recovered = bioskel.recover(recording)
        frames = np.linspace(0, len(recovered.times) - 1, POSES).astype(int)
        for place, points in enumerate(recovered.positions[0, frames]):
            bones = np.stack([points[1:], points[PARENTS[1:]]])
            poses.plot(bones[..., 0] - points[0, 0] + 0.8 * place, bones[..., 1], "k", linewidth=1)
        poses.set(title=f"View {path.stem[-1]}", aspect=1, xticks=[], yticks=[], frame_on=False)
        images = bioskel.encode(recording, recovered)
        for axes, name in ((jea, "jea"), (jedm, "jedm")):
            axes.imshow(
                images[name], "gray", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
            )
            axes.set(ylabel=name.upper(), yticks=[])
        jedm.set_xlabel("frame")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
