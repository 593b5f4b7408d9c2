"""Model-labelled lip error by FairFace's groups: python -m benchmarks.fairness DATA WORK

WORK holds the teacher's labels, from `training.label_faces`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import show
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.learned import LearnedModel
from testkit.lip_error import FOUND_PERCENT, lip_error
from training.labels import HELD_OUT_EVERY, fairface_groups, load_faces


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    groups = fairface_groups(data)
    faces = load_faces(data, work, "fairface")[::HELD_OUT_EVERY]
    ours = np.full((len(faces), 68), complex(np.nan, np.nan))
    for row, face in zip(ours, faces, strict=True):
        for fit in LearnedModel(is_still=True).find(face.frame, [], thorough=True):
            if lip_error(fit.points, face.points) < FOUND_PERCENT:
                row[:] = as_complex(fit.points)
    theirs = as_complex(np.array([face.points for face in faces]))
    eye_lines = theirs[:, [45]] - theirs[:, [36]]
    # Our calibration moves everyone's points alike, which would make the groups look more equal.
    ours -= as_complex(np.nanmedian(as_xy((ours - theirs) / eye_lines), axis=0)) * eye_lines
    with np.load(work / "fairface.npz") as saved:
        disagreement = dict(zip(saved["picture_index"], saved["disagreement"], strict=True))
    errors: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for points, face in zip(as_xy(ours), faces, strict=True):
        for kind, group in groups[face.picture_index].items():
            errors[kind][group].append(
                (lip_error(points, face.points), 100 * disagreement[face.picture_index])
            )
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
