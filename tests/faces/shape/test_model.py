import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import liptrace
from liptrace.core.archive import write_archive
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex
from liptrace.faces.mean_face import MEAN_FACE
from liptrace.faces.shape.follower import ShapeFollower
from liptrace.faces.shape.layout import BUILT_IN
from liptrace.faces.shape.model import ShapeModel
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.faces.shape.validation import Validation, is_plausible
from liptrace.formats.labels.point_lists import pts_text
from liptrace.formats.labels.reading import read_labels
from testkit.drawn_lips import lips, random_lips
from testkit.lip_error import contour_distance


def find(model, grey, box=None):
    return ShapeFollower(model, box).find(Frame.from_grey(grey), [], thorough=True)


def miss_px(fit, points):
    return np.linalg.norm(fit.points - points, axis=1).mean()


def test_new_pictures_are_fitted_as_well_as_the_cross_validation_says(model):
    misses = []
    for grey, points in map(random_lips, range(100, 108)):
        (fit,) = find(model, grey)
        misses.append(miss_px(fit, points))
        assert fit.confidence > 0.8
    assert max(misses) < 1.2
    assert 0.5 < model.errors_percent["mouth"] / (100 * np.median(misses) / 80) < 2


def test_a_loose_box_finds_smaller_dimmer_lips_elsewhere(model):
    grey, points = lips(12, 45 + 35j, 22 + 2j)
    (fit,) = find(model, grey // 3, (10, 15, 85, 60))
    assert miss_px(fit, points) < 1


def test_lips_that_are_gone_are_lost(model):
    (fit,) = find(model, lips(5)[0])
    noise = np.random.default_rng(0).integers(0, 255, (120, 160), np.uint8)
    for grey in (np.full_like(noise, 128), noise, cv2.GaussianBlur(noise, (0, 0), 4)):
        assert find(model, grey) == []
        assert ShapeFollower(model).follow(Frame.from_grey(grey), fit) is None


def test_the_papers_energy_fits_and_is_saved(labelled, tmp_path):
    scheme = tmp_path / "even.toml"
    scheme.write_text((labelled / "scheme.toml").read_text() + "even = true\n")
    trained = ShapeModel.fit(labelled, scheme=scheme, method="energy")
    trained.save(tmp_path / "energy.npz")
    loaded = liptrace.load(tmp_path / "energy.npz")
    grey, points = random_lips(100)
    (fit,) = find(loaded, grey)
    assert loaded.method == "energy"
    assert miss_px(fit, points) < 1.5
    np.testing.assert_array_equal(fit.points, find(trained, grey)[0].points)


def test_wrong_labels_are_named_and_do_not_spoil_the_model(labelled, tmp_path):
    folder = shutil.copytree(labelled, tmp_path / "labels")
    scrambled = np.random.default_rng(1).permutation(random_lips(0)[1])
    (folder / "lips0.pts").write_text(pts_text(scrambled))
    (folder / "lips5.pts").write_text(pts_text(random_lips(5)[1] + (0, 9)))
    trained, faces = ShapeModel.fit(folder, scheme=folder / "scheme.toml"), read_labels([folder])
    named = [faces[v.face].picture.stem for v in trained.validation.worst_first() if v.looks_wrong]
    assert named == ["lips0", "lips5"]
    assert trained.errors_percent["mouth"] < 3


@pytest.mark.parametrize(
    ("part", "first", "second"),
    [("mouth", range(49, 54), range(59, 54, -1)), ("left_eye", (36, 37, 41), (39, 38, 40))],
)
def test_swapped_lines_or_sides_are_named_but_lips_that_just_cross_are_not(part, first, second):
    layout, noise = BUILT_IN["ibug-68"], np.random.default_rng(0).normal(0, 0.3, (8, 68, 2))
    right = as_complex(100 * MEAN_FACE[:, :2] + noise)
    right[0, 61:64] = right[0, 67:64:-1] + 0.5j
    shapes = right.copy()
    shapes[3, [*first, *second]] = right[3, [*second, *first]]
    is_used = is_plausible(layout, shapes)
    assert np.flatnonzero(~is_used).tolist() == [3]
    checks = Validation(layout, shapes, shapes, shapes, is_used).worst_first()
    assert [(each.face, each.part) for each in checks if each.looks_wrong] == [(3, part)]


def test_a_saved_model_gives_the_same_points(model, model_file):
    grey, _ = random_lips(100)
    again = ShapeModel.load(model_file)
    np.testing.assert_array_equal(find(again, grey)[0].points, find(model, grey)[0].points)


def test_a_foreign_or_damaged_model_is_refused(model, tmp_path):
    archive, path = model.to_archive(), tmp_path / "bad.npz"
    changes = [{"mean": np.ones(3)}, {"search.0.2": np.full(1, np.nan)}, {"shares": np.array("a")}]
    for bad in [
        replace(archive, kind="tracks"),
        *(replace(archive, arrays=archive.arrays | c) for c in changes),
    ]:
        write_archive(path, bad)
        with pytest.raises(liptrace.InputError, match=r"bad\.npz"):
            ShapeModel.load(path)


def test_real_faces_in_the_189_points_from_the_detector(data):
    files = sorted((data / "faces/train/london").glob("*.tem"))
    trained, errors = ShapeModel.fit(files[:12]), []
    for face in read_labels(files[12:22]):
        (track,) = liptrace.track_faces(face.picture, model=trained)
        outer = [*range(87, 94), *range(108, 103, -1)]
        miss = contour_distance(track.landmarks[0, outer], face.points[outer])
        errors.append(100 * miss / np.linalg.norm(face.points[18] - face.points[27]))
    assert np.median(errors) < 1.5


def test_correct_labels_of_varied_photos_are_not_blamed_but_a_moved_mouth_is(data):
    found = TrainingSet.read(sorted((data / "faces/dev/helen").glob("*.pts"))[:20])
    examples = found.examples()
    examples[7].shape[48:] += 0.2j * (examples[7].shape[45] - examples[7].shape[36])
    checks = ShapeModel.from_examples(found.layout, examples).validation.worst_first()
    assert (checks[0].face, checks[0].part, checks[0].looks_wrong) == (7, "mouth", True)
    assert sum(check.looks_wrong for check in checks) <= 2


def test_saving_replaces_only_an_earlier_model(model, tmp_path):
    np.savez(theirs := tmp_path / "m.npz", mine=1)
    with pytest.raises(liptrace.OutputError, match="--force"):
        model.save(theirs)
    model.save(theirs, force=True)
    model.save(theirs)
    assert ShapeModel.load(theirs).scheme == model.scheme
