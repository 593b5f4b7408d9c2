"""The commands about a shape model of the user's own: train and suggest."""

from collections.abc import Generator
from contextlib import closing
from typing import Annotated, Literal

from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Exit, Printout, run_each, run_together
from liptrace.core.calls import Progress
from liptrace.core.errors import FileError
from liptrace.core.text import count


def train(
    labels: Annotated[
        list[str],
        Argument(
            metavar="LABELS...",
            help="Files or folders: iBUG .pts, WebMorph .tem, dlib XML, CVAT XML, COCO keypoints.",
            show_default=False,
        ),
    ],
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The model's .npz.")],
    scheme: Annotated[
        str | None,
        Option(
            metavar="TOML",
            help="Describes the points, unless they are the 68 or the 189; or ibug-lips-20.",
        ),
    ] = None,
    images: Annotated[
        str | None, Option(metavar="DIR", help="Where the pictures are, if not near the labels.")
    ] = None,
    method: Annotated[
        Literal["regression", "energy"],
        Option(help="The paper's energy is slower, and less accurate."),
    ] = "regression",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train a shape model on a few labelled pictures, for use with --model."""
    from liptrace.labelling.train import train_shape_model

    def job(path: str, _: Progress | None) -> Printout:
        made = train_shape_model(
            labels, output, scheme=scheme, images=images, method=method, force=force
        )
        errors = ", ".join(f"{part} {error:.1f}%" for part, error in made["errors_percent"].items())
        lines = [
            f"trained on {count(made['faces'], 'face')} in the scheme '{made['scheme']}'",
            f"cross-validated error, of {made['unit']}: {errors}",
            *(
                "labels look wrong: {picture} ({part} is {error_percent:.0f}% off)".format(**one)
                for one in made["suspects"]
            ),
            *made["notes"],
            f"wrote {made['output']} and {made['report']}",
        ]
        return Printout({"path": path, "status": "measured", "reason": None} | made, lines)

    run_each(labels[:1], job, as_json)


def suggest(
    media: options.Media,
    output: options.Folder = "to-label",
    number: Annotated[int, Option("-n", metavar="N", min=1, help="How many frames.")] = 20,
    label_kind: Annotated[
        Literal["pts", "dlib", "coco", "cvat"], Option("--format", help="Of the labels.")
    ] = "pts",
    model: options.Model = None,
    box: options.Box = None,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Pick the frames most worth labelling, and write them with the current fit to correct."""
    from liptrace.batch.pool import Pool
    from liptrace.formats.folders import media_files
    from liptrace.labelling.suggest import suggest_frames
    from liptrace.pipeline.choose_model import ModelChoice
    from liptrace.sync.matching import NO_FACE

    choice, paths = ModelChoice.of(model, options.parse_box(box)), media_files(media)

    def work(on_progress: Progress | None) -> Generator[Printout, None, None]:
        results = suggest_frames(
            paths,
            output,
            choice,
            number,
            Pool(workers),
            label_kind=label_kind,
            force=force,
            on_progress=on_progress,
        )
        with closing(results):
            for path, chosen in zip(paths, results, strict=True):
                if isinstance(chosen, FileError):
                    data = {"path": path, "status": "error", "reason": str(chosen)}
                    yield Printout(data | {"offset_ms": None}, [], Exit.FAILED)
                    continue
                status, reason = ("undetermined", NO_FACE) if chosen is None else ("measured", None)
                frames = [one._asdict() for one in chosen or ()]
                found = {"status": status, "reason": reason, "output": output, "frames": frames}
                wrote = [f"wrote {count(len(frames), 'picture')} with labels in {output}"]
                yield Printout(
                    {"path": path, **found}, [reason] if reason else wrote * bool(frames)
                )

    run_together(paths, work, as_json)


COMMANDS = (train, suggest)
