"""A finished run as one StableHLO program, which JAX runs without bioskel."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from bioskel.data.layouts import LAYOUTS, Layout
from bioskel.encoding.clip_features import BY_FRAME, OUTWARDS
from bioskel.errors import InputError
from bioskel.io.journal import write_own
from bioskel.recognition.model import at_precision
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.run_folder import load_run
from bioskel.recognition.settings import ResNetSettings
from encoders.clip import describe, pack
from kinematics import ADULT_BONE_LENGTHS, PARENTS, Joint

_PLATFORMS = ("cpu", "cuda", "tpu")


def _to_model(layout: Layout) -> Float[np.ndarray, "23 joints"]:
    """A joint that the tracker lacks is at its parent, as in training."""
    matrix = layout.matrix.copy()
    for joint in OUTWARDS[matrix[OUTWARDS].sum(-1) == 0]:
        matrix[joint] = matrix[PARENTS[joint]]
    return matrix


def _recovered_arrays(frames: Any, tracked: Any = None) -> dict[str, Array]:
    """Stand-ins, with the shapes of one body's arrays in a recovered .npz."""
    points = jnp.zeros((frames, len(Joint), 3)) if tracked is None else tracked
    rotations = jnp.broadcast_to(jnp.eye(3), (frames, 3, 3))
    arrays = (points, 0 * points, rotations, jnp.zeros((frames, 2), jnp.int8))
    lengths = jnp.asarray(ADULT_BONE_LENGTHS, jnp.float32)
    return dict(zip(BY_FRAME, arrays, strict=True)) | {"bone_lengths": lengths}


def export_run(folder: Path, out: Path, layout: str | None, plugins: Plugins) -> None:
    """docs/exporting.md has the program's arguments."""
    run = load_run(folder)
    if not isinstance(run.settings, ResNetSettings) or run.settings.feature_version == 1:
        raise InputError(f"{folder}: only --preset fast and paper export, from run format 2 on")
    if (name := layout or run.read.layout) not in LAYOUTS:
        raise InputError(f"--layout: name the tracker's joints, as one of {', '.join(LAYOUTS)}")
    recogniser: Any = run.recogniser(folder, plugins)
    graph, state = nnx.split(recogniser.model)
    matrix, mirrored = _to_model(LAYOUTS[str(name)]), run.read.handedness == "left"

    def classify(joints: Array, fps: Array, up: Array, recovered: Any = None) -> dict[str, Any]:
        tracked = jnp.einsum("jk,tkc->tjc", matrix, joints, precision="highest")
        arrays = recovered or _recovered_arrays(joints.shape[0], tracked)
        table = pack(describe(tracked, arrays, up, mirrored, 1 / fps))[None]  # type: ignore[index]
        model = nnx.merge(graph, state, copy=True)
        scores, embeddings = recogniser.apply(model, recogniser.crops(table)[None])
        by_class = zip(run.classes, recogniser.fuse(scores)[0], strict=True)
        return {"scores": dict(by_class), "embedding": embeddings[0]}

    [frames] = jax.export.symbolic_shape("frames")
    shapes = ((frames, matrix.shape[1], 3), (), (3,))
    arguments: list[Any] = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    if not all(stream.endswith("-raw") for stream in run.settings.streams):
        arguments.append(jax.eval_shape(lambda: _recovered_arrays(frames)))
    exported = jax.export.export(
        jax.jit(at_precision(classify, run.settings.precision)), platforms=_PLATFORMS
    )(*arguments)
    write_own(out, lambda file: file.write(exported.serialize()))
