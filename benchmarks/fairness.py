"""Model-labelled lip error by FairFace's groups: python -m benchmarks.fairness DATA WORK

WORK holds the teacher's labels, from `training.labels`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import show
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.learned import LearnedModel
from testkit.face_sets import FaceSet, fairface_groups
from testkit.lip_error import FOUND_PERCENT, lip_error


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    groups = fairface_groups(data)
    faces = FaceSet.read(work / "sets/fairface.npz")
    held_out = np.flatnonzero(faces.is_held_out)
    labels = faces.points[held_out, :, :2]
    ours = np.full((len(held_out), 68), complex(np.nan, np.nan))
    for row, index, label in zip(ours, held_out, labels, strict=True):
        frame = Frame.from_rgb(faces.rgb(index))
        for fit in LearnedModel(is_still=True).find(frame, [], thorough=True):
            if lip_error(fit.points, label) < FOUND_PERCENT:
                row[:] = as_complex(fit.points)
    theirs = as_complex(labels)
    eye_lines = theirs[:, [45]] - theirs[:, [36]]
    # Our calibration moves everyone's points alike, which would make the groups look more equal.
    ours -= as_complex(np.nanmedian(as_xy((ours - theirs) / eye_lines), axis=0)) * eye_lines
    errors: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for points, index, label in zip(as_xy(ours), held_out, labels, strict=True):
        for kind, group in groups[faces.names[index]].items():
            errors[kind][group].append((lip_error(points, label), 100 * faces.disagreement[index]))
    for kind, by_group in errors.items():
        medians = []
        for group, rows in sorted(by_group.items()):
            medians.append(np.nanmedian(rows, axis=0))
            found = f"{np.isfinite(rows).all(axis=1).sum()} of {len(rows)} found"
            show(
                f"{kind}, {group}: error, and the teacher's spread",
                f"{medians[-1].round(2)}%, {found}",
            )
        show(f"{kind}: worst over best", (np.max(medians, 0) / np.min(medians, 0)).round(2))


if __name__ == "__main__":
    main()
