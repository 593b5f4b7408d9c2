"""Spoils batches of crops as cameras, light, codecs, hands and masks do.

Crops are (n, channels, height, width), from 0 to 255: Y alone, or Y, Cb and Cr.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.fitting import DEVICE
from training.material import Material, Size
from training.scheme import BACKGROUND_PX

Values = Tensor | float


def uniform(count: int, low: Values = 0.0, high: Values = 1.0) -> Tensor:
    return torch.rand(count, device=DEVICE) * (high - low) + low


def normal(count: int, deviation: Values = 1.0) -> Tensor:
    return torch.randn(count, device=DEVICE) * deviation


def happens(count: int, probability: Values) -> Tensor:
    return uniform(count) < probability


def each(values: Tensor) -> Tensor:
    """One value for each crop, shaped to multiply the crops."""
    return values[:, None, None, None]


def placing(scale: Tensor, degrees: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(n, 3, 3) matrices that scale, turn and then shift."""
    a, b = scale * degrees.deg2rad().cos(), scale * degrees.deg2rad().sin()
    return torch.stack([a, -b, x, b, a, y, 0 * a, 0 * a, 0 * a + 1], 1).view(-1, 3, 3)


def jitter(count: int, shift: Values, degrees: Values, zoom: Values) -> Tensor:
    """Random placings, with these standard deviations."""
    scale = normal(count, zoom).exp()
    return placing(scale, normal(count, degrees), normal(count, shift), normal(count, shift))


def bend(count: int) -> Tensor:
    """Slight shears, half of them mirrored."""
    matrices = torch.eye(3, device=DEVICE).repeat(count, 1, 1)
    matrices[:, :2, :2] += normal(4 * count, 0.03).view(-1, 2, 2)
    matrices[:, :, 0] *= 1 - 2 * happens(count, 0.5)[:, None]
    return matrices


def crop_to_units(size: Size, span: float) -> Tensor:
    """From a crop's pixels to units about its centre, of which it is `span` wide."""
    step = span / size[0]
    x, y = (-step * (side - 1) / 2 for side in size)
    return torch.tensor([[step, 0, x], [0, step, y], [0, 0, 1]], device=DEVICE)


def random_places(material: Material, count: int, size: Size) -> tuple[Tensor, Tensor]:
    """Backgrounds, and a placing in each of something one unit wide."""
    scenes = torch.randint(len(material.backgrounds), (count,), device=DEVICE)
    degrees = normal(count, torch.where(happens(count, 0.5), 8.0, 120.0))
    x, y = (uniform(count, 0.1, 0.9) * BACKGROUND_PX for _ in "xy")
    width_px = uniform(count, math.log(size[0] / 2), math.log(1.3 * BACKGROUND_PX)).exp()
    return scenes, placing(width_px, degrees, x, y) @ bend(count)


def patches(material: Material, count: int, size: Size, *, grey: bool) -> Tensor:
    scenes, places = random_places(material, count, size)
    return material.scenery(scenes, places @ crop_to_units(size, 1), size, grey=grey)


def over(crops: Tensor, behind: Tensor, probability: float) -> Tensor:
    """Some crops get something else behind them, where their last channel says so."""
    shown = crops[:, -1:].maximum(each(happens(len(crops), 1 - probability).float()))
    return behind.lerp(crops[:, :-1], shown)


