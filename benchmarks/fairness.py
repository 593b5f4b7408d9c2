"""Model-labelled lip error by FairFace's groups: python -m benchmarks.fairness DATA WORK

WORK holds the teacher's labels, from `training.label_faces`.
"""

import csv
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import show
from benchmarks.lip_error import FOUND_PERCENT, lip_error
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.learned import LearnedModel
from training.labels import HELD_OUT_EVERY, load_faces

# The youngest and the oldest of FairFace's nine ages are too few to stand alone.
AGES = {"0-2": "0-9", "3-9": "0-9", "50-59": "50+", "60-69": "50+", "more than 70": "50+"}


def groups_of_pictures(folder: Path) -> list[dict[str, str]]:
    with (folder / "groups.csv").open(encoding="utf-8") as file:
        rows = {row.pop("file"): row for row in csv.DictReader(file)}
    names = []
    for path in sorted(folder.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            names += sorted(archive.namelist())
    return [rows[name] | {"age": AGES.get(rows[name]["age"], rows[name]["age"])} for name in names]


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    groups = groups_of_pictures(data / "faces/train/fairface")
    faces = load_faces(data, work, "fairface")[::HELD_OUT_EVERY]
    ours = np.full((len(faces), 68), complex(np.nan, np.nan))
    for row, face in zip(ours, faces, strict=True):
        for fit in LearnedModel().find(face.frame, [], thorough=True):
            if lip_error(fit.points, face.points) < FOUND_PERCENT:
                row[:] = as_complex(fit.points)
    theirs = as_complex(np.array([face.points for face in faces]))
    eye_lines = theirs[:, [45]] - theirs[:, [36]]
    # Our calibration moves everyone's points alike, which would make the groups look more equal.
    ours -= as_complex(np.nanmedian(as_xy((ours - theirs) / eye_lines), axis=0)) * eye_lines
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for points, face in zip(as_xy(ours), faces, strict=True):
        for kind, group in groups[face.picture_index].items():
            errors[kind][group].append(lip_error(points, face.points))
    for kind, by_group in errors.items():
        medians = {group: np.nanmedian(by_group[group]) for group in sorted(by_group)}
        for group, median in medians.items():
            found = f"{np.isfinite(by_group[group]).sum()} of {len(by_group[group])} found"
            show(f"{kind}, {group}", f"{median:.3f}% ({found})")
        show(f"{kind}: worst over best", f"{max(medians.values()) / min(medians.values()):.2f}")


if __name__ == "__main__":
    main()
