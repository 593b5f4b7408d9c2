import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import InputError
from liptrace.formats.textgrid import read_intervals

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
EXPECTED = [("words", 'a "b" c', 0, 1.5), ("phones", "", 0, 0.25), ("phones", "ʃə", 0.25, 1.5)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("grids") / "talk.TextGrid"


@pytest.mark.parametrize("text", [LONG, SHORT, SHORT.rstrip()], ids=["long", "short", "unended"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-16-le")],
)
def test_every_saved_form_reads_alike(path, text, newline, mark, encoding):
    path.write_text(mark + text, encoding, newline=newline)
    assert read_intervals(path) == EXPECTED
    assert read_intervals(path, "phones") == EXPECTED[1:]


def test_an_unknown_tier_lists_the_known_ones(path):
    path.write_text(LONG, "utf-8")
    with pytest.raises(InputError, match="it has 'words', 'phones'"):
        read_intervals(path, "tones")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a TextGrid"),
        (b"[1, 2]", "not a TextGrid"),
        (LONG.replace("ʃə", "é").encode("latin-1"), "UTF-8 or UTF-16"),
        (SHORT[:-12].encode(), "1 of 2 intervals"),
        (SHORT[: SHORT.index('"TextTier"')].encode(), "1 of 3 tiers"),
        (LONG.replace("xmin = 0\n", "xmin = -0.1\n").encode(), "before 0 s"),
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