def _axes(crops: Tensor, centres: Tensor, degrees: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's place along and across a direction."""
    y, x = (torch.arange(side, device=DEVICE) for side in crops.shape[2:])
    x, y = x - each(centres[:, 0]), y[:, None] - each(centres[:, 1])
    cos, sin = each(degrees.deg2rad().cos()), each(degrees.deg2rad().sin())
    return x * cos + y * sin, y * cos - x * sin


def blob(crops: Tensor, centres: Tensor, radii: Tensor, degrees: Tensor, boxy: float = 0) -> Tensor:
    """(n, 1, height, width) masks of ellipses with soft edges. A share are nearly rectangles."""
    count = len(crops)
    along, across = _axes(crops, centres, degrees)
    power = each(torch.where(happens(count, boxy), uniform(count, 2.5, 7), 2.0))
    reach = (along / each(radii[:, 0])).abs() ** power + (across / each(radii[:, 1])).abs() ** power
    sharpness = each(radii.mean(1) / uniform(count, 0.8, 3.5))
    return ((1 - reach ** (1 / power)) * sharpness + 0.5).clamp(0, 1)


def cover(crops: Tensor, texture: Tensor, masks: Tensor, unit_px: float) -> Tensor:
    """Paints things, cloth or fingers over the masks. `unit_px` is the eye distance."""
    count, channels = crops.shape[:2]
    skin = (crops * masks).sum((2, 3), keepdim=True) / (masks.sum((2, 3), keepdim=True) + 1e-3)
    level = skin + normal(count * channels, 3).view(-1, channels, 1, 1)
    other = 128 + normal(count * channels, 14).view(-1, channels, 1, 1)
    other[:, 0, 0, 0] = uniform(count, 0, 255)
    level = torch.where(each(happens(count, 0.45)), level, other)
    texture = texture - texture.mean((2, 3), keepdim=True)
    paint = level + texture * each(uniform(count, -0.3, 1).relu() ** 2)
    _, across = _axes(crops, normal(2 * count, 50).view(-1, 2), normal(count, 35))
    folds = (across * each(math.pi / unit_px / uniform(count, 0.13, 0.35))).sin().abs().sqrt()
    paint[:, :1] *= 1 - (1 - folds) * each(uniform(count, -0.5, 0.6).relu())
    return crops.lerp(paint, masks)


def obstacles(crops: Tensor, centres: Tensor, radius_px: Tensor) -> Tensor:
    count = len(crops)
    radii = torch.stack([uniform(count, 1, 1.8), uniform(count, 0.55, 1.1)], 1) * radius_px[:, None]
    return blob(crops, centres, radii, normal(count, 40), 0.3)


def face_masks(crops: Tensor, points: Tensor) -> Tensor:
    """Where a mask would lie on faces with these (n, 68, 2) points: from the nose to the chin."""
    count = len(crops)
    held = torch.cat([points[:, 3:14], points[:, 29:31]], 1)
    low, high = held.amin(1), held.amax(1)
    radii = (high - low) / 2 * uniform(2 * count, 0.95, 1.15).view(-1, 2)
    right, down = (points[:, 8] - points[:, 27]).unbind(1)
    return blob(crops, (low + high) / 2, radii, -right.atan2(down).rad2deg(), 0.8)


def _blurred(crops: Tensor, along_px: Tensor, across_px: Tensor) -> Tensor:
    count = len(crops)
    kernels = crops.new_zeros(count, 1, 9, 9)
    along, across = _axes(kernels, crops.new_full((count, 2), 4), uniform(count, 0, 180))
    kernels = (-((along / each(along_px)) ** 2 + (across / each(across_px)) ** 2) / 2).exp()
    padded = functional.pad(crops, (4, 4, 4, 4), "replicate").transpose(0, 1).contiguous()
    kernels = kernels / kernels.sum((2, 3), keepdim=True)
    return functional.conv2d(padded, kernels, groups=count).transpose(0, 1)


def _compressed(crops: Tensor, step: Tensor) -> Tensor:
    """Rounds the cosine transform of 8x8 blocks, as a codec does."""
    order = torch.arange(8.0, device=DEVICE)
    basis = (math.pi / 8 * order[:, None] * (order + 0.5)).cos() / 2
    basis[0] /= math.sqrt(2)
    basis = torch.kron(basis, basis)
    steps = step[:, None, None] * (1 + (order + order[:, None]).flatten() / 3)
    count, _, height, width = crops.shape
    blocks = crops.reshape(count, height // 8, 8, width // 8, 8).transpose(2, 3)
    coded = (blocks.reshape(count, -1, 64) @ basis.T / steps).round() * steps @ basis
    return coded.view(blocks.shape).transpose(2, 3).reshape(crops.shape)


def _field(crops: Tensor, cells: int, deviation: Tensor) -> Tensor:
    coarse = torch.randn(*crops.shape[:2], cells, cells, device=DEVICE) * each(deviation)
    return functional.interpolate(coarse, crops.shape[2:], mode="bilinear", align_corners=True)


def spoil(grey: Tensor, strength: float = 1.0) -> Tensor:
    """Light, focus, resolution, noise and compression, on Y."""
    count = len(grey)

    def sometimes(probability: float, low: float, high: float) -> Tensor:
        return happens(count, probability * strength) * uniform(count, low, high)

    grey = (grey.clamp(1, 255) / 255) ** each(normal(count, 0.3).exp())
    grey = grey * _field(grey, 3, sometimes(0.5, 0.1, 0.4)).exp() * each(uniform(count, 90, 290))
    blur_px = 0.2 + sometimes(0.3, 0.2, 1.5)
    # The training photos are softer than a good camera's.
    soft = functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)
    grey = grey + (grey - soft) * each(sometimes(0.3, 0.3, 1.5))
    grey = grey + torch.randn_like(grey) * each(sometimes(0.3, 0, 6) * blur_px)
    grey = _blurred(grey, blur_px + sometimes(0.1, 0.5, 2), blur_px)
    grey = grey + torch.randn_like(grey) * each(sometimes(0.4, 0, 4))
    return _compressed(grey, 0.3 + sometimes(0.2, 3, 14)).clamp(0, 255)


def spoil_colours(colours: Tensor, strength: float = 1.0, hue_deg: float = 12) -> Tensor:
    """Grey film, odd light, weak colour and a codec's smear. Cb and Cr come out at half size."""
    count = len(colours)
    colours = (functional.avg_pool2d(colours, 2) - 128) * each(happens(count, 0.86))
    degrees = hue_deg * torch.where(happens(count, 0.95), 1.0, 7.0)
    turn = 0.85 * jitter(count, 0, degrees, 0.35)[:, :2, :2]
    colours = (turn[..., None, None] * colours[:, None]).sum(2)
    colours = colours + _field(colours, 4, 2.5 * happens(count, 0.3 * strength))
    noise = happens(count, 0.3 * strength) * uniform(count, 0, 2)
    blur_px = 0.2 + happens(count, 0.4 * strength) * uniform(count, 0.2, 1.8)
    return _blurred(
        colours + torch.randn_like(colours) * each(noise), blur_px, blur_px
    ).contiguous()
