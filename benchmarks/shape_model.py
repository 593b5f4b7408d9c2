"""The trainable shape model beside dlib's trainer, and the claims of its paper."""

import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, pairwise
from pathlib import Path

import cv2
import numpy as np

import liptrace
from benchmarks.run import FIGURES, ROOT, Run, Table, share
from benchmarks.shape_model_claims import claim_rows
from benchmarks.timing import LIPTRACE, whole_process
from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.faces.model import Fit
from liptrace.faces.shape.examples import Example, fit_layers
from liptrace.faces.shape.follower import ShapeFollower
from liptrace.faces.shape.layers import as_reals
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.model import ShapeModel
from liptrace.faces.shape.pyramid import steerable_pyramid
from liptrace.faces.shape.samples import mirror_order
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.features.measures import lip_measures_px
from liptrace.media.photo import read_photo
from testkit.lip_error import contour_distance

LONDON = "faces/train/london"
LONDON_COUNTS = (10, 20, 40)
SPOILT_SET_SIZE = 20
# dlib has no angle and holds whole pixels, so it gets faces upright, and enlarged to this.
DLIB_EYE_DISTANCE_PX = 200
DLIB_MIDDLE_PX = (3 * DLIB_EYE_DISTANCE_PX - 1) / 2
DLIB_SAMPLES = 6000
DLIB_FILES = ROOT / "benchmarks/peers/shapes.py", ROOT / "benchmarks/peers/requirements.txt"
Faces = Sequence[Example]


@cache
def labelled(run: Run, folder: str) -> tuple[PartLayout, list[Example]]:
    """The faces of a folder that the detector finds, in a seeded order."""
    found = TrainingSet.read(*run.files(folder))
    examples = found.examples()
    shuffled = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    return found.layout, [example for example in shuffled if example.detected]


@cache
def _helen(run: Run) -> tuple[PartLayout, Faces, Faces, ShapeModel]:
    """Trained on `dev` and tried on `test`; or on the two halves of `dev`."""
    layout, trained = labelled(run, "faces/dev/helen")
    if run.split == "test":
        tested = labelled(run, "faces/test/helen")[1]
    else:
        trained, tested = trained[::2], trained[1::2]
    return layout, trained, tested, ShapeModel.from_examples(layout, trained)


def _lip_error(layout: PartLayout, shape: Array, face: Example) -> float:
    scheme = layout.scheme
    outer = scheme.role("outer_upper_lip") + scheme.role("outer_lower_lip")[-2:0:-1]
    left, right = face.shape[scheme.role("eye_corners")]
    contours = (as_reals(points[outer, None]) for points in (shape, face.shape))
    return 100 * contour_distance(*contours) / abs(right - left)


def _upright(face: Example) -> Array:
    size = (3 * DLIB_EYE_DISTANCE_PX,) * 2
    matrix = crop_matrix(face.detected.centre, 3 * face.detected.across, size)
    return np.rint(face.frame.crop(matrix, size)).astype(np.uint8)


def _from_pose(faces: Faces) -> Array:
    """Each face's labels, relative to its detected pose."""
    return np.array([(f.shape - f.detected.centre) / f.detected.across for f in faces])


def for_dlib(layout: PartLayout, faces: Faces, *, mirrors: bool) -> tuple[list[Array], list, Array]:
    """The pictures, the box that each face has in them, and the parts' points."""
    pictures = [_upright(face) for face in faces]
    shapes = _from_pose(faces)
    if mirrors and (order := mirror_order(layout, fit_layers(layout, faces).mean)) is not None:
        pictures += [cv2.flip(picture, 1) for picture in pictures]
        shapes = np.vstack([shapes, -shapes[:, order].conj()])
    box = [round(DLIB_MIDDLE_PX + 0.75 * DLIB_EYE_DISTANCE_PX * side) for side in (-1, -1, 1, 1)]
    points = as_reals(shapes[:, layout.points, None]) * DLIB_EYE_DISTANCE_PX + DLIB_MIDDLE_PX
    return pictures, box, points.round()


def _dlib_fits(
    run: Run, layout: PartLayout, trained: Faces, tested: Faces, settings: dict[str, float]
) -> list[Array]:
    """dlib's fits of the parts' points, from the same detected poses as ours."""
    question = list(map(_upright, tested)), *for_dlib(layout, trained, mirrors=True), settings

    def write(path: Path) -> None:
        np.save(path, run.ask_peer("shapes.fits", *question))

    points = np.load(run.cached("dlib.npy", write, pickle.dumps(question), *DLIB_FILES))
    fits = np.zeros((len(tested), layout.scheme.point_count), complex)
    fits[:, layout.points] = as_complex(points - DLIB_MIDDLE_PX) / DLIB_EYE_DISTANCE_PX
    return [f.detected.centre + f.detected.across * z for f, z in zip(tested, fits, strict=True)]


