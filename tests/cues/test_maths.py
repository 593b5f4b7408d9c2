from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.cues import timing
from liptrace.cues.curves import blend_shapes, lip_curves, visemes
from liptrace.cues.mouth import POSES, openings_of, posed, typical_width, widths_of
from liptrace.cues.phones import CLASSES, SHAPE_CLASSES, VISEME_CLASSES, membership

seeds = st.integers(0, 2**32 - 1)


def sure_of(shapes):
    phones = [CLASSES.index(SHAPE_CLASSES[shape].split(" ")[0]) for shape in shapes]
    return np.eye(len(CLASSES), dtype=np.float16)[phones]


def shapes_of(hops):
    return "".join(cue.shape for cue in timing.choose_cues(sure_of(hops), len(hops) / 50))


@pytest.mark.parametrize("table", [SHAPE_CLASSES, VISEME_CLASSES])
def test_every_class_has_one_look(table):
    assert (membership(*table.values()).sum(axis=1) == 1).all()


@given(seeds, st.integers(4, 11))
def test_the_runs_are_the_best_of_all_paths(seed, count):
    scores = np.random.default_rng(seed).normal(0, 3, (count, 2))

    def worth(path):
        lengths = [len(list(run)) for _, run in groupby(path)]
        if min(lengths) < timing.SHORTEST_CUE_HOPS:
            return -np.inf
        return scores[np.arange(count), path].sum() - timing.CHANGE_COST * len(lengths)

    found = np.zeros(count, int)
    for start, column in timing.best_runs(scores):
        found[start:] = column
    assert worth(found) == pytest.approx(max(map(worth, product((0, 1), repeat=count))))


@given(seeds, st.integers(8, 400))
def test_cues_tile_the_sound_and_never_flicker(seed, centiseconds):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(len(CLASSES), 0.02), centiseconds // 2 + 1)
    cues = timing.choose_cues(probabilities, centiseconds / 100)
    assert [cue.start_s for cue in cues] == [0, *(cue.end_s for cue in cues[:-1])]
    assert (cues[-1].end_s, cues[-1].shape) == (centiseconds / 100, "X")
    assert min(cue.end_s - cue.start_s for cue in cues) > 0.0799


def test_a_brief_closure_is_kept_and_a_blip_is_not():
    assert shapes_of("D" * 10 + "AA" + "D" * 10) == "DADX"
    assert shapes_of("D" * 10 + "B" + "D" * 10) == "DX"


def test_only_a_real_pause_rests():
    assert shapes_of("D" * 10 + "X" * 5 + "D" * 10) == "DX"
    assert shapes_of("D" * 10 + "X" * 20 + "D" * 10) == "DXDX"
    assert shapes_of("X" * 30 + "D" * 6 + "X" * 30) == "XDX"


def test_a_brief_silence_at_either_end_rests():
    assert shapes_of("X" * 5 + "D" * 10 + "X" * 5) == "XDX"


def test_visemes_add_up_to_one_and_follow_the_phones():
    weights = visemes(sure_of("X" * 10 + "A" * 10 + "G" * 10), np.array([0.05, 0.185, 0.3, 0.5]))
    assert sum(weights.values()) == pytest.approx(1, abs=1e-5)
    assert [weights["viseme_sil"][0], weights["viseme_PP"][2], weights["viseme_FF"][3]] == (
        pytest.approx([1, 1, 1], abs=1e-3)
    )


def test_a_pose_has_its_opening_and_width():
    poses = np.array(list(POSES.values()))
    assert openings_of(posed(poses)) == pytest.approx(poses[:, 0], abs=1e-6)
    assert widths_of(posed(poses)) / typical_width() == pytest.approx(poses[:, 1])


def test_curves_shut_on_a_closure_round_on_a_pucker_and_rest_in_a_pause():
    hops = "D" * 20 + "A" * 10 + "F" * 20 + "X" * 50
    contours = posed(np.array([POSES["D"]] * len(hops)))
    curves = lip_curves(sure_of(hops), contours, np.array([0.2, 0.47, 0.8, 1.8]))
    assert curves["opening"] == pytest.approx([0.21, 0, 0.21, 0], abs=1e-3)
    assert curves["closure"] == pytest.approx([0, 1, 0, 0], abs=1e-3)
    assert curves["rounding"] == pytest.approx([0, 0, 1, 0], abs=1e-3)
    assert openings_of(curves["contour"]) == pytest.approx(curves["opening"], abs=1e-6)
    shapes = blend_shapes(curves)
    assert shapes["mouthClose"] == pytest.approx([0, shapes["jawOpen"][1], 0, 0], abs=1e-3)
    assert all(values[-1] < 1e-3 for values in shapes.values())
