"""Gives an MP4 or MOV copy what FFmpeg's muxer leaves out of the source's index."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from liptrace.media.boxes import (
    Box,
    handler_of,
    read_movie,
    replace_movie,
    sample_entry,
    tracks_of,
)
from liptrace.media.edit_lists import Edit, write_edits

# The muxer picks its own name for these, and refuses Dolby Vision's.
H264_AND_HEVC_ENTRIES = ("avc1", "avc3", "dva1", "dvav", "hvc1", "hev1", "dvh1", "dvhe")
DATA_REFERENCE_BYTES = 8
# Sound may have been encoded again, so only what describes its channels stays true.
SPATIAL_SOUND_BOXES = ("SA3D", "SAND")
# The muxer writes the tags and chapters itself, in a form of its own.
REWRITTEN_USER_DATA = ("meta", "chpl", "free", "skip", "©swr", "©too", "©enc")


def restore_boxes(
    source: Box, path: Path, track_ids: Sequence[int | None], edits: Mapping[int, Sequence[Edit]]
) -> None:
    """Add edit lists, and boxes such as Dolby Vision's, 360° video's and a camera's own.

    `track_ids` are the source's for the copy's picture and sound tracks, in order, and key `edits`.
    """
    movie, old_tracks = read_movie(path), tracks_of(source)
    tracks = [t for t in tracks_of(movie).values() if handler_of(t) in (b"vide", b"soun")]
    for track, track_id in zip(tracks, track_ids, strict=False):
        if track_id is None or not (old := old_tracks.get(track_id)):
            continue
        entry, old_entry = sample_entry(track), sample_entry(old)
        if handler_of(track) == b"soun":
            _add(entry, [box for box in old_entry.children if box.kind in SPATIAL_SOUND_BOXES])
        elif old_entry.kind == entry.kind or old_entry.kind in H264_AND_HEVC_ENTRIES:
            # The packets are the same, so all that the source says of them is true of the copy.
            entry.kind, entry.children = old_entry.kind, old_entry.children
            entry.data = entry.data[:DATA_REFERENCE_BYTES] + old_entry.data[DATA_REFERENCE_BYTES:]
        _add(track, [box for box in old.children if box.kind == "uuid"])
        if track_id in edits:
            write_edits(movie, track, edits[track_id])
    if user_data := source.find("udta"):
        _add(movie, [Box("udta")])
        _add(movie["udta"], [b for b in user_data.children if b.kind not in REWRITTEN_USER_DATA])
    _add(movie, [box for box in source.children if box.kind == "uuid"])
    replace_movie(path, movie)


def _add(parent: Box, boxes: Sequence[Box]) -> None:
    """Append the boxes of kinds that the parent lacks."""
    present = {_identity(box) for box in parent.children}
    parent.children += [box for box in boxes if _identity(box) not in present]


def _identity(box: Box) -> str | bytes:
    return box.data[:16] if box.kind == "uuid" else box.kind
