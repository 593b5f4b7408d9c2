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
    assert transcript.doubt_in(said) is None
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
        ["Eve van Dijk (she/her): Pick green now"],
        ["sam's iPad: pick", "eve: green", "sam's iPad: now"],
        ["Sam Roe:\n{\\an8}Pick<br>green *sighs* now {LG}"],
        ["<u>Pick</u> green now", "Pick green now", "Pick <u>green</u> now"],
        ['<font color="red">Pick</font> green', 'Pick <font color="red">green</font>', "now"],
        ["pick", "pick", "pick\ngreen", "green", "green\nnow"],
        ["SAM: pick", "SAM: pick\ngreen", "SAM: pick\ngreen\nnow"],
        ["Pick", "Pick gr", "Pick green", "Pick green now"],
        ["speaker_0: pick green", "speaker_1: now"],
        ["spk_0: pick green now"],
        ["Al Li: pick", "iPhone: green", "Bo Li: now"],
        ["Al Li: pick", "14155550123: green", "+1 (415) 555-0124: now"],
        ["sam.roe@example.com: pick green now"],
        ["Sam Roe - Acme Corp: pick green", "Al Li | Acme: now"],
        ["Dr. Maria Elena Garcia Lopez: Pick green now"],
        ["Al Li: pick", "sam roe: green", "He Wei: now"],
        ["Roe, Sam: Pick green", "Conference Room 2: now"],
        ["SAM:pick green", "AL:now"],
        ["PICK", ">> REPORTER: GREEN NOW"],
        ["MAN 2: Pick", "green", "NARRATOR:\nNow"],
        [">> SAM: pick green >> AL: now"],
        [">> Sam Roe - Acme: Pick green >> now"],
        ["- SAM: pick green - AL: now"],
        ["- Pick green. - AL: Now."],
        ["Pick green. MR. ROE: Now."],
        ["AL (V.O.)\nPick green", "now"],
        ["*door slams*\nPick *green* now", "* Musik *"],
        ["00:00:01 pick green", "00:00:02,500 now &lt;unk&gt;"],
        ["pick\\hgreen\\nnow"],
        *(
            [f"{on}Pick{off} green now", f"Pick {on}green{off} now", f"Pick green {on}now{off}"]
            for on, off in [("<i>", "</i>"), ('<span style="a:b">', "</span>"), ("<c>", "</c>")]
        ),
        ["pick", "pick green", "green now"],
        ["Pick.", "Pick green.", "Pick green now."],
        ["pick...", "Pick green...", "Pick, green now!"],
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
        "**Sam Roe:** Pick green\n**Al**: now",
        "Speaker 1: Pick green. Speaker 2: now.",
        "Speaker 1: pick green Speaker 2: now",
        "Sam: Pick green. Eve: Now.",
        "SAM\nPick green.\n\nAL (V.O.)\n(softly)\nNow.",
        "SAM\nPick green.\nAL\nNow.",
        "Speaker 1\npick green\n\nSpeaker 2\nnow",
        "Sam Roe  1:03\npick green now",
        "Sam Roe\n00:03\npick green\n\nAl Li\n00:05\nnow",
        "Sam\n1:03\npick\ngreen\niPhone\n1:05\nnow",
        "00:00:00:00 - 00:00:02:10\nSpeaker 1\npick green\n\n00:00:02:10 - 00:00:03:00\nAl\nnow",
        "00;00;00;00 - 00;00;02;10\nUnknown\npick green now",
        "0:00\nSam\nPick green\n0:02\nEve\nNow",
        "start\tend\ttext\n0\t900\tpick green\n900\t3000\tnow\n",
        "start\tend\ttext\n500\t900\tpick green now\n",
        "0.000000\t1.500000\tpick green\n1.500000\t3.000000\tnow\n",
        "0 46797 Pick green now.\n",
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
        (".srt", srt("No", "Nobody knows"), "no nobody knows"),
        (".srt", srt("No.", "No way."), "no no way"),
        (".srt", srt("Go", "<i>Go</i>"), "go go"),
        (".srt", srt("SAM: Go on", "AL: Go on"), "go on go on"),
        (".srt", srt(*["<u>go</u> on", "go <u>on</u>"] * 2), "go on go on"),
        (".srt", srt("a b c", "b c d", "c d e"), "a b c d e"),
        (".srt", srt("I like it", "it is good"), "i like it it is good"),
        (".srt", srt("a", "b", "a\nno", "no\nc", "nobody"), "a b a no c nobody"),
        (".srt", srt("今日は", "今日は天気", "今日は天気です"), "今日は天気です"),
        (".srt", srt("I SAID THIS: SET BLUE"), "i said this set blue"),
        (".srt", srt("SET BLUE\nAT TWO", "GO ON\nTHEN"), "set blue at two go on then"),
        (".srt", srt("Hello\nthere", "Maria\ncome"), "hello there maria come"),
        (".srt", srt("OK\nLet's go"), "ok let's go"),
        (".srt", srt("Remember: go"), "remember go"),
        (".srt", srt("SAM: Hi", "I said this: go"), "hi i said this go"),
        (
            ".srt",
            srt("Al Li: One thing. Listen: go", "Bo Li: At 10:30"),
            "one thing listen go at 10 30",
        ),
        (".srt", srt("Al Li: I work at NASA: fun"), "i work at nasa fun"),
        (".srt", srt("Bon", "il a dit : non"), "bon il a dit non"),
        (".srt", srt("He ran 2:03:59 - a record"), "he ran 2 03 59 a record"),
        (".txt", "I *really* want **blue**", "i really want blue"),
        (".txt", "*Never* say *never*.", "never say never"),
        (".txt", "Step One: go", "step one go"),
        (".txt", "0 1 2 3\n4 5 6", "0 1 2 3 4 5 6"),
        (".txt", "1990 2000 and after", "1990 2000 and after"),
        (".txt", "0:00\nHello\n0:02\nMaria\n0:04\ncome", "hello maria come"),
        (".txt", "SAM: I went\nand the plan was: go", "i went and the plan was go"),
        (".txt", "他说：走吧", "他说 走吧"),
        (".txt", "田中：はい\n田中：どうぞ", "はい どうぞ"),
        (".txt", "At 10:30\nwe go (or so I was told)", "at 10 30 we go or so i was told"),
        (".txt", "It’s 1,000 well-known 'cafés'", "it's 1000 well known cafés"),
        (".txt", "नमस्ते दुनिया।", "नमस्ते दुनिया"),
        (".srt", srt("Guess what.", "Star Wars: a new hope"), "guess what star wars a new hope"),
        (".txt", "I saw it. Star Wars: a new hope.", "i saw it star wars a new hope"),
        (".srt", srt("(pause) Go (pause) on"), "go on"),
        (".txt", "Up 50% to $3.5, or €1,25!", "up 50% to $3.5 or €1,25"),
        (".txt", "R&D & C++; 2 + 2 = 4, at -5 °C", "r&d & c++ 2 + 2 = 4 at -5 °c"),
        (".txt", "#1 in 5-10 km/h, al@roe.org", "#1 in 5-10 km/h al@roe.org"),
        (
            ".txt",
            "# la la # === U.S.A.™ ~ so / ok...go → 👩\u200d🔬 9 ㎡",
            "la la u s a so ok go 9 ㎡",
        ),
    ],
)
def test_what_was_said_stays(read, suffix, text, said):
    assert label(read(suffix, text)) == said


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".srt", srt("Thank you.", "Thank you. Next."), "said once or twice"),
        (".lab", "0 2500000 sil\n2500000 4000000 p", "has times in it"),
        (".txt", "My notes\n0.0\t1.5\tpick green\n1.5\t3.0\tnow", "has times in it"),
    ],
)
def test_an_ambiguous_file_gives_a_reason_and_no_label(read, suffix, text, cause):
    with pytest.raises(InputError, match=cause):
        read(suffix, text)


