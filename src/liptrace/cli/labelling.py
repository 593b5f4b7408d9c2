"""The commands about a shape model of the user's own: train and suggest."""

from typing import Annotated, Literal

from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Printout, run_each
from liptrace.core.calls import Progress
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
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Pick the frames most worth labelling, and write them with the current fit to correct."""
    from rich.console import Console
    from rich.progress import track

    from liptrace.formats.folders import media_files
    from liptrace.labelling.suggest import Suggester
    from liptrace.pipeline.choose_model import ModelChoice
    from liptrace.sync.matching import NO_FACE

    choice, paths = ModelChoice.of(model, options.parse_box(box)), media_files(media)
    suggester = Suggester(paths, output, choice, label_kind=label_kind, force=force)
    console = Console(stderr=True)
    for path in track(paths, "", console=console, transient=True, disable=not console.is_terminal):
        suggester.scan(path)
    suggester.choose(number)

    def job(path: str, _: Progress | None) -> Printout:
        chosen = suggester.write(path)
        status, reason = ("undetermined", NO_FACE) if chosen is None else ("measured", None)
        frames = [one._asdict() for one in chosen or ()]
        data = {"path": path, "status": status, "reason": reason, "output": output}
        words = [f"wrote {count(len(frames), 'picture')} with labels in {output}"] * bool(frames)
        return Printout(data | {"frames": frames}, [reason] if reason else words)

    run_each(paths, job, as_json, suggester.finish)


COMMANDS = (train, suggest)
