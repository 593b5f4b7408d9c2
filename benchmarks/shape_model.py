"""The shape model beside dlib's trainer, and the paper's claims. Times are processor time.

OMP_NUM_THREADS=1 python -m benchmarks.shape_model DATA --peer-python PATH

The peer's Python has dlib, pyrtools and av.
"""

import json
import subprocess
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from benchmarks.shape_model_claims import show_claims
from liptrace.batch.pool import Pool
from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.faces.model import Fit
from liptrace.faces.shape.examples import Example, fit_layers
from liptrace.faces.shape.follower import ShapeFollower
from liptrace.faces.shape.layers import as_reals
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.model import ShapeModel
from liptrace.faces.shape.pyramid import steerable_pyramid, steering
from liptrace.faces.shape.samples import mirror_order
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.features.measures import lip_measures_px
from liptrace.labelling.suggest import suggest_frames
from liptrace.media.photo import read_photo
from liptrace.pipeline.choose_model import DEFAULT_CHOICE
from testkit.lip_error import contour_distance

PEER = Path(__file__).with_name("shape_model_peer.py")
LONDON_TRAINED = 40
RUNS = 3
# dlib has no angle and holds whole pixels, so it gets faces upright, and enlarged to this.
PEER_EYE_DISTANCE_PX = 200
PEER_SAMPLES = 6000


def london(arguments: Namespace, scratch: Path) -> None:
    layout, faces = _faces(arguments.data / "faces/train/london")
    for count in (10, 20, LONDON_TRAINED):
        name = f"London, {count} labels"
        _compare(arguments, scratch, name, layout, faces[:count], faces[LONDON_TRAINED:])


def helen(arguments: Namespace, scratch: Path) -> None:
    layout, trained = _faces(arguments.data / "faces/dev/helen")
    _, tested = _faces(arguments.data / "faces/test/helen")
    model = _compare(arguments, scratch, "Helen", layout, trained, tested)
    fits = [(fit, face) for face in tested for fit in _central(ShapeFollower(model), face)]
    show("Helen: faces with lips reported", f"{len(fits)} of {len(tested)}")
    for low, high in ((0, 0.6), (0.6, 0.9), (0.9, 1)):
        within = [
            _lip_error(layout, as_complex(fit.points), face) < 3
            for fit, face in fits
            if low < fit.confidence <= high
        ]
        show(f"Helen: within 3%, at confidence {low} to {high}", share(within))
    false = []
    for path in sorted((arguments.data / "faces/test/no-faces").glob("*.jpg")):
        frame = Frame.from_grey(read_photo(path, "L"))
        box = tuple(np.multiply((0.3, 0.3, 0.7, 0.7), frame.size * 2))
        false.append(ShapeFollower(model, box).find(frame, [], thorough=True))
    show("Helen: false faces in a box on no-faces", share(false))


def wrong_labels(arguments: Namespace, _scratch: Path) -> None:
    """Sets of 20 varied photos, in which two faces' labels are spoilt on purpose."""
    layout, faces = _faces(arguments.data / f"faces/{arguments.split}/helen")
    random, flags = np.random.default_rng(0), defaultdict(list)
    kinds = cycle(("a part moved by 15%", "another picture's", "the lips swapped"))
    for start in range(0, len(faces) - 19, 20):
        chosen, spoilt = faces[start : start + 20], {0: next(kinds), 1: next(kinds)}
        for number, kind in spoilt.items():
            shape = chosen[number].shape.copy()
            if kind == "another picture's":
                shape = chosen[number + 2].shape
            elif kind == "the lips swapped":
                shape[49:54], shape[55:60] = shape[59:54:-1].copy(), shape[53:48:-1].copy()
            else:
                shift = 0.15 * (shape[45] - shape[36]) * np.exp(2j * np.pi * random.random())
                shape[layout.parts[random.integers(4)].points] += shift
            chosen[number] = replace(chosen[number], shape=shape)
        for check in ShapeModel.from_examples(layout, chosen).validation.worst_first():
            flags[spoilt.get(check.face, "correct")].append(check.looks_wrong)
    for kind, flagged in sorted(flags.items()):
        show(f"labels that are said to look wrong: {kind}", share(flagged))


def claims(arguments: Namespace, _scratch: Path) -> None:
    layout, faces = _faces(arguments.data / "faces/train/london")
    trained, tested = faces[:LONDON_TRAINED], faces[LONDON_TRAINED:]
    show_claims(layout, trained, tested, partial(_lip_error, layout))


