import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.report.charts import Plot, chart, padded, round_ticks
from liptrace.report.plots import offset_against_time
from liptrace.report.portrait import best_near_key_frame
from testkit.verdicts import made_up


def drawn(svg, style):
    return [part for part in ElementTree.fromstring(svg) if part.get("class") == style]


def test_a_line_lies_where_its_values_do_and_breaks_where_they_are_missing():
    plot = Plot((10, 20), (0, 2), 172, left=100, right=200)
    plot.line([10, 15, 16, 17, 20], [0, 2, np.nan, 1, 9], "blue")
    (line,) = drawn(chart("a <b>", plot), "line blue")
    assert line.get("d") == "M100.0 122.0 150.0 22.0M170.0 72.0 200.0 22.0"


def test_words_stay_text():
    plot = Plot((0, 1), (0, 1), 200)
    plot.axis("bottom", "<script>")
    assert [part.text for part in ElementTree.fromstring(chart('"', plot))][-2] == "<script>"


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6))
def test_ticks_are_within_the_limits_and_say_their_values(low, length):
    ticks = round_ticks((low, low + length), 8)
    assert 3 <= len(ticks) <= 9
    for value, label in ticks.items():
        assert low - 1e-6 * length <= value <= low + (1 + 1e-6) * length
        assert float(label.replace("−", "-")) == pytest.approx(value, abs=1e-6 * length)


def test_limits_are_never_empty():
    assert padded([3, np.nan, 3], 0.1) == (2, 4)
    assert padded([np.nan], 0.1) == (-1, 1)


def test_early_sound_is_drawn_above_the_band_and_late_sound_below():
    svg = offset_against_time(made_up((0, 5, 300), (5, 9, -400)), (0, 9))
    (band,) = drawn(svg, "band green")
    early, late = (float(re.split(" ", one.get("d"))[1]) for one in drawn(svg, "line blue thick"))
    top, height = float(band.get("y")), float(band.get("height"))
    assert (top - early) / height == pytest.approx((300 - 45) / 170, rel=0.01)
    assert (late - top) / height == pytest.approx((400 + 45) / 170, rel=0.01)


def test_a_frame_far_from_a_key_frame_is_shown_only_if_it_is_much_better():
    times = np.arange(10.0)
    assert best_near_key_frame(times, 1 + 0.01 * times, [0, 6]) == 6
    assert best_near_key_frame(times, 1 + 9.0 * (times == 8), [0, 6]) == 8
