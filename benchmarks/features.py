"""MFCCs, head motion and flow against known answers: python -m benchmarks.features DATA"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.common import run_parts, show
from liptrace.features.flow import lucas_kanade
from liptrace.features.head_motion import estimate_motion
from liptrace.features.mfcc import mel_spectrogram, mfcc
from testkit.known_features import kaldi_mfcc, motion_error_px, warped_pair
from testkit.programmes import read_square


def mfccs(arguments: Namespace, _: Path) -> None:
    sounds = [read_square(p).sound for p in arguments.data.glob(f"av/{arguments.split}/lrs3/*")]
    # Kaldi's floor is far above ours, so give it the 16-bit scale that it expects.
    gaps = [np.abs(mfcc(mel_spectrogram(32768 * s)) - kaldi_mfcc(32768 * s)) for s in sounds]
    show("MFCCs against Kaldi's, 99.9th percentile", f"{np.percentile(np.vstack(gaps), 99.9):.1e}")


def warps(_: Namespace, __: Path) -> None:
    head_px, flow_px = [], []
    for seed in range(100, 150):
        first, second, shift = warped_pair(seed, [4, 2, 2, 1, 1, 1])
        head_px.append(motion_error_px(estimate_motion(first, second), shift).max())
        first, second, shift = warped_pair(seed, [3, 1, 1, 0.5, 0.5, 0.5])
        misses = np.linalg.norm(lucas_kanade(first, second) - shift, axis=-1)
        flow_px.append(misses[10:-10, 10:-10].mean())
    show("head motion, worst pixel of 50 warps", f"{max(head_px):.3f} px")
    show("flow, mean error", f"{np.mean(flow_px):.3f} px (worst warp {max(flow_px):.3f})")


if __name__ == "__main__":
    run_parts(__doc__, [mfccs, warps])
