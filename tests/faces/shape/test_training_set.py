import numpy as np
import pytest

from liptrace import InputError
from liptrace.faces.shape.scheme_file import read_layout
from liptrace.faces.shape.training_set import TrainingSet
from liptrace.formats.labels.point_lists import pts_text
from testkit.drawn_lips import SCHEME, write_labelled

POINTS = [[10, 20], [30, 21], [20, 35]]


def test_sets_that_cannot_be_trained_on(tmp_path):
    scheme = write_labelled(tmp_path, 4) / "scheme.toml"
    with pytest.raises(InputError, match="too few labelled pictures: 4"):
        TrainingSet.read(tmp_path, scheme)
    with pytest.raises(InputError, match=r"lips0\.pts: .* 14 points; --scheme"):
        TrainingSet.read(tmp_path)
    for points, cause in ((POINTS, "has 3 points, but"), ([[9, 9]] * 14, "points 0 and 4")):
        (tmp_path / "lips2.pts").write_text(pts_text(np.array(points)))
        with pytest.raises(InputError, match=rf"lips2\.pts: .*{cause}"):
            TrainingSet.read(tmp_path, scheme)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("points = 14", "points = 13", "from 0 to 12"),
        ("points = 14", "", "'points' must"),
        ("outer_upper_lip =", "upper =", "'upper', which is none of"),
        ('["outer_upper_lip",', '["chin",', "name of a role"),
        ('["outer_upper_lip",', "[[0, 1, 0],", "needs 'references'"),
        ("lines =", "even = true\nreferences = [1, 3]\nlines =", "must end its lines"),
        ("[parts.mouth]", "[parts.a]\nlines = [[0, 1]]\n[parts.mouth]", "one part only"),
        ("[roles]", "[roles", "line 5"),
    ],
)
def test_a_wrong_scheme_is_named_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "s.toml").write_text(SCHEME.replace(old, new))
    with pytest.raises(InputError, match=rf"s\.toml: .*{cause}"):
        read_layout(tmp_path / "s.toml")
