"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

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