def training_time(arguments: Namespace, scratch: Path) -> None:
    folder = arguments.data / "faces/train/london"
    layout, faces = _faces(folder)
    files, trained = sorted(folder.glob("*.tem"))[:LONDON_TRAINED], faces[:LONDON_TRAINED]
    train_peer = partial(_dlib, arguments, scratch, layout, trained, faces[-1:], {}, mirrors=False)
    runs = [(_cpu_s(partial(ShapeModel.fit, files)), train_peer()[1]) for _ in range(RUNS)]
    ours, theirs = np.median(runs, axis=0)
    show("training on 40, from the files, with cross-validation", f"{ours:.1f} s")
    show("  dlib at its defaults, the trainer alone, no mirror images", f"{theirs:.1f} s")


def speech(arguments: Namespace, scratch: Path) -> None:
    clips = [str(path) for path in sorted((arguments.data / "av/grid/s1").glob("*.mp4"))]
    list(suggest_frames(clips[::60], scratch / "labels", DEFAULT_CHOICE, 20, Pool()))
    found = TrainingSet.read(scratch / "labels")
    examples = found.examples()
    model = ShapeModel.from_examples(found.layout, examples)
    strangers = sorted((arguments.data / "av/grid/others").iterdir())
    for name, tested in (("the same speaker", clips[30::60]), ("other speakers", strangers)):
        correlations, shares = np.transpose([_agreement(model, clip) for clip in tested])
        figures = f"median {np.median(correlations):.3f}, least {min(correlations):.3f}"
        coverage = f"{shares.mean():.1%} of frames in {len(tested)} clips"
        show(f"lip opening against the default tracker's, {name}", f"{figures}; {coverage}")
    _dlib(arguments, scratch, found.layout, examples, examples[:1], {})
    clip, predictor = clips[30], str(scratch / "predictor.dat")
    runs = [
        (
            _cpu_s(partial(liptrace.track_faces, clip, model=model)),
            _ask_peer(arguments, scratch, "track", video=clip, predictor=predictor)["cpu_s"],
        )
        for _ in range(RUNS)
    ]
    ours, theirs = np.median(runs, axis=0)
    show("tracking a 3 s GRID clip", f"{ours:.2f} s; dlib's detect and fit {theirs:.2f} s")


def pyramid(arguments: Namespace, scratch: Path) -> None:
    picture = np.random.default_rng(0).normal(size=(64, 96))
    theirs = _ask_peer(arguments, scratch, "pyramid", picture=picture)
    misses = [
        np.abs(bands - theirs[f"scale_{scale}"]).max() / np.abs(bands).max()
        for scale, bands in enumerate(steerable_pyramid(picture))
    ]
    show("pyramid against pyrtools, largest relative difference", f"{max(misses):.1e}")
    # Waves of one frequency, 25 cycles a picture, in directions that no filter has.
    y, x = np.indices((128, 128)) * 2 * np.pi / 128
    level = steerable_pyramid(np.sin(25 * x))[0][:, 0, 0]
    misses = [
        steering(np.arctan2(v, u)) @ steerable_pyramid(np.sin(u * x + v * y))[0][:, 0, 0] - level
        for u, v in ((24, 7), (20, 15), (-15, 20), (-7, -24))
    ]
    show("steering, largest relative error", f"{np.abs(misses).max() / np.abs(level).max():.1e}")


@cache
def _faces(folder: Path) -> tuple[PartLayout, list[Example]]:
    """Those that the detector finds, in a seeded order."""
    found = TrainingSet.read(folder)
    examples = found.examples()
    shuffled = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    detected = [example for example in shuffled if example.detected]
    show(f"{folder.parent.name}/{folder.name}: detected", f"{len(detected)} of {len(examples)}")
    return found.layout, detected


def _lip_error(layout: PartLayout, shape: Array, face: Example) -> float:
    scheme = layout.scheme
    outer = scheme.role("outer_upper_lip") + scheme.role("outer_lower_lip")[-2:0:-1]
    left, right = face.shape[scheme.role("eye_corners")]
    contours = (as_reals(points[outer, None]) for points in (shape, face.shape))
    return 100 * contour_distance(*contours) / abs(right - left)


