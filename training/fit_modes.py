"""Fits the default tracker's modes of shape to the training labels.

python -m training.fit_modes WORK OUT.json reads the sets that `training.labels` wrote in WORK/sets.
The result ships as weights/modes.json.
"""

import json
import sys
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.geometry import as_complex
from liptrace.core.scheme import IBUG_68
from liptrace.faces.shape.layers import Layers
from liptrace.faces.shape.layout import BUILT_IN
from liptrace.faces.shape.spacing import respaced
from liptrace.features.frontal import MOST_YAW_FOR_WIDTHS_DEG
from liptrace.features.modes import PartModes
from liptrace.features.pose import head_pose_deg
from training.scheme import SETS


def fit_modes(landmarks: Floats) -> PartModes:
    """From the (n, 68, 2) faces that are frontal enough to be given modes."""
    layout = BUILT_IN[IBUG_68.name]
    is_frontal = np.abs(head_pose_deg(landmarks, IBUG_68)[:, 0]) <= MOST_YAW_FOR_WIDTHS_DEG
    shapes = as_complex(landmarks[is_frontal & np.isfinite(landmarks).all(axis=(1, 2))])
    shapes = np.array([respaced(layout, shape) for shape in shapes.astype(complex)])
    print(f"{len(shapes)} faces")
    return PartModes(layout, Layers.fit(layout, shapes).parts)


def write_modes(modes: PartModes, path: Path) -> None:
    text = json.dumps(modes.to_json()["modes"])
    path.write_text(json.dumps(json.loads(text, parse_float=lambda n: float(f"{float(n):.5g}"))))
    print({p.name: len(m.vectors) for p, m in zip(modes.layout.parts, modes.modes, strict=True)})


if __name__ == "__main__":
    sets = [np.load(Path(sys.argv[1], "sets", f"{name}.npz")) for name in SETS]
    labels = [each["points"][~each["is_held_out"], :, :2] for each in sets]
    write_modes(fit_modes(np.concatenate(labels)), Path(sys.argv[2]))
