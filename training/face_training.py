"""What the four face networks' trainers share: arguments, batches and the run itself."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from training.fitting import DEVICE, fit
from training.release import load_weights

# Samples are made for several steps at once, since a GPU spends its time on starting each job.
STEPS_PER_DRAW = 8 if DEVICE.type == "cuda" else 1


def parse_arguments(description: str | None, steps: int, batch: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seconds", type=float, help="end the schedule by then, if steps remain")
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--rate", type=float, default=0.012)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="a checkpoint whose weights to start from")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in WORK")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    return arguments


def train(
    name: str,
    net: nn.Module,
    draw: Callable[[int], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    arguments: argparse.Namespace,
) -> None:
    """`draw` makes so many samples, and `loss` takes a batch of them. Writes WORK/NAME.pt."""
    if arguments.start:
        weights, own = load_weights(arguments.start), net.state_dict()
        # The people's centres belong to one set of data, and a shipped checkpoint has none.
        if "centres" in own and len(weights.get("centres", ())) != len(own["centres"]):
            weights["centres"] = own["centres"]
        net.load_state_dict(weights)
    net.to(DEVICE, memory_format=torch.channels_last)

    def batches() -> Iterator[tuple[Tensor, ...]]:
        while True:
            with torch.no_grad():
                samples = draw(arguments.batch * STEPS_PER_DRAW)
            yield from zip(*(field.split(arguments.batch) for field in samples), strict=True)

    source = batches()
    fit(
        net,
        lambda: loss(*next(source)),
        arguments.work / f"{name}.pt",
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        rate=arguments.rate,
        report_every=1000,
    )