@pytest.mark.parametrize(
    ("captions", "phrase", "clear"),
    [
        (["Star Wars: a new hope"], "Star Wars:", []),
        (["Star Wars: A New Hope", "Go."], "Star Wars:", ["Go."]),
        (["STAR WARS: A NEW HOPE"], "STAR WARS:", []),
        (["Go.", "NASA: the early years"], "NASA:", ["Go."]),
        (["Go.", "Star Wars: The best one."], "Star Wars:", ["Go."]),
        (["Star Wars: The best.", "I love Star Wars."], "Star Wars:", ["I love Star Wars."]),
        (["Star Wars: A New Hope", "Star Wars: Return of the Jedi"], "Star Wars:", []),
        (["Go.", "Tip: Rest.", "Stop.", "Tip: Eat."], "Tip:", ["Go.", "Stop."]),
        (
            ["AL: Go.", "BO: No.", "AL: Yes.", "Star Wars: a hope"],
            "Star Wars:",
            ["Go.", "No.", "Yes."],
        ),
        (["AL: Go to NASA.", "No.", "NASA: The end."], "NASA:", ["Go to NASA.", "No."]),
        (["Al Li: Go.", "Bo Li: I saw it. Star Wars: The best."], "Star Wars:", ["Go."]),
        (["Al Li: Go.", "Bo Li: I asked Al Li: why?"], "Al Li:", ["Go."]),
        (["sam roe: go"], "sam roe:", []),
        (["Achtung : los"], "Achtung :", []),
        (["注意：走吧"], "注意：", []),
        (["New York\nis big"], "New York", []),
        (["The U.S. (and Canada) agreed."], "(and Canada)", []),
        (["I went (by bus) home", "(door slams) Go."], "(by bus)", ["Go."]),
        (["Go.", "(It was late.)"], "(It was late.)", ["Go."]),
    ],
)
def test_what_may_have_been_said_spoils_only_its_own_caption(read, captions, phrase, clear):
    transcript = read(".srt", srt(*captions))
    doubts = {entry.label: transcript.doubt_in(entry.label) for entry in transcript.entries}
    assert [text for text, doubt in doubts.items() if not doubt] == clear
    assert all(doubt.startswith(f"{phrase!r} may be") for doubt in doubts.values() if doubt)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [(".txt", "Star Wars: a new hope"), (".json", '{"text": "Star Wars: a new hope"}')],
)
def test_every_kind_of_transcript_has_its_doubts(read, suffix, text):
    transcript = read(suffix, text)
    assert "or else remove the colon" in transcript.doubt_in(transcript.text)


def test_a_highlight_may_pause_between_words(read):
    assert (
        label(read(".srt", srt("<u>a</u> b", "a <u>b</u>").replace("01,000\n", "00,900\n")))
        == "a b"
    )


def test_a_caption_that_is_there_twice_counts_once(read):
    assert label(read(".srt", srt("a b") + "\n" + srt("<i>a b</i>"))) == "a b"


def test_a_growing_caption_keeps_its_last_punctuation(read):
    entries = read(".srt", srt("Go on.", "Go on, Al.", "Go on, Al, now!")).entries
    assert [entry[1:] for entry in entries] == [("Go on,", 0, 1), ("Al,", 1, 2), ("now!", 2, 3)]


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


def test_a_last_segment_may_have_no_end(read):
    chunks = [{"timestamp": [0, 2], "text": " Pick"}, {"timestamp": [2, None], "text": " green"}]
    assert read(".json", json.dumps({"chunks": chunks})).text == "Pick green"


def test_other_json(read):
    assert read(".json", '{"text": "Pick green"}').text == "Pick green"
    assert read(".json", '{"text": "a post", "likes": 3}') is None
    with pytest.raises(InputError, match="not Whisper's JSON"):
        read(".json", '{"segments": [{"text": "cut sho')
