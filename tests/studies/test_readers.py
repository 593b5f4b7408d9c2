import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from liptrace.core.errors import InputError
from liptrace.formats.alignment import read_words
from liptrace.formats.speaker_table import read_speakers
from liptrace.studies.inputs import find_corpus_files

ALIGN = "0 25000 sil\n25000 30000 bin\n30000 31000 sp\n31000 37500 café\n"
WORDS = [("words", "bin", 1.0, 1.2), ("words", "café", 1.24, 1.5)]
RECORDINGS = ["/corpus/s1/a.mp4", "/corpus/s2/a.mp4", "/corpus/s2/take.2.npz"]


def written(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def speakers_in(path):
    return list(read_speakers(path, RECORDINGS, {".mp4", ".npz"}).values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [ALIGN, ALIGN.replace("\n", " \r\n\r\n"), ALIGN.replace(" ", "\t").upper().strip()]
)
def test_an_alignment_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert read_words(written(tmp_path / "a.align", text, encoding)) == WORDS


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("0 1.5 bin", "line 1 is not"),
        ("0 9000 bin\n9000 12000", "line 2 is not"),
        ("9000 0 bin", "ends before"),
        ("0 300 bin\n300 550 blue", "1/25000 s"),
        ("\n", "is empty"),
    ],
)
def test_a_wrong_alignment_is_named(tmp_path, text, why):
    with pytest.raises(InputError, match=why):
        read_words(written(tmp_path / "a.align", text))


def test_the_tier_of_words_is_found_or_asked_for(tmp_path):
    def saved(*names):
        grid = textgrid.Textgrid()
        for name in names:
            grid.addTier(textgrid.IntervalTier(name, [(0.5, 1.0, name)], 0, 2))
        grid.save(str(tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
        return tmp_path / "a.TextGrid"

    assert [word.label for word in read_words(saved("phones", "Ann - Words"))] == ["ann - words"]
    assert [word.label for word in read_words(saved("mots", "sons"), "mots")] == ["mots"]
    with pytest.raises(InputError, match="--tier"):
        read_words(saved("mots", "sons"))


@pytest.mark.parametrize(
    "text",
    [
        "file,speaker\ns1/a.mp4,Ann\ns2/a.mp4,Bob\ntake.2.npz,Bob\n",
        "Dataset 3\r\n\r\nSpeaker ID;Age;File Name\r\nAnn;3;s1\\a\r\n"
        ";;\r\nBob;4;S2\\A.MP4\r\nbob ;;take.2",
        '"path"\t"talker"\n"/corpus/s1/a.mp4"\t"Ann"\n./s2/a\tBob\ntake.2.mp4\tBob',
    ],
)
def test_a_speaker_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert speakers_in(written(tmp_path / "s.csv", text, "utf-8-sig")) == ["Ann", "Bob", "Bob"]


@given(
    st.text('ab ,;"é=', min_size=1).map(str.split).map(" ".join).filter(bool),
    st.sampled_from(",;\t"),
)
def test_any_name_survives_a_spreadsheet(tmp_path_factory, name, delimiter):
    path = tmp_path_factory.getbasetemp() / "speakers.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["file", "speaker"], ["take.2", name]])
    assert speakers_in(path) == [name]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("s1/a.mp4,Ann", "headings"),
        ("file,speaker\na,Ann\na.mp4,Bob", "line 3 gives a.mp4 a second speaker"),
        ("file,speaker\nb,Ann", "names none"),
        ('file,speaker\na,"Ann\ntake.2,Bob', "quotation mark"),
    ],
)
def test_a_wrong_speaker_table_is_named(tmp_path, text, why):
    with pytest.raises(InputError, match=why):
        speakers_in(written(tmp_path / "s.csv", text))


def test_each_recording_gets_its_own_speakers_alignment(tmp_path):
    expected = {
        "s1/a.mpg": ("s1", "alignments/s1/a.align"),
        "s2/a.MP4": ("s2", "s2/align/a.align"),
        "s3/a.mp4": ("s3", None),
        "s3/video/b.mp4": ("s3/video", "labels/b.TextGrid"),
        "c.npz": (tmp_path.name, "c.align"),
    }
    for name in [*expected, *filter(None, (a for _, a in expected.values())), "._c.npz", "x.txt"]:
        written(tmp_path / name, "")
    found = {
        file.name: (
            file.speaker,
            file.alignment and file.alignment.relative_to(tmp_path).as_posix(),
        )
        for file in find_corpus_files(tmp_path, None)
    }
    assert found == expected
