"""Turns a shipped net's inner layers to 8 bits, which are faster and fit a core's cache."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from liptrace.core.arrays import Floats
from liptrace.core.weights import network
from liptrace.faces.detector import MID_GREY, PIXELS_PER_GROUP
from training.release import staged
from training.train_detector import PIXEL_UNIT

FEWEST_WEIGHTS = 1000
KEPT_PERCENT = 99.99
FEWEST_DENSE_WEIGHTS = 100_000
MOST_WEIGHT = 62


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterable[Sequence[Floats]]) -> None:
        self._feeds = (
            {f"input{index}": np.float32(values)[None] for index, values in enumerate(sample)}
            for sample in samples
        )

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


def quantise(
    name: str,
    samples: Iterable[Sequence[Floats]],
    *,
    clips: bool = False,
    fewest_weights: int = FEWEST_WEIGHTS,
) -> None:
    """`samples` are typical inputs. The first and the last layers stay as they are.

    `clips` gives up the rarest activations for finer steps, which lessen the jitter.
    Convolutions with no more than `fewest_weights` are not rounded.
    """
    methods = quantization.CalibrationMethod
    path = staged(f"{name}.onnx")
    graph = onnx.load(path).graph
    sizes = {weights.name: np.prod(weights.dims) for weights in graph.initializer}
    chosen, made = [], set()
    for node in graph.node:
        weight_count = max((sizes.get(one, 0) for one in node.input), default=0)
        if (
            (node.op_type == "Conv" and weight_count > fewest_weights)
            or (node.op_type in ("Gemm", "MatMul") and weight_count > FEWEST_DENSE_WEIGHTS)
            or (node.op_type in ("Add", "Relu", "Flatten") and made.intersection(node.input))
        ):
            chosen.append(node.name)
            made.update(node.output)
    # Seven bits for the weights: processors without VNNI would saturate with eight.
    quantization.quantize_static(
        path,
        path,
        _Samples(samples),
        quantization.QuantFormat.QOperator,
        op_types_to_quantize=["Conv", "Gemm", "MatMul", "Add", "Relu", "Flatten"],
        nodes_to_quantize=chosen,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=methods.Percentile if clips else methods.MinMax,
        extra_options={"CalibPercentile": KEPT_PERCENT, "CalibTensorRangeSymmetric": False},
    )
    if name == "detector":
        _take_bytes(path)
    network.cache_clear()


def _take_bytes(path: Path) -> None:
    """Makes the detector's first layer 8-bit too, on a picture from `grouped`.

    One input channel would waste most of each vector instruction. So a group of pixels counts as
    channels, and gives the channels of several neighbouring outputs.
    """
    model = onnx.load(path)
    graph, make = model.graph, onnx.helper.make_node
    first = next(node for node in graph.node if node.op_type == "Conv")
    last = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    stored = {one.name: one for one in graph.initializer}
    weights, bias = (onnx.numpy_helper.to_array(stored[name]) for name in first.input[1:])
    steps = np.abs(weights).max((1, 2, 3)) / MOST_WEIGHT
    # Each rounding error is carried on to the next weight, or brightness would leak through.
    sums = np.rint((weights.reshape(len(steps), -1) / steps[:, None]).cumsum(1))
    rounded = np.diff(sums, prepend=0).reshape(len(steps), *weights.shape[2:])
    starts, spare = range(0, PIXELS_PER_GROUP, 2), 2 * PIXELS_PER_GROUP - weights.shape[3]
    wide = np.concatenate([np.pad(rounded, [(0, 0), (0, 0), (n, spare - n)]) for n in starts])
    constants = {
        "pixel_step": np.float32(1 / PIXEL_UNIT),
        "pixel_zero": np.uint8(MID_GREY),
        "weights": np.int8(wide.reshape(len(wide), -1, 2, PIXELS_PER_GROUP).transpose(0, 3, 1, 2)),
        "weight_steps": np.float32(np.tile(steps, len(starts))),
        "weight_zeros": np.zeros(len(wide), np.int8),
        "bias": np.int32(np.tile(np.rint(bias * PIXEL_UNIT / steps), len(starts))),
        "shape": np.int64([1, 0, -1, len(steps)]),
    }
    operands = [*list(constants)[:5], *last.input[1:], "bias"]
    stem = [
        make("Transpose", ["input0"], ["groups"], perm=(0, 3, 1, 2)),
        make("QLinearConv", ["groups", *operands], ["sums"], strides=(2, 1), pads=(2, 0, 2, 0)),
        make("Transpose", ["sums"], ["sums_last"], perm=(0, 2, 3, 1)),
        make("Reshape", ["sums_last", "shape"], ["pixels_last"]),
        make("Transpose", ["pixels_last"], last.output, perm=(0, 3, 1, 2)),
    ]
    kept = [one for one in graph.initializer if one.name not in first.input]
    added = [onnx.numpy_helper.from_array(np.array(v), name) for name, v in constants.items()]
    shape = [1, "rows", "groups", PIXELS_PER_GROUP]
    picture = onnx.helper.make_tensor_value_info("input0", onnx.TensorProto.UINT8, shape)
    nodes = [*stem, *graph.node[list(graph.node).index(last) + 1 :]]
    graph = onnx.helper.make_graph(nodes, graph.name, [picture], graph.output, [*kept, *added])
    model.graph.CopyFrom(graph)
    onnx.save(model, path)
