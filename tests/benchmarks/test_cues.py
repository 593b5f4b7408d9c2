"""Rhubarb's cues are scored as ours are. A stand-in program gives known cues."""

import json
import sys

import numpy as np
import pytest
from scipy.io import wavfile

from benchmarks import cues
from benchmarks.run import Missing, Run

PHONES = "0 8000 h#\n8000 9600 m\n9600 16000 iy\n16000 17600 f\n17600 24000 uw\n"
STAND_IN = """#!{python} -S
import sys
open(sys.argv[sys.argv.index("-o") + 1], "w").write({scripted!r} if "-d" in sys.argv else {alone!r})
"""


def as_json(shapes):
    times = 0, 0.5, 0.6, 1, 1.1, 1.5
    rows = zip(times, times[1:], shapes, strict=False)
    return json.dumps({"mouthCues": [{"start": a, "end": b, "value": c} for a, b, c in rows]})


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need a POSIX system")
def test_rhubarbs_table_counts_misses_and_false_cues(tmp_path):
    (folder := tmp_path / "speech/dev/timit").mkdir(parents=True)
    wavfile.write(folder / "a.flac", 16_000, np.ones(24_000, np.int16))
    (folder / "a.phn").write_text(PHONES)
    (folder / "a.txt").write_text("0 24000 Me foo.")
    program = tmp_path / "rhubarb"
    answers = {"scripted": as_json("XABGF"), "alone": as_json("BABAF")}
    program.write_text(STAND_IN.format(python=sys.executable, **answers))
    program.chmod(0o755)
    settings = tmp_path, "dev", None, None, tmp_path, "", tmp_path
    _, alone, scripted, *_ = cues.rhubarb_shapes(Run(*settings, program))
    perfect = "1.000 (1.00, 1.00)"
    assert alone[1:] == ("0.667 (1.00, 0.50)", "0.000 (0.00, 0.00)", perfect, "0%, 0.0%")
    assert scripted[1:] == (perfect, perfect, perfect, "100%, 0.0%")
    with pytest.raises(Missing, match="--rhubarb"):
        list(cues.rhubarb_shapes(Run(*settings)))
