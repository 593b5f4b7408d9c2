"""Results as lines for people."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from liptrace.jobs.repair import Repair
    from liptrace.sync.result import SyncResult
    from liptrace.sync.speakers import Speakers

MOST_LISTED_SPANS = 6


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def sync_lines(result: "SyncResult") -> list[str]:
    return [result.verdict(), *filter(None, [result.advice()]), *result.notes]


def speaker_headline(speakers: "Speakers") -> str:
    faces = count(len(speakers.faces), "face track")
    if speakers.reason:
        return f"{faces}; who speaks cannot be told" if speakers.faces else "no face"
    talking = [face.id for face in speakers.faces if face.speaking]
    if len(talking) == 1:
        return f"{faces}; face {talking[0]} speaks"
    return (
        f"{faces}; {len(talking)} of them speak" if talking else f"{faces}; nobody on screen speaks"
    )


def speaker_lines(speakers: "Speakers") -> list[str]:
    lines = [f"undetermined: {speakers.reason}" if speakers.reason else speaker_headline(speakers)]
    for face in speakers.faces:
        spans = [f"{start:.1f}-{end:.1f}" for start, end in face.speaking[:MOST_LISTED_SPANS]]
        more = len(face.speaking) - len(spans)
        speech = f", speaks {', '.join(spans)} s" * bool(spans) + f" and {more} more" * bool(more)
        shown = f"{face.track.times[0]:.1f}-{face.track.times[-1]:.1f} s"
        lines.append(f"face {face.id} at {face.box}, {shown}: score {face.score:.2f}{speech}")
    return [*lines, *speakers.notes]


def repair_lines(repair: "Repair") -> list[str]:
    lines = (
        [repair.before.verdict(), *repair.before.notes] if repair.before else ["offset as given"]
    )
    if not (repair.written and repair.after):
        return [*lines, "already in sync: nothing was written"]
    lines += [track.describe() for track in repair.written.tracks]
    lines += [f"left out: {stream}" for stream in repair.written.left_out]
    return [*lines, f"wrote {repair.output}; measured again, {repair.after.verdict()}"]
