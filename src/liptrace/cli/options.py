"""Options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from liptrace.core.errors import UsageError


class Command(TyperCommand):
    """Refuses an option that takes one value and is given several, of which the last would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in dict.fromkeys(given):
            if given.count(option) > 1 and not (option.multiple or option.is_flag):
                raise UsageError(f"{self.name} takes {option.opts[-1]} only once")
        return super().parse_args(ctx, args)


# Paths stay strings, so that each result names its input exactly as it was typed.
Video = Annotated[str, Argument(metavar="VIDEO", show_default=False)]
Videos = Annotated[list[str], Argument(metavar="VIDEO...", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line, one line per input.")]
Audio = Annotated[
    str | None,
    Option("--audio", metavar="FILE", help="A separately recorded track, to be aligned."),
]
AudioTrack = Annotated[
    int | None,
    Option("--audio-track", metavar="N", min=0, help="The audio track to use, counted from 0."),
]
MaxOffset = Annotated[
    float, Option("--max-offset", metavar="SECONDS", help="How far to search, either way.")
]
Face = Annotated[
    int | None, Option("--face", metavar="ID", min=0, help="Use this face, not the speaking one.")
]
Smoothing = Annotated[
    bool, Option("--smoothing/--no-smoothing", help="Take the jitter out of the landmarks.")
]
Folder = Annotated[str, Option("-o", "--output", metavar="DIR", help="The folder to write in.")]
OutputFormat = Annotated[
    str | None,
    Option("--format", metavar="SUFFIX", help="The files' suffix, when the output is a folder."),
]
Media = Annotated[list[str], Argument(metavar="MEDIA...", show_default=False)]
Model = Annotated[
    str | None, Option("--model", metavar="FILE", help="A shape model from 'liptrace train'.")
]
Box = Annotated[
    str | None,
    Option(
        "--box",
        metavar="X0,Y0,X1,Y1",
        help="Start in this box, not from the detector. Without --model it holds the lips alone.",
    ),
]
Force = Annotated[
    bool, Option("--force", help="Replace files that liptrace cannot tell are its own.")
]
Sheet = Annotated[
    str | None,
    Option("--sheet", metavar="HTML", help="Also write a contact sheet of fits, worst first."),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="Local processes: one a core, unless given.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]
Timeout = Annotated[
    float,
    Option("--timeout", metavar="SECONDS", help="Give up a file after so long with no progress."),
]


def parse_box(text: str | None) -> tuple[float, float, float, float] | None:
    if text is None:
        return None
    try:
        x0, y0, x1, y1 = map(float, text.replace(",", " ").split())
    except ValueError as error:
        raise UsageError(f"--box needs four numbers, X0,Y0,X1,Y1, not {text!r}") from error
    return x0, y0, x1, y1
