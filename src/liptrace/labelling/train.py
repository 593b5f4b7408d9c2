"""Trains a shape model, saves it, and reports on its labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.archive import write_archive
from liptrace.core.errors import AnyPath
from liptrace.core.files import Inputs, OutputFile, check_suffix, writing_together
from liptrace.core.track import Track
from liptrace.faces.shape.model import KIND, ShapeModel
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.features.measures import INNER_ROLES, lip_measures_px
from liptrace.labelling.sheets import Tile, draw_fit, render_sheet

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
    force: bool = False,
) -> dict[str, Any]:
    """Writes the model, and NAME.report.html beside it. Gives a summary."""
    check_suffix(output, (".npz",))
    report = Path(output).with_suffix(".report.html")
    found = TrainingSet.read(labels, scheme, images)
    inputs = Inputs([scheme, *(path for f in found.faces for path in (f.picture, f.source))])
    files = [OutputFile(path, KIND, inputs=inputs, force=force) for path in (output, report)]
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
    with writing_together(files) as (model_path, report_path):
        write_archive(model_path, model.to_archive())
        report_path.write_text(render_sheet(tiles, model=model), encoding="utf-8")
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
