"""The kinds of tracker. Each errs in its own way, so a correction is meant for one kind alone."""

from enum import IntEnum

import jax


@jax.tree_util.register_static
class TrackerKind(IntEnum):
    """An `Observation` may name one, and a `Motion` holds the number of the one that was used."""

    AUTO = 0
    """Read off the recording, as motion capture, Kinect v2, video or unknown."""
    UNKNOWN = 1
    """Such as triangulated cameras. It gets no correction."""
    MOTION_CAPTURE = 2
    """Nothing is smoothed or doubted."""
    DEPTH_CAMERA = 3
    """Its angles are smoothed more."""
    KINECT_V2 = 4
    """A depth camera that also gets the correction fitted to it."""
    VIDEO = 5
    """3D from one ordinary camera. Only its drift in size is taken out, and its doubt is wide."""
    MEDIAPIPE = 6
    """Its world landmarks, which get the learned prior's correction."""

    @property
    def label(self) -> str:
        """As files and commands spell it."""
        return self.name.lower().replace("_", "-")

    @classmethod
    def named(cls, label: str) -> "TrackerKind":
        kinds = {kind.label: kind for kind in cls}
        if label not in kinds:
            raise ValueError(f"no kind of tracker is named {label!r}; use {', '.join(kinds)}")
        return kinds[label]
