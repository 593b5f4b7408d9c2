"""Model-labelled lip error by FairFace's groups, on the photos that training holds out."""

from collections import defaultdict

import numpy as np

from benchmarks.lips import fits_in
from benchmarks.run import Run, Table
from liptrace.core.geometry import as_complex, as_xy
from testkit.face_sets import FaceSet, fairface_groups
from testkit.lip_error import FOUND_PERCENT, lip_error

# As `training.labels` writes it.
LABELS = "faces/sets/fairface.npz"


def fairface(run: Run) -> Table:
    groups, faces = fairface_groups(run.data), FaceSet.read(run.sources_with(LABELS) / LABELS)
    held_out = np.flatnonzero(faces.is_held_out)
    labels = faces.points[held_out, :, :2]
    ours = np.full((len(held_out), 68), complex(np.nan, np.nan))
    for row, index, label in zip(ours, held_out, labels, strict=True):
        for fit in fits_in(faces.rgb(index), is_still=True):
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
    yield "FairFace's label", "Found", "Median lip error", "The teacher's spread"
    for kind, by_group in errors.items():
        medians = []
        # Ages sort by their number.
        for group in sorted(by_group, key=lambda name: name.replace("3-9", "0")):
            medians.append(np.nanmedian(rows := by_group[group], axis=0))
            found = f"{np.isfinite(rows).all(axis=1).sum()} of {len(rows)}"
            yield group.replace("_", " or "), found, *(f"{one:.2f}" for one in medians[-1])
        ratios = np.max(medians, 0) / np.min(medians, 0)
        yield f"**By {kind}, the worst over the best**", "", *(f"{one:.2f}x" for one in ratios)
