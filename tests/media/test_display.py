from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.overlay import write_overlay
from liptrace.media.photo import EXIF_ORIENTATION, photo_frame, read_photo
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from testkit.recordings import write_clip
from tests.media.signals import SIZE, decode


def square_on_grey(clip, width, height):
    frames = np.full((len(clip.times), height, width, 3), 60, np.uint8)
    frames[:, height // 2 - 24 : height // 2, width // 2 : width // 2 + 24] = 255
    return replace(clip, frames=frames)


def bright_box(grey):
    rows, columns = np.nonzero(grey > 160)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize(
    ("size", "pixel_aspect", "side_px", "has_bars"),
    [
        ((64, 96), None, 16, True),
        ((192, 64), None, 12, True),
        ((192, 64), Fraction(2), 12, True),  # Only the pixel aspect changes.
        ((96, 64), Fraction(3, 2), 24, False),  # Only the stored size does.
    ],
)
def test_a_square_stays_square_when_the_shape_changes(
    size, pixel_aspect, side_px, has_bars, clip, tmp_path
):
    part, path = clip.between(0, 0.4), tmp_path / "joined.ts"
    first = write_clip(tmp_path / "a.ts", square_on_grey(part, *SIZE), start_s=10)
    second = square_on_grey(part, *size)
    second = write_clip(tmp_path / "b.ts", second, start_s=10.4, pixel_aspect=pixel_aspect)
    path.write_bytes(first.read_bytes() + second.read_bytes())
    info, frames = probe(path), decode(path).frames
    write_overlay(info, tmp_path / "overlay.mp4", lambda *_: None)
    still, overlaid = read_rgb(info, 0.7).mean(2), decode(tmp_path / "overlay.mp4").frames[-1]
    assert bright_box(frames[9].resized(SIZE)) == (48, 8, 72, 32)
    for grey in (frames[10].resized(SIZE), still, overlaid.resized(SIZE)):
        assert bright_box(grey) == (48, 32 - side_px, 48 + side_px, 32)
    assert (still[0, 0] == 0) == has_bars


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photos_exif_orientation_leads_to_its_stored_pixels(orientation, suffix, tmp_path):
    stored, exif = np.arange(12, dtype=np.uint8).reshape(3, 4), Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    Image.fromarray(stored).save(path := tmp_path / f"a{suffix}", exif=exif)
    video, displayed = probe(path).video, read_photo(path, "L")
    assert (video.stored_size, video.size) == ((4, 3), displayed.shape[::-1])
    for (y, x), value in np.ndenumerate(displayed):
        column, row, _ = (video.to_stored() @ (x, y, 1)).astype(int)
        assert stored[row, column] == value


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {}),
        ("RGB", {"subsampling": "4:2:2", "progressive": True}),
        ("RGB", {"subsampling": "4:4:4", "keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
def test_a_jpegs_own_planes_show_what_pillow_shows(mode, options, orientation, tmp_path):
    colours = np.random.default_rng(0).integers(40, 215, (3, 4, 3), np.uint8)
    image, exif = Image.fromarray(colours).resize((97, 65)).convert(mode), Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    image.save(path := tmp_path / "a.jpg", exif=exif, quality=95, **options)
    ours, theirs = photo_frame(probe(path)), Frame.from_rgb(read_photo(path, "RGB"))
    assert ours.size == theirs.size
    assert np.abs(ours.resized(ours.size) - theirs.resized(ours.size)).max() <= 2
    if mode != "L":
        view = np.eye(3), (64, 64)
        assert np.abs(ours.colours(*view) - theirs.colours(*view)).max() <= 4


@pytest.mark.parametrize("is_progressive", [False, True])
def test_a_truncated_jpeg_is_refused(is_progressive, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / "a.jpg", progressive=is_progressive)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="damaged"):
        photo_frame(probe(path))
