"""Fits the scale of the lip-sync score, so that real clips which the towers never saw score 1.

export LIPTRACE_WEIGHTS=$(python -m training.release stage WORK)
python -m training.fit_score DATA
python -m training.release install WORK
"""

import argparse
from pathlib import Path

import numpy as np

from liptrace.core.archive import write_json
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.weights import calibration
from liptrace.pipeline.recording import scan_file
from liptrace.scoring.job import score_recording
from liptrace.sync.quality import towers_digest
from training.held_out import held_out_paths
from training.release import staged

# The scale has a small say in the choice of the lag, so it is fitted until it settles.
ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    target, paths = staged("score.json"), held_out_paths(parser.parse_args().data)
    videos = [scan_file(path) for path in paths]
    for _ in range(ROUNDS):
        results = [score_recording(video, DEFAULT_MAX_OFFSET_S)[0] for video in videos]
        scores = [result.score for result in results if result.score is not None]
        typical = round(calibration("score")["typical"] * float(np.median(scores)), 4)
        write_json(target, {"typical": typical, "clips": len(scores), "towers": towers_digest()})
        calibration.cache_clear()
    low, high = np.percentile(scores, [10, 90])
    print(f"typical {typical}; 80% of {len(scores)} clips score from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()
