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
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import OutputFile, check_suffix
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.core.threads import single_threaded
from liptrace.faces.crops import Pose
from liptrace.faces.shape.energy import Energy, cross_validate
from liptrace.faces.shape.examples import Example, fit_layers, usual_box
from liptrace.faces.shape.layers import Layers, Modes, bounds
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.regression import Stage, regress, train_stages
from liptrace.faces.shape.samples import Samples
from liptrace.faces.shape.scorer import Scorer, Scorers
from liptrace.faces.shape.spacing import respaced, usual_shares
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.faces.shape.validation import Validation, is_plausible, points_from_tracker
from liptrace.faces.shape.views import View

KIND = "shape_model"
METHODS = ("regression", "energy")


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """A model of a face's shape and appearance, trained on your own labelled points.

    Make one with `fit` or `load`. Pass it, or its file, as ``model=`` to `track_faces`,
    `extract_features` and the like.

    Attributes
    ----------
    scheme : PointScheme
        Says which points are which.
    errors_percent : mapping of str to float
        Each part's median error on faces that were left out of the training, in percent of the eye
        distance, or of the main part's width in a scheme without eyes.
    validation : Validation or None
        Each face's fit. ``validation.worst_first()`` tells which labels look wrong. Not saved.
    usual_box : sequence of float or None
        Where the points lay, in shares of the picture, if no faces were detected in training.

    Examples
    --------
    This trains on five frames that the default tracker has labelled.

    >>> import subprocess, sys
    >>> command = [sys.executable, "-m", "liptrace", "suggest", demo_clip, "-n", "5"]
    >>> _ = subprocess.run(command, capture_output=True, check=True)
    >>> model = liptrace.ShapeModel.fit("to-label")
    >>> model
    ShapeModel(ibug-68: left_eye, right_eye, nose, mouth, chin; regression)
    >>> model.save("mine.npz")
    """

    layers: Layers
    shares: Array
    search: Sequence[Stage] | Energy
    scorers: Scorers
    usual_box: Sequence[float] | None
    errors_percent: Mapping[str, float]
    validation: Validation | None = None

    @classmethod
    @entry_point
    def fit(
        cls,
        labels: AnyPath | Sequence[AnyPath],
        *,
        scheme: AnyPath | None = None,
        images: AnyPath | None = None,
        method: str = "regression",
    ) -> "ShapeModel":
        """Train a model on labelled pictures.

        Parameters
        ----------
        labels : str, path-like or a sequence of them
            Label files, or folders of them: iBUG ``.pts``, WebMorph ``.tem``, dlib XML, CVAT XML or
            COCO keypoints. It takes 5 to 2,000 faces.
        scheme : str or path-like, optional
            A built-in scheme's name, or a TOML file. 68 and 189 points need none.
        images : str or path-like, optional
            The folder of the pictures, if they are not near the labels.
        method : "regression" or "energy"
            The search. The paper's energy is slower and less accurate.

        Returns
        -------
        ShapeModel
            The trained model. Its `errors_percent` and `validation` tell how well it fits.

        Raises
        ------
        InputError
            If a label or its picture cannot be used, or there are too few.
        """
        found = TrainingSet.read(labels, scheme, images)
        return cls.from_examples(found.layout, found.examples(), method)

    @classmethod
    @single_threaded()
    def from_examples(
        cls, layout: PartLayout, examples: Sequence[Example], method: str = "regression"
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
        checked = Validation(layout, labelled, fitted, points_from_tracker(examples), is_used)
        return replace(model, errors_percent=checked.median_percent, validation=checked)

    @classmethod
    def _train(
        cls, layout: PartLayout, examples: Sequence[Example], method: str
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
        model = cls(layers, shares, search, Scorers.fit(layers, samples), box, {})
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
        score = self.scorers.main_part.score(frame, shape)
        return respaced(self.layers.layout, shape, self.shares), score

    def whole_score(self, frame: Frame, points: Array) -> float:
        return self.scorers.whole.score(frame, respaced(self.layers.layout, points))

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the model as an ``.npz`` of plain arrays.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.npz``.
        force : bool
            Replace a file that is not a shape model saved by liptrace.

        Raises
        ------
        OutputError
            If the file is someone else's, or cannot be written.
        """
        check_suffix(path, (".npz",))
        with OutputFile(path, KIND, force=force).writing() as scratch:
            write_archive(scratch, self.to_archive())

    @classmethod
    @entry_point
    def load(cls, path: AnyPath) -> "ShapeModel":
        """Open a saved model. Raises `InputError` if the file holds anything else."""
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
            "judges": self.scorers,  # Saved files have this name.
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
        mean, poses, parts, shares, scorers, saved = (_tree(n, archive.arrays) for n in names)
        layout = PartLayout.from_json(meta["layout"])
        layers = Layers(layout, mean, Modes(*poses), tuple(Modes(*part) for part in parts))
        search: Sequence[Stage] | Energy
        if meta["method"] == "energy":
            evidence = [[Modes(*modes) for modes in scale] for scale in saved[0]]
            search = Energy(layers.searched, evidence, saved[1])
        else:
            search = [Stage(View(*view), *rest) for view, *rest in saved]
        scorers = Scorers(*(Scorer(View(*view), weights) for view, weights in scorers))
        model = cls(layers, shares, search, scorers, meta["usual_box"], meta["errors_percent"])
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
