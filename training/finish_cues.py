"""Exports trained phone networks as one ensemble, in 8 bits, and keeps their checkpoints.

python -m training.finish_cues SETS CHECKPOINT..., where SETS is the folder of labelled sets.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

from liptrace.features.mfcc import BAND_COUNT
from training.cue_voices import ROWS, Sampler, load_sets
from training.fitting import export
from training.quantise import quantise
from training.release import keep_checkpoint, load_weights, staged
from training.train_cues import PhoneNet

CALIBRATION_PIECES = 48
# The first layer is smaller. Rounding its weights would cost accuracy in noise and music.
FEWEST_QUANTISED_WEIGHTS = 2000
# The first member reads speech best. The others keep it from taking music for a voice.
FIRST_WEIGHT = 2


class Ensemble(nn.ModuleList):
    """The probabilities of its members' weighted logits, and the first member's hidden layer."""

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        levelled = self[0].levelled(log_mel)
        logits, hidden = zip(*(member.layers(levelled) for member in self), strict=True)
        total = sum(logits[1:], FIRST_WEIGHT * logits[0])
        return (total / (FIRST_WEIGHT + len(self) - 1)).softmax(2), hidden[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    net = Ensemble(PhoneNet() for _ in arguments.checkpoints)
    for member, checkpoint in zip(net, arguments.checkpoints, strict=True):
        member.load_state_dict(load_weights(checkpoint))
    export(net, staged("cues.onnx"), torch.zeros(1, ROWS, BAND_COUNT), free_axes=(1,))
    sets = load_sets(arguments.sets)
    log_mel, _ = Sampler(sets, CALIBRATION_PIECES).sample(CALIBRATION_PIECES)
    pieces = [(piece,) for piece in log_mel.cpu().numpy()]
    quantise("cues", pieces, fewest_weights=FEWEST_QUANTISED_WEIGHTS)
    for number, checkpoint in enumerate(arguments.checkpoints, 1):
        keep_checkpoint(f"cues_{number}", checkpoint, list(sets))


if __name__ == "__main__":
    main()
