"""Trains on only the lip towers' branch that tells talking. It needs no sound, and suits a CPU.

python -m training.train_talking DATA WORK --init CHECKPOINT stages the lip towers.
"""

import torch
from torch import Tensor, nn

from liptrace.sync.signals import LIP_INPUT_WIDTH
from training.fitting import DEVICE, export, fit, parse_arguments
from training.release import keep_checkpoint, load_weights, staged
from training.sync_clips import load_clips
from training.towers import ShippedLips, Towers
from training.train_sync import HEARD, Recipe, Videos, talking_loss

STEPS = 2500
TALKERS = LISTENERS = 16


def batch_loss(towers: Towers, videos: Videos) -> Tensor:
    pieces = videos.lips.draw(TALKERS)
    lips = torch.cat([videos.lips.talkers(pieces), videos.lips.listeners(LISTENERS)])
    for tower in towers.lips:
        # The rest must not even change its running means, so that the embedding stays as it is.
        tower.eval().talking.train()
    logits = torch.stack([tower(lips).talking[:, HEARD] for tower in towers.lips])
    return talking_loss(logits, videos.labels(pieces).is_turn, lips[:, HEARD, -1])


def main() -> None:
    arguments = parse_arguments(__doc__, STEPS, can_fine_tune=True)
    towers = Towers().to(DEVICE, memory_format=torch.channels_last).requires_grad_(False)
    towers.load_state_dict(load_weights(arguments.init))
    nn.ModuleList(tower.talking for tower in towers.lips).requires_grad_(True)
    taught = [clip for clip in load_clips(arguments.work) if not clip.is_held_out]
    videos = Videos(taught, Recipe.lip_variety)
    checkpoint, target = arguments.work / f"sync-{arguments.seed}.pt", staged("sync_lips.onnx")
    fit(
        towers,
        lambda: batch_loss(towers, videos),
        checkpoint,
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        rate=0.008,
        decay=0.1,
    )
    export(ShippedLips(towers), target, torch.zeros(1, 100, LIP_INPUT_WIDTH), free_axes=(1,))
    keep_checkpoint("sync", checkpoint, sorted({clip.group for clip in taught}))


if __name__ == "__main__":
    main()
