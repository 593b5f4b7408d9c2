import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.text import printable
from liptrace.cues.rhubarb import Cue, CueStyle, cue_text

CUES = [Cue(0, 0.05, "X"), Cue(0.05, 0.07, "G"), Cue(0.07, 0.29, "H"), Cue(0.29, 0.47, "C")]
SOUND = Path("hi.wav")


def test_tsv_closes_with_a_rest():
    assert (
        cue_text("tsv", CUES, SOUND, CueStyle()) == "0.00\tX\n0.05\tG\n0.07\tH\n0.29\tC\n0.47\tX\n"
    )


def test_missing_shapes_become_basic_ones_and_join():
    style = CueStyle("")
    assert cue_text("tsv", style.restrict(CUES), SOUND, style) == "0.00\tA\n0.07\tC\n0.47\tA\n"


@pytest.mark.parametrize(
    ("style", "rows"),
    [
        (CueStyle(), "1 X\n2 G\n7 C\n12 X\n"),
        (CueStyle("GHX", 100, True), "1 rest\n6 FV\n8 L\n30 E\n48 rest\n"),
    ],
)
def test_dat_keeps_the_first_cue_of_a_frame(style, rows):
    assert cue_text("dat", CUES, SOUND, style) == "MohoSwitch1\n" + rows


def test_dat_closes_after_a_frame_that_is_taken():
    assert cue_text("dat", [Cue(0, 0.03, "B")], SOUND, CueStyle()) == "MohoSwitch1\n1 B\n2 X\n"


@given(st.text(st.characters() | st.sampled_from('<&">\n\x01\udcff'), min_size=1))
def test_json_and_xml_read_back_under_any_name(name):
    path = Path(name).absolute()
    read = json.loads(cue_text("json", CUES, path, CueStyle()).encode("ascii"))
    assert read["metadata"] == {"soundFile": str(path), "duration": 0.47}
    assert [(cue["start"], cue["end"], cue["value"]) for cue in read["mouthCues"]] == CUES
    root = ElementTree.fromstring(cue_text("xml", CUES, path, CueStyle()).encode("ascii"))
    assert root.tag == "rhubarbResult"
    assert [field.text for field in root.find("metadata")] == [printable(str(path)), "0.47"]
    cues = root.findall("mouthCues/mouthCue")
    assert [(float(cue.get("start")), float(cue.get("end")), cue.text) for cue in cues] == CUES
