"""The shape model: its training, one search, and its file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import cv2
import numpy as np

from liptrace.core.archive import Archive, read_archive, reading_saved, write_archive
from liptrace.core.arrays import Array
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import check_output
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.faces.crops import Pose
from liptrace.faces.shape.energy import Energy, cross_validate
from liptrace.faces.shape.examples import Example, fit_layers, usual_box
from liptrace.faces.shape.judge import Judge, Judges
from liptrace.faces.shape.layers import Layers, Modes, bounds
from liptrace.faces.shape.layout import Layout
from liptrace.faces.shape.regression import Stage, regress, train_stages
from liptrace.faces.shape.samples import Samples
from liptrace.faces.shape.spacing import respaced, usual_shares
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.faces.shape.validation import Validation, is_plausible
from liptrace.faces.shape.views import View

KIND = "shape_model"
METHODS = ("regression", "energy")


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """Made by `fit` or `load`. Pass it, or its file, as `model=` to `track_faces` and the like.

    `usual_box` is where the points lay, in shares of the picture, if the detector found no faces.
    `errors_percent` is each part's cross-validated median error. `validation` has the details, and
    is not saved.
    """

    layers: Layers
    shares: Array
    search: Sequence[Stage] | Energy
    judges: Judges
    usual_box: Sequence[float] | None
    errors_percent: Mapping[str, float]
    validation: Validation | None = None

    @classmethod
    def fit(
        cls,
        labels: AnyPath | Sequence[AnyPath],
        *,
        scheme: AnyPath | None = None,
        images: AnyPath | None = None,
        method: str = "regression",
    ) -> "ShapeModel":
        """Trains on label files, or folders of them. `scheme` is a name or a TOML file."""
        found = TrainingSet.read(labels, scheme, images)
        return cls.from_examples(found.layout, found.examples(), method)

    @classmethod
    def from_examples(
        cls, layout: Layout, examples: Sequence[Example], method: str = "regression"
    ) -> "ShapeModel":
        if method not in METHODS:
            raise UsageError(f"the method must be {' or '.join(METHODS)}, not {method!r}")
        labelled = np.array([example.shape for example in examples])
        is_used = is_plausible(layout, labelled)
        model, fits = cls._train(layout, list(compress(examples, is_used)), method)
        fitted, mean = labelled.copy(), model.layers.mean
        fitted[is_used] = fits
        for number in np.flatnonzero(~is_used).tolist():
            (centre, extent), example = bounds(labelled[number]), examples[number]
            size = extent / bounds(mean)[1]
            pose = example.detected or Pose(centre - size * bounds(mean)[0], size)
            fitted[number] = model.place(example.frame, pose)[0]
        checked = Validation(layout, labelled, fitted, is_used)
        return replace(model, errors_percent=checked.median_percent, validation=checked)

    @classmethod
    def _train(
        cls, layout: Layout, examples: Sequence[Example], method: str
    ) -> tuple["ShapeModel", Array]:
        """The model, and each example's cross-validated fit."""
        shares = usual_shares(layout, np.array([example.shape for example in examples]))
        examples = [replace(e, shape=respaced(layout, e.shape)) for e in examples]
        layers = fit_layers(layout, examples)
        samples, box = Samples(layout, layers.mean, examples), usual_box(examples)
        starts = samples.starts(layout, [None if box else e.detected for e in examples])
        search: Sequence[Stage] | Energy
        if method == "energy":
            search, fits = Energy.fit(layers, samples), cross_validate(layers, examples, starts)
        else:
            search, fits = train_stages(layers, samples, starts)
        model = cls(layers, shares, search, Judges.fit(layers, samples), box, {})
        return model, np.array([respaced(layout, fit, shares) for fit in fits])

    @property
    def scheme(self) -> PointScheme:
        return self.layers.layout.scheme

    @property
    def method(self) -> str:
        return "energy" if isinstance(self.search, Energy) else "regression"

    def __repr__(self) -> str:
        parts = ", ".join(part.name for part in self.layers.layout.parts)
        return f"ShapeModel({self.scheme.name}: {parts}; {self.method})"

    def place(self, frame: Frame, pose: Pose) -> tuple[Array, float]:
        """One search from the mean face at a pose: the user's points, the main part's score."""
        start = pose.centre + pose.across * self.layers.mean
        if isinstance(self.search, Energy):
            shape = self.search.search(frame, start)
        else:
            shape = regress(self.search, frame, start)
        return respaced(self.layers.layout, shape, self.shares), self.judges.main_part.score(
            frame, shape
        )

    def whole_score(self, frame: Frame, points: Array) -> float:
        return self.judges.whole.score(frame, respaced(self.layers.layout, points))

    def save(self, path: AnyPath) -> None:
        check_output(path)
        write_archive(path, self.to_archive())

    @classmethod
    def load(cls, path: AnyPath) -> "ShapeModel":
        archive = read_archive(path)
        if archive.kind != KIND:
            raise InputError(path, f"holds {archive.kind}, not a model from 'liptrace train'")
        with reading_saved(path):
            return cls.from_archive(archive)

    def to_archive(self) -> Archive:
        layers, search = self.layers, self.search
        tree = {
            "mean": layers.mean,
            "poses": layers.poses,
            "parts": layers.parts,
            "shares": self.shares,
            "judges": self.judges,
            "search": (search.evidence, search.followers) if isinstance(search, Energy) else search,
        }
        meta = {
            "layout": layers.layout.to_json(),
            "method": self.method,
            "usual_box": self.usual_box,
            "errors_percent": self.errors_percent,
        }
        arrays = dict(pair for name, branch in tree.items() for pair in _leaves(name, branch))
        return Archive(KIND, meta, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> "ShapeModel":
        """Raises ValueError or the like where the arrays do not make a model."""
        meta = archive.meta
        names = ("mean", "poses", "parts", "shares", "judges", "search")
        mean, poses, parts, shares, judges, saved = (_tree(n, archive.arrays) for n in names)
        layout = Layout.from_json(meta["layout"])
        layers = Layers(layout, mean, Modes(*poses), tuple(Modes(*part) for part in parts))
        search: Sequence[Stage] | Energy
        if meta["method"] == "energy":
            search = Energy(layers, [[Modes(*m) for m in scale] for scale in saved[0]], saved[1])
        else:
            search = [Stage(View(*view), *rest) for view, *rest in saved]
        judges = Judges(*(Judge(View(*view), weights) for view, weights in judges))
        model = cls(layers, shares, search, judges, meta["usual_box"], meta["errors_percent"])
        try:
            # One trial now, so that a damaged model fails with its name and not inside a video.
            blank = Frame.from_grey(np.zeros((8, 8), np.uint8))
            points, _ = model.place(blank, Pose(0, 50))
            score = model.whole_score(blank, points)
        except (IndexError, cv2.error) as error:
            raise ValueError("the arrays do not agree") from error
        if len(points) != model.scheme.point_count or not math.isfinite(score):
            raise ValueError("the arrays do not agree")
        return model


def _leaves(name: str, branch: Any) -> Iterator[tuple[str, Array]]:
    """Nested sequences of arrays, under names such as `search.0.2`."""
    if isinstance(branch, np.ndarray):
        yield name, branch
    else:
        for index, twig in enumerate(branch):
            yield from _leaves(f"{name}.{index}", twig)


def _tree(name: str, arrays: Mapping[str, Array]) -> Any:
    if name in arrays:
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not finite")
        return arrays[name]
    twigs = {
        key.removeprefix(f"{name}.").split(".")[0] for key in arrays if key.startswith(f"{name}.")
    }
    if not twigs:
        raise KeyError(name)
    return [_tree(f"{name}.{index}", arrays) for index in range(len(twigs))]
