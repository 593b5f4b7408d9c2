import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import InputError
from liptrace.formats.alignment import read_labelling
from liptrace.formats.textgrid import Interval, TextGrid, Tier, read_textgrid, textgrid_text

LONG = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 1.5
tiers? <exists>
size = 3
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 1.5
        intervals: size = 1
        intervals [1]:
            xmin = 0
            xmax = 1.5
            text = "a ""b"" c"
    item [2]:
        class = "TextTier"
        name = "tones"
        xmin = 0
        xmax = 1.5
        points: size = 1
        points [1]:
            number = 0.7
            mark = "H*"
    item [3]:
        class = "IntervalTier"
        name = "phones"
        xmin = 0
        xmax = 1.5
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 0.25
            text = ""
        intervals [2]:
            xmin = 0.25
            xmax = 1.5
            text = "ʃə"
"""
HEAD, BODY = LONG.split("\n\n")
SHORT = f"{HEAD}\n\n" + "".join(
    line.split(" = ")[-1].removeprefix("tiers? ") + "\n"
    for line in BODY.splitlines()
    if not line.endswith(":")
)
CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 1.5   ! Time domain.
3   ! Number of tiers.
"IntervalTier" "words" 0 1.5
"TextTier" "tones" 0 1.5
"IntervalTier" "phones" 0 1.5

! words:
1 0 1.5
  "a ""b"" c"
3 0 0.25 ""
3 0.25 1.5 "ʃə"
2 0.7 "H*"
"""
EXPECTED = [
    ("words", 'a "b" c', 0, 1.5),
    ("tones", "H*", 0.7, 0.7),
    ("phones", "", 0, 0.25),
    ("phones", "ʃə", 0.25, 1.5),
]


def read_intervals(path, tier=None):
    return read_labelling(path, tier)[1]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("grids") / "talk.TextGrid"


@pytest.mark.parametrize("text", [LONG, SHORT, SHORT.rstrip(), CHRONOLOGICAL], ids=range(4))
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-16-le")],
)
def test_every_saved_form_reads_alike(path, text, newline, mark, encoding):
    path.write_text(mark + text, encoding, newline=newline)
    assert read_intervals(path) == EXPECTED
    assert read_intervals(path, "phones") == EXPECTED[2:]


def test_an_unknown_tier_lists_the_known_ones(path):
    path.write_text(LONG, "utf-8")
    with pytest.raises(InputError, match="it has 'words', 'tones', 'phones'"):
        read_intervals(path, "notes")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a TextGrid"),
        (b"[1, 2]", "not a TextGrid"),
        (SHORT[:-12].encode(), "ends before all"),
        (SHORT[: SHORT.index('"TextTier"')].encode(), "ends before all"),
        (LONG.replace("0.25", "0,25").encode(), "line 36 has '0,25'"),
        (LONG.replace("size = 2", "size = 1").encode(), "more than the file declares"),
        (LONG.replace("xmin = 0.25", "xmin = 2").encode(), "damaged"),
    ],
)
def test_bad_files_are_refused_with_their_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_intervals(path)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_intervals(tmp_path / "absent.TextGrid")


@given(st.sampled_from([LONG, SHORT]), st.floats(0, 0.99))
def test_a_truncated_file_is_always_refused_in_one_line(path, text, share):
    path.write_text(text[: int(share * len(text))], "utf-8")
    with pytest.raises(InputError) as caught:
        read_intervals(path)
    assert "\n" not in str(caught.value)


def test_exponents_negative_times_and_labels_that_look_like_syntax(path):
    label = 'item [2]: ! xmin = 3\n"IntervalTier" <exists>'
    text = LONG.replace("0.25", "5e-05").replace("xmin = 0\n", "xmin = -0.1\n")
    path.write_text(text.replace("ʃə", label.replace('"', '""')), "utf-8")
    assert read_intervals(path, "phones") == [
        ("phones", "", -0.1, 5e-5),
        ("phones", label, 5e-5, 1.5),
    ]


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"])), st.floats(1e-9, 1))
def test_what_is_written_reads_back(path, label, time_s):
    words = [Interval("w", label, 0, time_s), Interval("w", "", time_s, 2)]
    points = Tier(label, True, [Interval(label, "x", time_s, time_s)])
    grid = TextGrid(0, 2, [Tier("w", False, words), points, Tier("none", True, [])])
    path.write_text(textgrid_text(grid), "utf-8")
    assert read_textgrid(path) == grid


def test_gaps_are_filled_with_blanks():
    tier = Tier.filled("w", [Interval("w", "a", 1, 2), Interval("w", "b", 2, 3)], 4)
    assert [each[1:] for each in tier.intervals] == [
        ("", 0, 1),
        ("a", 1, 2),
        ("b", 2, 3),
        ("", 3, 4),
    ]
