"""Tunes the lip towers and the overlap branch on a CPU, as after a change to the face tracker.

python -m training.tune_sync DATA WORK [--init CHECKPOINT] writes WORK/sync-SEED.pt. The rest of the
sound tower stays as it is, so the sound is drawn and heard once, beforehand.
"""

from pathlib import Path

import torch
from torch import Tensor

from training.acoustics import SpeechBank, Surroundings
from training.fitting import DEVICE, fit, parse_arguments
from training.lip_batches import Pieces
from training.release import CHECKPOINTS, load_weights
from training.sync_clips import load_clips
from training.towers import SoundTower, Towers
from training.train_sync import Recipe, Videos, lip_losses, load_surroundings, overlap_loss

STEPS = 1500
RECIPE = Recipe(videos=16, voices=16, listeners=5, voiceless=1)
HEARD_BATCHES = 100


@torch.no_grad()
def heard_batch(
    tower: SoundTower, recipe: Recipe, videos: Videos, voices: SpeechBank, around: Surroundings
) -> tuple[Tensor, ...]:
    """For videos: their `Pieces`, embeddings, phones and turns. For all: the trunk, and overlap."""
    pieces, waves, labels = videos.draw(recipe.videos)
    place = voices.draw(recipe.voices)
    ways = (
        around.lightly(waves, labels),
        around.badly(waves, labels),
        around.badly(voices.read(place), voices.labels(place)),
        around.without_speech(recipe.voiceless),
    )
    trunk = tower.trunk(torch.cat([way.values for way in ways]))
    out = tower.heads(trunk[: 2 * recipe.videos])
    sound = out.embedding.unflatten(0, (2, -1)).transpose(0, 1)
    phones, overlap = out.phones[: recipe.videos].softmax(2), [way.overlap for way in ways]
    return *pieces, sound, phones, labels.is_turn, trunk.half(), torch.cat(overlap)


def tune(
    towers: Towers,
    recipe: Recipe,
    work: Path,
    checkpoint: Path,
    steps: int,
    batches: int = HEARD_BATCHES,
    **options: object,
) -> None:
    """`options` are `fit`'s."""
    clips = [clip for clip in load_clips(work) if not clip.is_held_out]
    videos, sounds = Videos(clips, recipe.lip_variety), load_surroundings(work, clips)
    towers.to(DEVICE, memory_format=torch.channels_last).eval()
    towers.sound.requires_grad_(False).overlap.requires_grad_(True)
    heard = (heard_batch(towers.sound, recipe, videos, *sounds) for _ in range(batches))
    *of_videos, trunk, overlap = map(torch.cat, zip(*heard, strict=True))

    def batch_loss() -> Tensor:
        chosen = torch.randint(len(of_videos[0]), (recipe.videos,), device=DEVICE)
        *pieces, sound, phones, is_turn = (part[chosen] for part in of_videos)
        sound = sound.transpose(0, 1)
        seeing = lip_losses(towers, recipe, videos.lips, Pieces(*pieces), sound, phones, is_turn)
        chosen = torch.randint(len(trunk), (2 * recipe.voices,), device=DEVICE)
        return seeing + overlap_loss(towers.sound.overlap(trunk[chosen].float()), overlap[chosen])

    fit(towers, batch_loss, checkpoint, steps, **{"rate": 0.004, "decay": 0.1, **options})


def main() -> None:
    arguments = parse_arguments(__doc__, STEPS, can_fine_tune=True)
    towers = Towers()
    towers.load_state_dict(load_weights(arguments.init or CHECKPOINTS / "sync.pt"))
    checkpoint = arguments.work / f"sync-{arguments.seed}.pt"
    options = {"seconds": arguments.seconds, "resume": arguments.resume, "report_every": 100}
    tune(towers, RECIPE, arguments.work, checkpoint, arguments.steps, **options)


if __name__ == "__main__":
    main()
