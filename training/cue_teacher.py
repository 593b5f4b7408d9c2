"""Labels real speech with phone groups: a linear probe on Whisper, fitted on synthetic speech.

python -m training.cue_teacher DATA WORK writes WORK/cue-labels/CLIP.npy, model-labelled.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.cues.phones import PHONE_SHAPES
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe

TEACHER = "openai/whisper-base"
LAYERS = (3, 5)
WINDOW_SAMPLES = 30 * SAMPLE_RATE_HZ
STEP_SAMPLES = SAMPLE_RATE_HZ // 50


def clips_without_grid(data: Path) -> dict[str, Path]:
    """The train and dev clips by name. Some papers' sample clips are GRID's, and stay out too."""
    with (data / "av/sources.csv").open(encoding="utf-8") as sources:
        rows = [row for row in csv.reader(sources) if "grid" not in ",".join(row).lower()]
    paths = [data / "av" / row[0] for row in rows if row[0].startswith(("train/", "dev/"))]
    return {f"{path.parts[-3]}-{path.parts[-2]}--{path.stem}": path for path in paths}


def read_sound(path: Path) -> Floats:
    """From 0 on the file's clock."""
    info = probe(path)
    with Decoder(info, video=False, audio_track=info.default_audio_track) as decoder:
        pieces = [piece for piece in decoder if isinstance(piece, Sound)]
    lead = pieces[0].first_sample
    samples = np.concatenate([piece.samples for piece in pieces])
    return np.pad(samples[max(-lead, 0) :], (max(lead, 0), 0))


@torch.no_grad()
def whisper_states(sounds: list[Floats]) -> list[Tensor]:
    """(steps, values) for each sound, at 50 steps a second. Sounds share the 30 s windows."""
    from transformers import WhisperFeatureExtractor, WhisperModel

    extractor = WhisperFeatureExtractor.from_pretrained(TEACHER)
    encoder = WhisperModel.from_pretrained(TEACHER).encoder.eval()
    padded = [np.pad(0.05 * s / (s.std() + 1e-9), (0, -len(s) % STEP_SAMPLES)) for s in sounds]
    joined, windows = np.concatenate(padded), []
    for start in range(0, len(joined), WINDOW_SAMPLES):
        window = joined[start : start + WINDOW_SAMPLES]
        bands = extractor(window, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt").input_features
        states = encoder(bands, output_hidden_states=True).hidden_states
        layers = [functional.layer_norm(states[n][0], states[n].shape[2:]) for n in LAYERS]
        windows.append(torch.cat(layers, 1)[: len(window) // STEP_SAMPLES])
    return list(torch.cat(windows).split([len(sound) // STEP_SAMPLES for sound in padded]))


def fit_probe(states: Tensor, groups: Tensor) -> nn.Module:
    """Heavy dropout makes it lean on what all voices share."""
    net = nn.Sequential(nn.Dropout(0.5), nn.Linear(states.shape[1], len(PHONE_SHAPES)))
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=1500)
    for rows in torch.randint(len(states), (schedule.total_steps, 256)):
        optimiser.zero_grad()
        functional.cross_entropy(net(states[rows]), groups[rows]).backward()
        optimiser.step()
        schedule.step()
    return net.eval().requires_grad_(False)


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    torch.manual_seed(0)
    clips = clips_without_grid(data)
    real = whisper_states([read_sound(path) for path in clips.values()])
    spoken = [np.load(path) for path in sorted(work.glob("cue-speech/*.npz"))]
    synthetic = torch.cat(whisper_states([piece["sound"] for piece in spoken]))
    groups = torch.from_numpy(np.concatenate([piece["groups"][::2] for piece in spoken]))
    # Each kind of speech is centred on its own mean, which takes out much of what sets them apart.
    synthetic -= synthetic.mean(0)
    real_mean = torch.cat(real).mean(0)
    net = fit_probe(synthetic, groups)
    print(f"right on synthetic speech: {(net(synthetic).argmax(1) == groups).float().mean():.3f}")
    (work / "cue-labels").mkdir(exist_ok=True)
    for name, states in zip(clips, real, strict=True):
        np.save(work / "cue-labels" / f"{name}.npy", net(states - real_mean).softmax(1).numpy())


if __name__ == "__main__":
    main()