def against_dlib(run: Run) -> Table:
    def errors(layout: PartLayout, trained: Faces, tested: Faces, model: ShapeModel) -> list[str]:
        few_labels = {
            "tree_depth": 2,
            "nu": 0.05,
            "oversampling_amount": DLIB_SAMPLES // (2 * len(trained)),
            "oversampling_translation_jitter": 0.05,
        }
        mean = _from_pose(trained).mean(axis=0)
        fits = (
            [model.place(face.frame, face.detected)[0] for face in tested],
            *(_dlib_fits(run, layout, trained, tested, one) for one in ({}, few_labels)),
            [f.detected.centre + f.detected.across * mean for f in tested],
        )
        each = (list(map(partial(_lip_error, layout), shapes, tested)) for shapes in fits)
        return [len(trained), len(tested), *(f"{np.median(one):.2f}" for one in each)]

    methods = "liptrace", "dlib, defaults", "dlib, set for few labels", "Mean shape"
    yield "Median lip error", "Trained on", "Tested on", *methods
    layout, faces = labelled(run, LONDON)
    for count in LONDON_COUNTS:
        model = ShapeModel.from_examples(layout, faces[:count])
        yield "London", *errors(layout, faces[:count], faces[LONDON_COUNTS[-1] :], model)
    yield "Helen", *errors(*_helen(run))


def _central(follower: ShapeFollower, face: Example) -> list[Fit]:
    """The labelled face's fit, if the model reports its lips."""
    fits = follower.find(face.frame, [], thorough=True)
    own = [f for f in fits if abs(f.pose.centre - face.detected.centre) < abs(f.pose.across) / 2]
    return [fit for fit in own[:1] if np.isfinite(fit.points).all()]


def confidence(run: Run) -> Table:
    layout, _, tested, model = _helen(run)
    fits = [(fit, face) for face in tested for fit in _central(ShapeFollower(model), face)]
    yield FIGURES
    yield "Faces whose lips are reported", f"{len(fits)} of {len(tested)}"
    for low, high in pairwise((0, 0.6, 0.9, 1)):
        within = [
            _lip_error(layout, as_complex(fit.points), face) < 3
            for fit, face in fits
            if low < fit.confidence <= high
        ]
        yield f"Lips within 3%, at a confidence of {low} to {high}", share(within)
    false = []
    for path in run.files("faces/test/no-faces/*.jpg"):
        frame = Frame.from_grey(read_photo(path, "L"))
        box = tuple(np.multiply((0.3, 0.3, 0.7, 0.7), frame.size * 2))
        false.append(ShapeFollower(model, box).find(frame, [], thorough=True))
    yield "A false face, given a box on a picture with no people", share(false)


def wrong_labels(run: Run) -> Table:
    layout, faces = labelled(run, f"faces/{run.split}/helen")
    random, flags = np.random.default_rng(0), defaultdict(list)
    kinds = cycle(("One part moved", "From another picture", "Upper and lower lip swapped"))
    for stop in range(SPOILT_SET_SIZE, len(faces) + 1, SPOILT_SET_SIZE):
        chosen, spoilt = faces[stop - SPOILT_SET_SIZE : stop], {0: next(kinds), 1: next(kinds)}
        for number, kind in spoilt.items():
            shape = chosen[number].shape.copy()
            if kind == "From another picture":
                shape = chosen[number + 2].shape
            elif kind == "One part moved":
                shift = 0.15 * (shape[45] - shape[36]) * np.exp(2j * np.pi * random.random())
                shape[layout.parts[random.integers(4)].points] += shift
            else:
                shape[49:54], shape[55:60] = shape[59:54:-1].copy(), shape[53:48:-1].copy()
            chosen[number] = replace(chosen[number], shape=shape)
        for check in ShapeModel.from_examples(layout, chosen).validation.worst_first():
            flags[spoilt.get(check.face, "Correct")].append(check.looks_wrong)
    yield "Labels", "Said to look wrong"
    yield from ((kind, share(flagged)) for kind, flagged in sorted(flags.items()))


def _agreement(model: ShapeModel, clip: Path) -> tuple[float, float]:
    """The correlation of the two trackers' openings, and the share of frames that it rests on."""
    reference = liptrace.track_faces(clip)[0]
    wanted, ours = lip_measures_px(reference)[:, 0], np.full(len(reference), np.nan)
    for track in liptrace.track_faces(clip, model=model):
        opening = lip_measures_px(track)[:, 0]
        ours[np.isin(reference.times, track.times)] = opening[np.isin(track.times, reference.times)]
    both = np.isfinite(ours + wanted)
    return np.corrcoef(ours[both], wanted[both])[0, 1] if both.sum() > 2 else 0.0, both.mean()


def speech(run: Run) -> Table:
    clips, labels = run.files("av/grid/s1/*.mp4"), run.scratch / "labels"
    whole_process(*LIPTRACE, "suggest", *clips[::60], "-n", 20, "-o", labels)
    model = ShapeModel.fit(labels)
    yield "Clips of", "Count", "Median correlation", "Least", "Frames with lips"
    others = run.files("av/grid/others/*")
    for name, tested in (("The same speaker", clips[30::60]), ("Other speakers", others)):
        correlations, shares = np.transpose([_agreement(model, clip) for clip in tested])
        figures = f"{np.median(correlations):.3f}", f"{min(correlations):.3f}"
        yield name, len(tested), *figures, f"{shares.mean():.1%}"


def claims(run: Run) -> Table:
    (layout, faces), count = labelled(run, LONDON), LONDON_COUNTS[-1]
    return claim_rows(layout, faces[:count], faces[count:], partial(_lip_error, layout))


def pyramid(run: Run) -> Table:
    picture = np.random.default_rng(0).normal(size=(64, 96))
    pairs = zip(steerable_pyramid(picture), run.ask_peer("shapes.pyramid", picture), strict=True)
    largest = max(np.abs(ours - theirs).max() / np.abs(ours).max() for ours, theirs in pairs)
    yield FIGURES
    yield "The steerable pyramid against pyrtools': largest relative difference", f"{largest:.0e}"
