"""A label holds the words that were said, each once, and nothing else."""

import json

import pytest

from liptrace.core.errors import InputError
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.transcripts import read_transcript


def srt(*texts, gap_s=0):
    return "\n".join(
        f"{n + 1}\n00:00:{n * (1 + gap_s):02},000 --> 00:00:{n * (1 + gap_s) + 1:02},000\n{text}\n"
        for n, text in enumerate(texts)
    )


@pytest.fixture
def read(tmp_path):
    def read(suffix, text):
        (path := tmp_path / f"a{suffix}").write_text(text, "utf-8")
        return read_transcript(path)

    return read


def label(transcript):
    said = transcript.text or " ".join(entry.label for entry in transcript.entries)
    return CorpusLayout("av-hubert").label(said)


@pytest.mark.parametrize(
    "captions",
    [
        ["Sam Roe: Pick green now."],
        ["Sam: Pick green", "Eve: now."],
        ["WOMAN #2 (off): “Pick green” — now!"],
        [">> DR. O'NEIL: PICK GREEN", ">> NOW"],
        ["- SAM: Pick green\n- [laughs] EVE: now"],
        ["[SPEAKER_00]: Pick", "[SPEAKER_00]: green\n[SPEAKER_01]: now"],
        ["Eve van Dijk (she/her): pick green now"],
        ["sam's iPad: pick", "eve: green", "sam's iPad: now"],
        ["Sam Roe:\n{\\an8}Pick<br>green *sighs* now {LG}"],
        ["<u>Pick</u> green now", "Pick green now", "Pick <u>green</u> now"],
        ['<font color="red">Pick</font> green', 'Pick <font color="red">green</font>', "now"],
        ["pick", "pick", "pick\ngreen", "green", "green\nnow"],
        ["SAM: pick", "SAM: pick\ngreen", "SAM: pick\ngreen\nnow"],
        ["Pick", "Pick gr", "Pick green", "Pick green now"],
    ],
)
def test_captions(read, captions):
    assert label(read(".srt", srt(*captions))) == "pick green now"


@pytest.mark.parametrize(
    "text",
    [
        "Speaker 1  0:00\nPick green\n\nEve  0:02\nnow.",
        "Sam Roe (00:00):\nPick green now.",
        "00:00:01 Speaker 1\nPick green now.",
        "0:00\nPick green\n12:02\nnow",
        "0:00 PICK GREEN\n0:02 NOW",
        "[00:00:00] Sam: Pick green [00:00:01] (coughs) now.",
        "[00:00.000 --> 00:01.000]  Pick green\n[00:01.000 --> 00:02.000]  now",
        "I: Pick green #00:00:01-4#\nB: now #00:00:02-0#",
        "\x1b[38;5;71mPick\x1b[0m green now",
        "Text:  PICK {LG} GREEN <unk> NOW\nConf:  4",
    ],
)
def test_plain_transcripts(read, text):
    assert label(read(".txt", text)) == "pick green now"


@pytest.mark.parametrize(
    ("suffix", "text", "said"),
    [
        (".srt", srt("No.", "No.", "No."), "no no no"),
        (".srt", srt("<i>Go</i>", "<i>Go</i>"), "go go"),
        (".srt", srt("a", "b", "So", "So what", "c", "d"), "a b so so what c d"),
        (".srt", srt("Remember this: go", "Listen: now"), "remember this go listen now"),
        (".srt", srt("<ruby>漢<rp>(</rp><rt>かん</rt>字<rt>じ</ruby>です"), "漢字です"),
        (".txt", "他说：走吧", "他说 走吧"),
        (".txt", "田中：はい\n田中：どうぞ", "はい どうぞ"),
        (".txt", "At 10:30\nwe go (or so I was told)", "at 10 30 we go or so i was told"),
        (".txt", "It’s 1,000 well-known 'cafés'", "it's 1000 well known cafés"),
        (".txt", "नमस्ते दुनिया।", "नमस्ते दुनिया"),
    ],
)
def test_what_was_said_stays(read, suffix, text, said):
    assert label(read(suffix, text)) == said


def test_a_highlighted_caption_lasts_as_long_as_it_is_shown(read):
    (entry,) = read(".srt", srt("<u>a</u> b", "a <u>b</u>")).entries
    assert entry[1:] == ("a b", 0, 2)


@pytest.mark.parametrize(
    "saved",
    [
        {"text": "x", "segments": [{"start": 0.5, "end": 2, "text": " Pick [MUSIC] green"}]},
        {"transcription": [{"offsets": {"from": 500, "to": 2000}, "text": " Pick green"}]},
        {"text": "x", "chunks": [{"timestamp": [0.5, 2.0], "text": " Pick green"}]},
    ],
)
def test_whisper(read, saved):
    assert [entry[1:] for entry in read(".json", json.dumps(saved)).entries] == [
        ("Pick green", 0.5, 2)
    ]


def test_other_json(read):
    assert read(".json", '{"text": "Pick green"}').text == "Pick green"
    assert read(".json", '{"text": "a post", "likes": 3}') is None
    with pytest.raises(InputError, match="not Whisper's JSON"):
        read(".json", '{"segments": [{"text": "cut sho')
