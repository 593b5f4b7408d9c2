"""Changes an MP4's index as editors and cameras write it, without liptrace's own box code."""

import struct


def box(kind, data=b""):
    return struct.pack(">I4s", len(data) + 8, kind.encode("latin-1")) + data


def change_box(path, route, change, track=0):
    """Replaces the last box of `route` by `change(box)`. The index must end the file."""
    content = bytearray(path.read_bytes())
    starts = [content.rindex(b"moov") - 4]
    for kind in route.split("/"):
        start = starts[-1]
        for _ in range(track + 1 if kind == "trak" else 1):
            start = content.index(kind.encode(), start + 8) - 4
        starts.append(start)
    *parents, start = starts
    size = int.from_bytes(content[start : start + 4])
    content[start : start + size] = new = change(bytes(content[start : start + size]))
    for parent in parents:
        length = int.from_bytes(content[parent : parent + 4]) + len(new) - size
        content[parent : parent + 4] = length.to_bytes(4)
    path.write_bytes(content)
    return path


def add_box(path, route, child, track=0):
    return change_box(path, route, lambda old: box(old[4:8].decode(), old[8:] + child), track)


def show_only(path, spans_s, tracks=(0, 1)):
    """Gives each track an edit list of (start_s, end_s) spans. A lone number is a pause."""
    content = path.read_bytes()
    position = content.rindex(b"moov")
    movie_hz = struct.unpack_from(">I", content, content.index(b"mvhd", position) + 16)[0]
    for track in tracks:
        position = content.index(b"mdhd", position + 4)
        media_hz = struct.unpack_from(">I", content, position + 16)[0]

        def edit_list(old, media_hz=media_hz):
            delay = struct.unpack(">i", old[-8:-4])[0]
            rows = [
                (span[1] - span[0], delay + round(span[0] * media_hz))
                if isinstance(span, tuple)
                else (span, -1)
                for span in spans_s
            ]
            table = (struct.pack(">Iii", round(s * movie_hz), at, 1 << 16) for s, at in rows)
            return box("elst", struct.pack(">4xI", len(rows)) + b"".join(table))

        change_box(path, "trak/edts/elst", edit_list, track)
    return path
