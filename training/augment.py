"""Spoils crops as cameras, light, codecs and hands do."""

import cv2
import numpy as np
from numpy.random import Generator

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import crop_matrix, similarity, transform
from training.labels import Face
from training.scheme import MIRROR_68

Size = tuple[int, int]


def turn(rng: Generator, degrees: float, zoom: float) -> complex:
    """A random turn and scale, with these standard deviations."""
    return complex(np.exp(rng.normal(0, zoom) + 1j * np.radians(rng.normal(0, degrees))))


def nudge(rng: Generator, deviation: float) -> complex:
    return complex(*rng.normal(0, deviation, 2))


def view(rng: Generator, face: Face, to_picture: Floats, size: Size) -> tuple[Floats, Floats]:
    """A slightly sheared, perhaps mirrored version of a crop's matrix, and the points within it."""
    mirrored = rng.random() < 0.5
    bend = np.eye(3)
    bend[:2, :2] += rng.normal(0, 0.03, (2, 2))
    bend[:2, 0] *= -1 if mirrored else 1
    middle = (np.array(size) - 1) / 2
    bend[:2, 2] = middle - bend[:2, :2] @ middle
    matrix = to_picture @ bend
    points = transform(np.linalg.inv(matrix), face.points)
    return matrix, points[MIRROR_68] if mirrored else points


def random_patch(rng: Generator, frame: Frame, size: Size) -> Floats:
    centre = complex(*(rng.uniform(0.15, 0.85, 2) * frame.size))
    across = min(frame.size) * np.exp(rng.uniform(-2.2, 0)) * turn(rng, rng.choice([8, 120]), 0)
    return frame.crop(crop_matrix(centre, across, size), size)


def ellipse_mask(size: Size, centre: complex, radii: Floats, degrees: float, soft: float) -> Floats:
    mask = np.zeros(size[::-1], np.float32)
    cv2.ellipse(mask, ((centre.real, centre.imag), tuple(2 * radii), degrees), 1.0, -1)
    return cv2.GaussianBlur(mask, (0, 0), soft)


def cover(rng: Generator, crop: Floats, texture: Floats, centre: complex, radius: float) -> Floats:
    """Paints something over the crop, in place, and returns its mask."""
    size = crop.shape[::-1]
    radii = radius * rng.uniform((1, 0.55), (1.8, 1.1))
    mask = ellipse_mask(size, centre, radii, rng.normal(0, 40), rng.uniform(0.3, 1.2))
    if rng.random() < 0.3:
        mask[:] = 0
        box = cv2.boxPoints(((centre.real, centre.imag), tuple(1.8 * radii), rng.normal(0, 20)))
        cv2.fillConvexPoly(mask, box.astype(np.int32), 1.0)
    level = crop.mean() if rng.random() < 0.5 else rng.uniform(0, 255)
    contrast = rng.uniform(-0.25, 1)
    crop += mask * ((texture - texture.mean()) * max(contrast, 0) + level - crop)
    return mask


def spoil(rng: Generator, crop: Floats, strength: float = 1.0) -> Floats:
    """Light, focus, resolution, noise and compression."""
    height, width = crop.shape
    chance = rng.random(6) / strength
    crop = cv2.pow(np.clip(crop, 1, 255) / 255, float(np.exp(rng.normal(0, 0.3))))
    if chance[0] < 0.5:
        light = np.exp(rng.normal(0, 0.22, rng.integers(2, 5, 2))).astype(np.float32)
        crop *= cv2.resize(light, (width, height), interpolation=cv2.INTER_CUBIC)
    crop *= 255 * rng.uniform(0.35, 1.15)
    if chance[1] < 0.1:
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(0, 7, 2).tolist()
        cv2.line(streak, (x, y), (6 - x, 6 - y), 1.0)
        crop = cv2.filter2D(crop, -1, streak / streak.sum())
    elif chance[2] < 0.3:  # the training photos are softer than a good camera's
        crop += (crop - cv2.GaussianBlur(crop, (0, 0), 1.0)) * rng.uniform(0.3, 1.5)
    if chance[3] < 0.25:
        shrink = rng.uniform(0.35, 0.9)
        small = (round(width * shrink), round(height * shrink))
        crop = cv2.resize(crop, small, interpolation=cv2.INTER_AREA)
    if chance[4] < 0.5:
        crop += rng.standard_normal(crop.shape, np.float32) * rng.uniform(0, 5)
    pixels = np.clip(crop, 0, 255).astype(np.uint8)
    if chance[5] < 0.2:
        _, coded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, rng.integers(25, 80)))
        pixels = cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE)
    return cv2.resize(pixels, (width, height)).astype(np.float32)


def spoil_colours(rng: Generator, colours: Floats, strength: float = 1.0) -> Floats:
    """Grey film, odd light, weak colour and a codec's smear, on (2, rows, columns) of Cb and Cr."""
    chance = rng.random(4)
    if chance[0] < 0.14:
        colours = 0 * colours
    hue = turn(rng, 12 if chance[0] < 0.95 else 90, 0.35) * 0.85
    pixels = cv2.transform(cv2.merge(list(colours)), similarity(hue, 0j)[:2, :2])
    height, width, _ = pixels.shape
    if chance[1] < 0.3 * strength:
        cast = rng.normal(0, 2.5, (*rng.integers(2, 6, 2), 2)).astype(np.float32)
        pixels += cv2.resize(cast, (width, height))
    if chance[2] < 0.3 * strength:
        pixels += rng.standard_normal(pixels.shape, np.float32) * rng.uniform(0, 2)
    if chance[3] < 0.4 * strength:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 2))
    return pixels.transpose(2, 0, 1)


def inside_mask(frame: Frame, to_picture: Floats, size: Size) -> Floats:
    """1 where the crop lies in the picture, fading to 0 at its border."""
    grid = np.stack(np.meshgrid(*map(np.arange, size)), axis=2).astype(np.float32)
    x, y = cv2.split(cv2.transform(grid, to_picture[:2]))
    margin = np.minimum(np.minimum(x, frame.size[0] - x), np.minimum(y, frame.size[1] - y))
    return np.clip(margin / 10, 0, 1)
