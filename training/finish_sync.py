"""Exports the trained towers into the staged weights, and scales their score on held-out clips.

python -m training.finish_sync DATA WORK --seed SEED
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from liptrace.core.weights import calibration, network
from liptrace.features.mfcc import BAND_COUNT, mel_spectrogram
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import HOP_RATE_HZ, LIP_INPUT_WIDTH
from training.fitting import export, parse_arguments
from training.release import keep_checkpoint, load_weights, staged
from training.sync_clips import TalkingClip, load_clips
from training.towers import ShippedLips, ShippedSound, Towers

# Neighbouring hops share their evidence, so the odds are made right for sums of this many.
BLOCK_HOPS = 50
WRONG_LAGS = (*range(-48, -5, 6), *range(6, 49, 6))


def write_scale(gain: float, bias: float) -> None:
    staged("sync.json").write_text(json.dumps({"gain": gain, "bias": bias}, indent=1) + "\n")
    calibration.cache_clear()


def log_odds_line(clips: Sequence[TalkingClip]) -> tuple[float, float]:
    """The gain, and the bias per hop, that turn a block's summed scores into log odds."""
    sums, is_match = [], []
    for clip in clips:
        sound = embed_sound(mel_spectrogram(clip.sound)).embedding
        own_lag = round(clip.offset_ms * HOP_RATE_HZ / 1000)
        for descriptors in clip.lips[:-1]:
            lips = read_lips(clip.times, descriptors).embedding
            length = len(lips.values) // BLOCK_HOPS * BLOCK_HOPS
            for away in (0, *WRONG_LAGS):
                start = lips.first - own_lag - away
                scores = np.vecdot(lips.values[:length], sound.between(start, start + length))
                blocks = scores.reshape(-1, BLOCK_HOPS)
                whole = blocks[blocks.all(axis=1)]
                sums += whole.sum(axis=1).tolist()
                is_match += [away == 0] * len(whole)
    line = LogisticRegression(class_weight="balanced").fit(np.c_[sums], is_match)
    return round(line.coef_.item(), 4), round(line.intercept_.item() / BLOCK_HOPS, 4)


def export_towers(towers: Towers) -> None:
    for name, net, width in (
        ("sync_lips", ShippedLips(towers), LIP_INPUT_WIDTH),
        ("sync_sound", ShippedSound(towers), BAND_COUNT),
    ):
        export(net, staged(f"{name}.onnx"), torch.zeros(1, 100, width), free_axes=(1,))
    network.cache_clear()


def finish(work: Path, checkpoint: Path) -> None:
    towers, clips = Towers(), load_clips(work)
    towers.load_state_dict(load_weights(checkpoint))
    export_towers(towers)
    write_scale(1.0, 0.0)
    write_scale(*log_odds_line([clip for clip in clips if clip.is_held_out]))
    groups = sorted({clip.group for clip in clips if not clip.is_held_out})
    sets = sorted(path.stem for path in work.glob("sound-sets/*.npz"))
    keep_checkpoint("sync", checkpoint, groups + sets)
    print(calibration("sync"))


def main() -> None:
    arguments = parse_arguments(__doc__, 0)
    finish(arguments.work, arguments.work / f"sync-{arguments.seed}.pt")


if __name__ == "__main__":
    main()
