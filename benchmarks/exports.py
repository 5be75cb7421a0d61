"""Opens our exports in OpenSim and Blender, and compares what they show with our own CSV.

bioskel recover RECORDINGS --out DIR --format csv      and again with trc, mot, c3d and bvh
python benchmarks/exports.py opensim DIR RajagopalLaiUhlrich2023.osim    needs opensim and ezc3d
python benchmarks/exports.py blender DIR                                 needs bpy

It does not import bioskel, since each of the two packages needs a Python of its own. The model is
in opensim-org/opensim-models. `scaled` and `inverse_kinematics` are how to use a TRC there.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

MOST_DEGREES, MOST_METRES, TORSO_METRES = 5, 0.002, 0.3715
# Each of the model's bodies, and the two markers whose distance scales it: the trunk in width only.
SEGMENTS = {
    "pelvis": ("hip_left", "hip_right"),
    "torso": ("shoulder_left", "shoulder_right"),
    **{
        f"{body}_{side[0]}": (f"{start}_{side}", f"{end}_{side}")
        for side in ("left", "right")
        for bodies, start, end in (
            ("femur patella", "hip", "knee"),
            ("tibia", "knee", "ankle"),
            ("humerus", "shoulder", "elbow"),
            ("ulna radius", "elbow", "wrist"),
        )
        for body in bodies.split()
    },
}
COMPARED = {"knee_angle": "knee_flexion", "hip_flexion": "hip_flexion"}
BONES = {"Hips": "spine_base", "Head": "head", "LeftFoot": "ankle_left", "RightHand": "wrist_right"}


def ours(path: Path) -> np.ndarray:
    table = np.genfromtxt(path.with_suffix(".csv"), delimiter=",", names=True)
    return table[table["body"] == 1]


def scaled(model_file: Path, trc: Path) -> Any:
    """The model with our markers, and with the recording's segment lengths."""
    import opensim

    model = opensim.Model(str(model_file))
    # As it comes, the model may neither walk over 5 m nor turn round.
    for name in ("tx", "ty", "tz", "rotation"):
        model.getCoordinateSet().get(f"pelvis_{name}").setDefaultClamped(False)
    model.updMarkerSet().clearAndDestroy()
    model.updateMarkerSet(opensim.MarkerSet(str(trc.with_suffix(".markers.xml"))))
    state, markers, scales = model.initSystem(), model.getMarkerSet(), opensim.ScaleSet()
    table = opensim.TimeSeriesTableVec3(str(trc)).flatten()

    def spans(*pair: str) -> np.ndarray:
        """Between two markers: in the model, and in the recording."""
        rest = [markers.get(name).getLocationInGround(state).to_numpy() for name in pair]
        seen = [
            [table.getDependentColumn(f"{name}_{k}").to_numpy() for k in "123"] for name in pair
        ]
        return np.r_[
            np.linalg.norm(np.subtract(*rest)),
            np.nanmedian(np.linalg.norm(np.subtract(*seen), axis=0)),
        ]

    for body, pair in SEGMENTS.items():
        if all(map(markers.contains, pair)):
            factors = np.full(3, np.divide(*spans(*pair)[::-1]))
            if body in ("pelvis", "torso"):
                factors[:2] = 1
            if body == "torso":  # It makes up all of the difference in the trunk's height.
                gaps = [np.diff(spans(f"hip_{x}", f"shoulder_{x}")) for x in ("left", "right")]
                factors[1] += np.mean(gaps) / TORSO_METRES
            scale = opensim.Scale()
            scale.setSegmentName(body)
            scale.setScaleFactors(opensim.Vec3(*factors))
            scales.cloneAndAppend(scale)
    model.scale(state, scales, True)
    return model


def inverse_kinematics(model: Any, trc: Path, out: Path) -> None:
    import opensim

    tool = opensim.InverseKinematicsTool()
    tool.setModel(model)
    tool.setMarkerDataFileName(str(trc))
    times = opensim.TimeSeriesTableVec3(str(trc)).getIndependentColumn()
    tool.setStartTime(times[0])
    tool.setEndTime(times[-1])
    tool.setOutputMotionFileName(str(out))
    tool.setResultsDir(str(out.parent))
    tool.run()


