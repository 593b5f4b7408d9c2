import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.features.sound_clock import SoundClock


@given(st.floats(-3000, 3000), st.floats(-40, 40), st.floats(0, 2))
def test_times_go_there_and_back_under_drift(offset_ms, drift_ms_per_s, origin_s):
    clock = SoundClock(origin_s, OffsetCurve((Segment(0, 60, offset_ms),), drift_ms_per_s))
    times = np.linspace(0, 60, 7)
    assert clock.from_picture(clock.to_picture(times)) == pytest.approx(times, abs=1e-5)


def test_late_sound_belongs_to_an_earlier_picture():
    clock = SoundClock(0, OffsetCurve.constant(-200))
    assert clock.to_picture(np.ones(1)) == pytest.approx(0.8)
    assert clock.offset_ms(np.ones(1)) == -200


@pytest.mark.parametrize(("end_s", "origin_s"), [(3.0, 0.5), (3.5, 0), (2.0, 0.5)])
def test_a_textgrids_end_tells_where_it_starts(end_s, origin_s):
    assert SoundClock.for_textgrid(end_s, (0.5, 3.5), None).origin_s == origin_s
