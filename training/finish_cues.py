"""Exports the phone network into the staged weights, and keeps its checkpoint.

python -m training.finish_cues WORK
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from liptrace.features.mfcc import BAND_COUNT
from training.cue_voices import BACKGROUNDS, ROWS, SHARES
from training.fitting import export
from training.release import keep_checkpoint, load_weights, staged
from training.train_cues import PhoneNet

FEWEST_PACKED_WEIGHTS = 10_000


def pack_weights(path: Path) -> None:
    """Stores large weights in 8 bits. They are widened as the file is loaded, and run as floats."""
    model = onnx.load(path)
    graph = model.graph
    for weights in [w for w in graph.initializer if np.prod(w.dims) >= FEWEST_PACKED_WEIGHTS]:
        name, values = weights.name, numpy_helper.to_array(weights)
        scale = np.abs(values).max(axis=(1, 2, 3), keepdims=True) / 127 + np.float32(1e-12)
        graph.initializer.remove(weights)
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        packed = (values / scale).round().astype(np.int8)
        graph.initializer.append(numpy_helper.from_array(packed, f"{name}.packed"))
        widen = helper.make_node("Cast", [f"{name}.packed"], [f"{name}.wide"], to=weights.data_type)
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.wide", f"{name}.scale"], [name]))
        graph.node.insert(0, widen)
    onnx.save(model, path)


def main() -> None:
    checkpoint = Path(sys.argv[1]) / "cues.pt"
    net = PhoneNet()
    net.load_state_dict(load_weights(checkpoint))
    export(net, staged("cues.onnx"), torch.zeros(1, ROWS, BAND_COUNT), free_axes=(1,))
    pack_weights(staged("cues.onnx"))
    keep_checkpoint("cues", checkpoint, [*SHARES, *BACKGROUNDS])


if __name__ == "__main__":
    main()
