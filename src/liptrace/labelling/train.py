"""Trains a shape model, saves it, and reports on its labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output, check_output, check_suffix
from liptrace.core.track import Track
from liptrace.faces.shape.model import ShapeModel
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.features.measures import INNER_ROLES, lip_measures_px
from liptrace.labelling.sheets import Tile, draw_fit, write_sheet

MOST_TILES = 120
# Of the main part's median error. Ordinary labels of a dozen very different people give half.
POOR_PERCENT = 15
# A mouth that opens by less than this share of its width is shut.
SHUT_SHARE = 0.08


def train_shape_model(
    labels: Sequence[AnyPath],
    output: AnyPath,
    *,
    scheme: AnyPath | None = None,
    images: AnyPath | None = None,
    method: str = "regression",
) -> dict[str, Any]:
    """Writes the model, and NAME.report.html beside it. Gives a summary."""
    check_suffix(output, (".npz",))
    report = Path(output).with_suffix(".report.html")
    found = TrainingSet.read(labels, scheme, images)
    for target in (output, report):
        check_output(target, inputs=[scheme, *(face.picture for face in found.faces)])
    examples = found.examples()
    model = ShapeModel.from_examples(found.layout, examples, method)
    checked = model.validation
    assert checked
    tiles, suspects = [], []
    for rank, (number, part, error_percent, is_suspect) in enumerate(checked.worst_first()):
        face = found.faces[number]
        if is_suspect:
            where = {"picture": str(face.picture), "labels": str(face.source)}
            suspects.append(where | {"part": part, "error_percent": round(error_percent, 2)})
        if rank < MOST_TILES:
            shapes = checked.fitted[number], checked.labelled[number]
            picture = draw_fit(examples[number].frame, found.layout, *shapes)
            tiles.append(
                Tile(picture, face.picture.name, f"{part} {error_percent:.1f}%", is_suspect)
            )
    # Neither file gets its name until both are written.
    with atomic_output(output) as scratch:
        model.save(scratch)
        write_sheet(report, tiles, model=model)
    return {
        "output": str(output),
        "report": str(report),
        "scheme": model.scheme.name,
        "method": model.method,
        "faces": int(checked.is_used.sum()),
        "unit": checked.unit,
        "errors_percent": {part: round(error, 2) for part, error in model.errors_percent.items()},
        "suspects": suspects,
        "notes": list(_notes(model, found)),
    }


def _notes(model: ShapeModel, found: TrainingSet) -> Iterator[str]:
    if model.errors_percent[found.layout.main_part.name] > POOR_PERCENT:
        yield "the errors are large: see in the report whether the labels fit the faces"
    if model.scheme.has("outer_upper_lip", *INNER_ROLES):
        points = np.array([face.points for face in found.faces])
        zeros = np.zeros(len(points))
        openings, widths, _ = lip_measures_px(Track(0, zeros, points, zeros, model.scheme)).T
        if (openings < SHUT_SHARE * widths).all():
            yield "all the labelled mouths are shut: label open ones too, or speech will be missed"
    if model.usual_box:
        yield "no faces were detected: the model will start where the labels were, or in --box"
