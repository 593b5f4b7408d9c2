"""Results as lines for people."""

from typing import TYPE_CHECKING

from liptrace.core.text import count, listed

if TYPE_CHECKING:
    from liptrace.jobs.repair import Repair
    from liptrace.sync.speakers import Speakers

MOST_LISTED = 6


def speaker_headline(speakers: "Speakers") -> str:
    faces, totals = count(len(speakers.faces), "face track"), speakers.speech_by_person_s
    if speakers.reason:
        return f"{faces}; who speaks cannot be told" if speakers.faces else "no face"
    if len(totals) < len(speakers.faces):
        faces += f" of {len(totals)} {'person' if len(totals) == 1 else 'people'}"
    talking = [f"person {one} speaks for {own_s:.1f} s" for one, own_s in totals.items() if own_s]
    return f"{faces}; {listed(talking, MOST_LISTED) or 'nobody on screen speaks'}"


def speaker_lines(speakers: "Speakers") -> list[str]:
    lines = [f"undetermined: {speakers.reason}" if speakers.reason else speaker_headline(speakers)]
    for face in speakers.faces:
        spans = listed([f"{start:.1f}-{end:.1f}" for start, end in face.speaking], MOST_LISTED)
        shown = f"at {face.box}, {face.track.times[0]:.1f}-{face.track.times[-1]:.1f} s"
        speech = f"score {face.score:.2f}" + (spans and f", speaks {spans}")
        lines.append(f"face {face.id} (person {face.person}) {shown}: {speech}")
    if not speakers.reason and speakers.unverified_s >= 1:
        lines.append(f"who speaks cannot be told for {speakers.unverified_s:.0f} s of the speech")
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