def check_opensim(trc: Path, model_file: Path) -> bool:
    import ezc3d
    import opensim

    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    table, model = ours(trc), scaled(model_file, trc)
    with TemporaryDirectory() as folder:
        inverse_kinematics(model, trc, out := Path(folder, "ik.mot"))
        solved = opensim.TimeSeriesTable(str(out))
    misses = {}
    for theirs, name in COMPARED.items():
        both = [
            solved.getDependentColumn(f"{theirs}_{s[0]}").to_numpy() - table[f"{name}_{s}"]
            for s in ("left", "right")
        ]
        misses[name] = np.sqrt(np.nanmean(np.square(both)))

    # Our .mot, played on the same model, should put its markers where the TRC has them.
    motion, state = opensim.TimeSeriesTable(str(trc.with_suffix(".mot"))), model.initSystem()
    points, gaps = opensim.TimeSeriesTableVec3(str(trc)), []
    for row in range(0, motion.getNumRows(), 5):
        for name, value in zip(
            motion.getColumnLabels(), motion.getRowAtIndex(row).to_numpy(), strict=True
        ):
            coordinate = model.getCoordinateSet().get(name)
            coordinate.setValue(
                state, value if name[-3:] in ("_tx", "_ty", "_tz") else np.radians(value), False
            )
        model.realizePosition(state)
        for marker in model.getMarkerSet():
            wanted = points.getDependentColumn(marker.getName())[row].to_numpy()
            gaps.append(np.linalg.norm(marker.getLocationInGround(state).to_numpy() - wanted))
    c3d = ezc3d.c3d(str(trc.with_suffix(".c3d")))["data"]["points"][:3].T / 1000
    flat = points.flatten()  # It must outlive the view of its matrix.
    c3d_miss = np.nanmax(abs(c3d.reshape(len(c3d), -1) - flat.getMatrix().to_numpy()))
    cells = ", ".join(f"{name} {miss:.1f}" for name, miss in misses.items())
    print(
        f"{trc.stem}: RMS degrees {cells}; .mot {100 * np.nanmean(gaps):.1f} cm "
        f"and C3D {1000 * c3d_miss:.2f} mm from the TRC"
    )
    return max(misses.values()) <= MOST_DEGREES and c3d_miss <= MOST_METRES


def check_blender(bvh: Path) -> bool:
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_anim.bvh(filepath=str(bvh))
    rig, table, poses = bpy.context.object, ours(bvh), []
    for frame in range(len(table)):
        bpy.context.scene.frame_set(frame + 1)
        poses.append({bone.name: np.array(rig.matrix_world @ bone.head) for bone in rig.pose.bones})
    seen = np.array([[pose[name] for name in BONES] for pose in poses])
    wanted = np.array([[table[f"{name}_{axis}"] for axis in "xyz"] for name in BONES.values()])
    spans = [np.linalg.norm(x - x[:, :1], axis=-1) for x in (seen, wanted.transpose(2, 0, 1))]
    miss = np.nanmax(abs(spans[0] - spans[1]))
    axes = np.array([x["Neck"] - (x["LeftFoot"] + x["RightFoot"]) / 2 for x in poses])
    tallest = axes[np.linalg.norm(axes, axis=-1).argmax()]
    lean = np.degrees(np.arccos(tallest[2] / np.linalg.norm(tallest)))
    floor = np.median([min(point[2] for point in pose.values()) for pose in poses])
    rest = {name: rig.data.bones[name].head_local for name in ("LeftArm", "LeftHand")}
    is_t_pose = (rest["LeftHand"] - rest["LeftArm"]).normalized().x > 0.999
    print(
        f"{bvh.stem}: leans {lean:.0f} degrees at its tallest, "
        f"lowest joint at {100 * floor:.1f} cm, "
        f"hips span {100 * np.ptp(seen[:, 0, 2]):.0f} cm in height, "
        f"{1000 * miss:.2f} mm from our joints"
    )
    return bool(lean < 20 and abs(floor) < 0.05 and miss <= MOST_METRES and is_t_pose)


def main(program: str, folder: str, *model: str) -> int:
    check, suffix = {"opensim": (check_opensim, ".trc"), "blender": (check_blender, ".bvh")}[
        program
    ]
    paths = [x.with_suffix(suffix) for x in sorted(Path(folder).resolve().glob("*.csv"))]
    failed = [path.name for path in paths if not check(path, *map(Path, model))]
    print(f"{len(paths) - len(failed)} of {len(paths)} pass", *failed)
    return int(bool(failed) or not paths)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
