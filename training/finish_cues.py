"""Writes the cue net's weights and typical mouth, and fits the paper's model on the same clips.

python -m training.finish_cues DATA WORK
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from liptrace.core.weights import WEIGHTS_FOLDER
from liptrace.correlate.conditional import ConditionalModel
from liptrace.cues.job import SHIPPED_VQ_MODEL
from liptrace.cues.mouth import contours_of
from liptrace.cues.result import FIRST_POINT
from liptrace.faces.learned import LearnedModel
from liptrace.features.contour import fit_contour
from liptrace.features.mfcc import BAND_COUNT, mel_spectrogram, mfcc
from training.cue_teacher import clips_without_grid, read_sound
from training.fitting import export
from training.train_cues import STEPS, CueNet, as_one_face, filmed_examples

# Neighbouring rows are near copies.
EVERY_ROWS = 4


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    net = CueNet()
    net.load_state_dict(torch.load(work / "cues.pt"))
    export(net, "cues", torch.zeros(1, 2 * STEPS, BAND_COUNT), free_axes=(1,))
    filmed = filmed_examples(work, "train")
    examples, mean_shape = as_one_face(filmed)
    constants = {"mean_shape": mean_shape.round(3).tolist()}
    (WEIGHTS_FOLDER / "cues.json").write_text(json.dumps(constants) + "\n")

    paths, scheme, sounds, lips = clips_without_grid(data), LearnedModel().scheme, [], []
    for example in examples:
        cepstra = mfcc(mel_spectrogram(read_sound(paths[example.name])))
        rows = slice(0, min(len(cepstra), len(example.shapes)), EVERY_ROWS)
        contours = contours_of(example.shapes[rows] + mean_shape)
        landmarks = np.pad(contours, ((0, 0), (FIRST_POINT, 0), (0, 0)))
        sounds.append(cepstra[rows])
        lips.append(fit_contour(landmarks, scheme).distances_px())
    ConditionalModel().fit(np.vstack(sounds), np.vstack(lips)).save(SHIPPED_VQ_MODEL)


if __name__ == "__main__":
    main()
