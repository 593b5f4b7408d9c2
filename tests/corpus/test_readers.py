import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import InputError
from liptrace.corpus.clip_names import clip_stems, flat_name
from liptrace.corpus.inputs import find_inputs
from liptrace.corpus.splits import read_splits
from liptrace.corpus.transcripts import read_transcript

SRT = """1
00:00:01,000 --> 00:00:02,500
<i>Café</i> &amp;
- tea

2
00:01:03,5 --> 00:01:04,000
42
"""
VTT = """WEBVTT - a title

NOTE a remark

first
00:01.000 --> 00:02.500 align:start
<v Ann>Café &amp; [music] tea

NOTE 1

00:30.000 --> 00:31.000
(laughs) ♪

last one
01:03.500 --> 01:04.000
42
"""
SCROLLING = """WEBVTT

00:00:01.000 --> 00:00:02.500
\x20
Café<00:00:01.500><c> &amp;</c><00:00:02.000><c> tea</c>

00:00:02.500 --> 00:00:02.510
Café &amp; tea
\x20

00:01:03.500 --> 00:01:04.000
Café &amp; tea
42
"""
NAMES = ["s1/a.mp4", "s1/b.mp4", "s2/a.mp4", "c d.mov"]


@pytest.fixture
def saved(tmp_path):
    def saved(name, text, encoding="utf-8"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(text.encode(encoding))
        return path

    return saved


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.srt", SRT, "utf-8-sig"),
        ("a.SRT", SRT.replace("\n", "\r\n"), "utf-16"),
        ("a.srt", SRT.replace("\n\n", "\n").rstrip(), "utf-8"),
        ("a.srt", unicodedata.normalize("NFD", SRT.replace("\n", "\n\n")), "utf-8"),
        ("a.vtt", VTT, "utf-8"),
        ("a.vtt", SCROLLING, "utf-8"),
    ],
)
def test_subtitles_as_people_save_them(saved, name, text, encoding):
    entries = read_transcript(saved(name, text, encoding)).entries
    assert [entry[1:] for entry in entries] == [("Café & tea", 1, 2.5), ("42", 63.5, 64)]


@given(
    st.lists(
        st.tuples(st.integers(0, 10**7), st.from_regex(r"[19]{3}|[ab][ab19] [19]", fullmatch=True)),
        min_size=1,
        unique_by=lambda cue: cue[1],
    )
)
def test_subtitles_round_trip(tmp_path_factory, cues):
    def stamp(ms):
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"

    blocks = (
        f"{n}\n{stamp(ms)} --> {stamp(ms + 9)}\n{text}\n" for n, (ms, text) in enumerate(cues)
    )
    (path := tmp_path_factory.getbasetemp() / "trip.srt").write_text("\n".join(blocks))
    read = [(round(entry.start_s * 1000), entry.label) for entry in read_transcript(path).entries]
    assert read == sorted(cues, key=lambda cue: cue[0])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", SRT.replace("--> 00:01", "-> 00:01"), "line 7 is not like"),
        ("a.srt", SRT.replace("--> 00:01", "00:01"), "a time with no -->"),
        ("a.srt", SRT.replace("02,500", "00,500"), "line 2 ends before"),
        ("a.srt", "hello", "has no subtitles"),
        ("a.txt", SRT, "has times in it"),
        ("a.txt", " \n", "holds no words"),
    ],
)
def test_bad_transcripts_name_their_cause(saved, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_transcript(saved(name, text))


@pytest.mark.parametrize(
    "text",
    [
        "s1 train\ns1/b val\nc d test\ns3/a.mp4 test\n",
        "Split;Who;File\nTrain;s1;s1\\a.mp4\ndev;s1;/data/S1/B.mp4\ntest;x;c d.mov\ntest;;s3/a.mp4",
    ],
)
def test_the_most_exact_line_gives_the_split(saved, text):
    splits = read_splits(saved("splits.csv", text), NAMES)
    assert splits.by_name == {"s1/a.mp4": "train", "s1/b.mp4": "valid", "c d.mov": "test"}
    assert splits.unmatched == ["s3/a.mp4"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s1,train\ns2,tset", "line 2: 'tset' is not"),
        ("s1,train\nS1,test", "second split"),
        ("x,train", "names none"),
        ("s1\ns2", "needs a recording and"),
    ],
)
def test_bad_split_lists_name_their_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_splits(saved("splits.csv", text), NAMES)


AWKWARD = st.lists(
    st.sampled_from([*"aA,:\t\n .é\udcff", "e\u0301", "_00", ".mp4", "/b"]), max_size=4
)


@given(st.sets(st.tuples(AWKWARD.map("".join), st.sampled_from([".mp4", ".mov"])), max_size=30))
def test_no_two_inputs_share_a_name_and_manifests_can_hold_each(parts):
    names = sorted({f"a{stem}{suffix}" for stem, suffix in parts})
    settled = clip_stems(names[::2])
    by_name = clip_stems(names, settled)
    assert settled.items() <= by_name.items()
    stems = by_name.values()
    assert len(set(map(flat_name, stems))) == len(stems)
    clips = [unicodedata.normalize("NFC", s + n).lower() for s in stems for n in ("", "_00")]
    assert len(set(clips)) == len(clips)
    assert all(stem.isprintable() and not set(stem) & set(",:") for stem in stems)
    assert not any(".mp4/" in stem for stem in stems)


def test_plain_names_are_kept():
    assert list(clip_stems(["s 1/a.b.mp4", "a_00.mp4", "-é.mov"]).values()) == [
        "s 1/a.b",
        "a_00",
        "-é",
    ]


def test_a_folder_gives_videos_with_their_best_transcript(saved, tmp_path):
    for name in ("a.MP4", "a.txt", "a.srt", "b.mov", "b.en.vtt", "c.mp4", "c.de.srt", "c.fr.srt"):
        saved(name, "")
    for name in ("._a.mp4", "out/.liptrace/lock", "out/video/a.mp4", "notes.doc", "b.json"):
        saved(name, "")
    inputs = find_inputs(tmp_path)
    texts = {name: [Path(text).name for text in best] for name, best in inputs.videos.items()}
    assert texts == {"a.MP4": ["a.srt"], "b.mov": ["b.en.vtt"], "c.mp4": ["c.de.srt", "c.fr.srt"]}
    assert inputs.passed_over == {".doc": 1, ".json": 1, ".txt": 1}


def test_a_list_names_each_file_once_and_keeps_the_missing(saved, tmp_path):
    saved("s/a.mp4", ""), saved("s/a.txt", "")
    listed = saved("list.txt", f"s\\a.mp4\n{tmp_path}/s/a.mp4\ngone.mp4\n")
    found = find_inputs(listed).videos
    assert [(name, len(texts)) for name, texts in found.items()] == [
        ("gone.mp4", 0),
        ("s/a.mp4", 1),
    ]