def _compare(
    arguments: Namespace,
    scratch: Path,
    name: str,
    layout: PartLayout,
    trained: Sequence[Example],
    tested: Sequence[Example],
) -> ShapeModel:
    model = ShapeModel.from_examples(layout, trained)
    few_labels = {
        "tree_depth": 2,
        "nu": 0.05,
        "oversampling_amount": PEER_SAMPLES // (2 * len(trained)),
        "oversampling_translation_jitter": 0.05,
    }
    run_peer = partial(_dlib, arguments, scratch, layout, trained, tested)
    fits = {
        "liptrace": [model.place(face.frame, face.detected)[0] for face in tested],
        "dlib, its defaults": run_peer({})[0],
        "dlib, set for few labels": run_peer(few_labels)[0],
        "the mean shape": [
            f.detected.centre + f.detected.across * model.layers.mean for f in tested
        ],
    }
    for method, shapes in fits.items():
        errors = np.array([_lip_error(layout, *pair) for pair in zip(shapes, tested, strict=True)])
        show(
            f"{name}: {method}", f"median {np.median(errors):.2f}%, within 3%: {share(errors < 3)}"
        )
    return model


def _dlib(
    arguments: Namespace,
    scratch: Path,
    layout: PartLayout,
    trained: Sequence[Example],
    tested: Sequence[Example],
    settings: dict[str, float],
    *,
    mirrors: bool = True,
) -> tuple[list[Array], float]:
    """dlib's fits of the parts' points, from the same poses, and the seconds its training took."""
    unit_px = PEER_EYE_DISTANCE_PX
    size, middle = (3 * unit_px, 3 * unit_px), (3 * unit_px - 1) / 2

    def upright(face: Example) -> Array:
        matrix = crop_matrix(face.detected.centre, 3 * face.detected.across, size)
        return np.rint(face.frame.crop(matrix, size)).astype(np.uint8)

    pictures = [upright(face) for face in trained]
    shapes = np.array([(f.shape - f.detected.centre) / f.detected.across for f in trained])
    if mirrors and (order := mirror_order(layout, fit_layers(layout, trained).mean)) is not None:
        pictures += [cv2.flip(picture, 1) for picture in pictures]
        shapes = np.vstack([shapes, -shapes[:, order].conj()])
    pictures += [upright(face) for face in tested]
    answer = _ask_peer(
        arguments,
        scratch,
        "train",
        points=as_reals(shapes[:, layout.points, None]) * unit_px + middle,
        boxes=np.tile(middle + 0.75 * unit_px * np.array([-1, -1, 1, 1]), (len(pictures), 1)),
        settings=json.dumps(settings),
        predictor=str(scratch / "predictor.dat"),
        **{f"picture_{index}": picture for index, picture in enumerate(pictures)},
    )
    fits = np.zeros((len(tested), layout.scheme.point_count), complex)
    fits[:, layout.points] = as_complex(answer["points"] - middle) / unit_px
    pairs = zip(tested, fits, strict=True)
    return [f.detected.centre + f.detected.across * fit for f, fit in pairs], answer["cpu_s"]


def _ask_peer(arguments: Namespace, scratch: Path, task: str, **given: Any) -> dict[str, Any]:
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    files = scratch / "question.npz", scratch / "answer.npz"
    np.savez(files[0], **given)
    subprocess.run([arguments.peer_python, "-P", PEER, task, *files], check=True)
    with np.load(files[1]) as answer:
        return dict(answer)


def _central(follower: ShapeFollower, face: Example) -> list[Fit]:
    """The labelled face's fit, if the model reports its lips."""
    fits = follower.find(face.frame, [], thorough=True)
    own = [f for f in fits if abs(f.pose.centre - face.detected.centre) < abs(f.pose.across) / 2]
    return [fit for fit in own[:1] if np.isfinite(fit.points).all()]


def _agreement(model: ShapeModel, clip: str | Path) -> tuple[float, float]:
    """The correlation of the two trackers' openings, and the share of frames that it rests on."""
    reference = liptrace.track_faces(clip)[0]
    wanted, ours = lip_measures_px(reference)[:, 0], np.full(len(reference), np.nan)
    for track in liptrace.track_faces(clip, model=model):
        opening = lip_measures_px(track)[:, 0]
        ours[np.isin(reference.times, track.times)] = opening[np.isin(track.times, reference.times)]
    both = np.isfinite(ours + wanted)
    return np.corrcoef(ours[both], wanted[both])[0, 1] if both.sum() > 2 else 0.0, both.mean()


def _cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(__doc__, [pyramid, london, helen, wrong_labels, claims, speech, training_time])
