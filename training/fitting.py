"""The training loop, its optimiser and the export to ONNX, shared by every network."""

import argparse
import copy
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from liptrace.core.files import atomic_output

REPORT_EVERY_STEPS = 500
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def parse_arguments(
    description: str | None, steps: int, *, can_fine_tune: bool = False
) -> argparse.Namespace:
    """The arguments that all trainers share. It also seeds PyTorch, and keeps it to one thread."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, help="end the schedule by then, if steps remain")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in WORK")
    if can_fine_tune:
        parser.add_argument("--init", type=Path, help="start from the weights in this checkpoint")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    # Two nets on a core each train faster than one after the other on two.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    return arguments


def conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(channels, channels), *conv(channels, channels)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.body(x))


def zeroed_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    layer.weight.starts_at_zero = True  # Muon's steps would be too large for it.
    return layer


def crop_reader(size: tuple[int, int], widths: tuple[int, ...], outputs: int) -> nn.Sequential:
    """Grey (n, 1, height, width) crops in, `outputs` numbers each out."""
    first, second, third, hidden = widths
    return nn.Sequential(
        nn.InstanceNorm2d(1, eps=4.0),
        conv(1, first, 2, 5),
        conv(first, second, 2),
        Residual(second),
        conv(second, third, 2),
        Residual(third),
        conv(third, third, 2),
        nn.Flatten(),
        nn.Linear(third * size[0] * size[1] // 256, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        zeroed_linear(hidden, outputs),
    )


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al. 2024), also for convolutions."""

    def __init__(
        self, weights: Iterable[Tensor], lr: float, decay: float, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__(weights, {"lr": lr, "decay": decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
            if "momentum" not in self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        # Layers of one shape go together, since on a GPU the number of operations is the cost.
        for shape, weights in by_shape.items():
            gradients = [weight.grad for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 0.07)
            steps = torch.stack(torch._foreach_lerp(gradients, momenta, 0.93)).flatten(2)
            steps = (steps / (steps.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self._dtype)
            for _ in range(4):
                gram = steps @ steps.mT
                mixing = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
                steps = steps.baddbmm(mixing, steps, beta=3.4445)
            torch._foreach_mul_(weights, 1 - group["lr"] * group["decay"])
            torch._foreach_sub_(
                weights, steps.float().reshape(-1, *shape).unbind(), alpha=group["lr"]
            )


def backward_pass(
    net: nn.Module, batch_loss: Callable[[], Tensor], *, is_recorded: bool
) -> Callable[[], Tensor]:
    """A function that puts a new batch's gradients in the network, and gives its loss."""

    def run() -> Tensor:
        net.train().zero_grad()
        loss = batch_loss()
        loss.backward()
        return loss.detach()

    if not is_recorded:
        return run
    # CUDA records only what has run before, on another stream. Those runs must leave no trace.
    before, stream = copy.deepcopy(net.state_dict()), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.random.fork_rng([DEVICE]), torch.cuda.stream(stream):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    net.load_state_dict(before)
    net.zero_grad()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = run()

    def replay() -> Tensor:
        graph.replay()
        return loss.clone()

    return replay


def fit(
    net: nn.Module,
    batch_loss: Callable[[], Tensor],
    checkpoint: Path,
    steps: int,
    *,
    seconds: float | None = None,
    resume: bool = False,
    rate: float = 0.012,
    decay: float = 0.03,
    report: Callable[[], str] = str,
    report_every: int = REPORT_EVERY_STEPS,
    is_static: bool = False,
    step_dtype: torch.dtype = torch.float32,
) -> None:
    """Trains until the steps or the seconds are used up; the rate falls to zero by then.

    The checkpoint holds the full state, so `resume` goes on exactly where a run was stopped,
    if the batches are drawn with PyTorch's generator. `is_static` says that `batch_loss` always
    does the same operations, all on `DEVICE`; a GPU then replays them, which is faster.
    `step_dtype` is the precision in which Muon orthogonalises its steps.
    """
    trained = [p for p in net.parameters() if p.requires_grad]
    inner = [p for p in trained if p.ndim > 1 and p[0].numel() >= len(p)]
    inner = [p for p in inner if not getattr(p, "starts_at_zero", False)]
    rest = [p for p in trained if all(p is not q for q in inner)]
    optimisers = (
        Muon(inner, rate, decay, step_dtype),
        torch.optim.Adam(rest, rate / 4, (0.9, 0.99)),
    )
    generator = torch.cuda if DEVICE.type == "cuda" else torch
    step, spent_s = 0, 0.0
    if resume:
        state = torch.load(checkpoint, map_location="cpu")
        net.load_state_dict(state["net"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        step, spent_s = state["step"], state["spent_s"]
        if state["device"] == DEVICE.type:
            generator.set_rng_state(state["random"])
    backward = backward_pass(net, batch_loss, is_recorded=is_static and DEVICE.type == "cuda")
    started_s, losses = time.monotonic() - spent_s, []

    def share_done() -> float:
        return max(step / (steps or 1), (time.monotonic() - started_s) / (seconds or math.inf))

    is_done = step >= steps
    while not is_done:
        factor = max(min((step + 1) / 60, 1, 1.3 * (1 - share_done())), 0)
        losses.append(backward())
        for optimiser, full_rate in zip(optimisers, (rate, rate / 4), strict=True):
            optimiser.param_groups[0]["lr"] = factor * full_rate
            optimiser.step()
        step += 1
        is_done = share_done() >= 1
        if step % report_every == 0 or is_done:
            with torch.no_grad():
                net.eval()
                print(f"{step} loss {torch.stack(losses).mean():.4f} {report()}", flush=True)
            losses.clear()
            state = {
                "net": net.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimisers],
                "step": step,
                "spent_s": time.monotonic() - started_s,
                "seed": torch.initial_seed(),
                "device": DEVICE.type,
                "random": generator.get_rng_state(),
            }
            with atomic_output(checkpoint) as scratch:
                torch.save(state, scratch)


def export(
    net: nn.Module, target: Path, *examples: Tensor, free_axes: tuple[int, ...] = ()
) -> None:
    names = [f"input{index}" for index in range(len(examples))]
    axes = {names[0]: {axis: f"axis{axis}" for axis in free_axes}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            net.eval(), examples, target, input_names=names, dynamic_axes=axes, dynamo=False
        )


def stack(samples: Iterable[tuple[object, ...]]) -> list[Tensor]:
    """One float32 tensor for each field of the samples."""
    return [torch.from_numpy(np.array(field, np.float32)) for field in zip(*samples, strict=True)]
