"""Trains the net that places a face's 68 points and says whether it is an upright face at all.

Train the detector first: its false alarms on the backgrounds are this net's hard examples.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.crops import FACE_CROP_EYE_DISTANCES, FACE_CROP_PX
from liptrace.faces.detector import MIDDLE_EYE_DISTANCE_PX, STRIDE_PX
from liptrace.faces.mean_face import MEAN_FACE
from training import augment
from training.augment import each, happens, normal, uniform
from training.face_training import parse_arguments, train
from training.fitting import DEVICE, crop_reader
from training.material import Material, Size
from training.release import load_weights
from training.train_detector import DetectorNet

OUTPUT_SCALE_PX = 5.0
UNIT_PX = FACE_CROP_PX[0] / FACE_CROP_EYE_DISTANCES
POINT_WEIGHTS = [0.5] * 17 + [0.7] * 10 + [1.2] * 9 + [1.6] * 12 + [1.0] * 20
SHARES = {"fairface": 0.42, "clips": 0.12, "london": 0.04, "cfp": 0.04, "lfw": 0.06}
SHARES |= {"cfp-side": 0.13, "london-side": 0.03, "turned": 0.17}
# The shares of the samples that are a face misplaced, a face not upright, and a hard background.
MISPLACED, NOT_UPRIGHT, HARD = 0.05, 0.04, 0.17
SEARCH_RESTARTS = 0.04
PATCH_PX = (112, 112)


class FaceNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = crop_reader(FACE_CROP_PX, (16, 32, 64, 192), 137)
        mean_points = MEAN_FACE[:, :2] * UNIT_PX + (FACE_CROP_PX[0] - 1) / 2
        self.register_buffer("mean_points", torch.from_numpy(mean_points).float())

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 68, 2) crop pixels, and (n,) logits of being a face."""
        values = self.body(crops)
        points = values[:, :136].reshape(-1, 68, 2) * OUTPUT_SCALE_PX + self.mean_points
        return points, values[:, 136] * 2


class FalseFaces:
    """Places in the backgrounds that the detector proposes, and the net most takes for faces."""

    def __init__(self, material: Material, net: FaceNet, detector: DetectorNet, count: int) -> None:
        self._material, self._net, self._detector = material, net, detector
        self._scenes = augment.random_places(material, count, FACE_CROP_PX)[0]
        self._is_inverted = each(happens(count, 0.15))
        self._places = self._proposals()

    def draw(self) -> Tensor:
        count = len(self._scenes)
        restarts = happens(count, SEARCH_RESTARTS)
        scenes = augment.random_places(self._material, count, FACE_CROP_PX)[0]
        self._scenes = torch.where(restarts, scenes, self._scenes)
        # Each search keeps to its own background, so no one picture can take over.
        proposed = self._proposals()
        held = torch.where(restarts[:, None, None], proposed, self._places)
        near = held @ augment.jitter(count, 0.05, 8, 0.08)
        tried = torch.where(happens(count, 0.35)[:, None, None], near, proposed)
        both = torch.cat([self._crops(places, FACE_CROP_PX) for places in (held, tried)])
        before, after = self._net.eval()(both)[1].chunk(2)
        self._net.train()
        self._places = torch.where((after > before)[:, None, None], tried, held)
        return self._crops(self._places @ augment.jitter(count, 0.01, 2, 0.02), FACE_CROP_PX)

    def _proposals(self) -> Tensor:
        """The face crop around the detector's best guess in a random patch of each background."""
        patches = augment.random_places(self._material, len(self._scenes), PATCH_PX)[1]
        maps = self._detector(self._crops(patches, PATCH_PX))
        cells = maps[:, 0].flatten(1).argmax(1)
        _, x, y, log_size, angle = maps.flatten(2).take_along_dim(cells[:, None, None], 2)[..., 0].T
        x, y = (cells % maps.shape[3] + x) * STRIDE_PX, (cells // maps.shape[3] + y) * STRIDE_PX
        width_px = log_size.exp() * MIDDLE_EYE_DISTANCE_PX * FACE_CROP_EYE_DISTANCES
        found = augment.placing(width_px, angle.rad2deg(), x, y)
        return patches @ augment.crop_to_units(PATCH_PX, 1) @ found

    def _crops(self, places: Tensor, size: Size) -> Tensor:
        matrices = places @ augment.crop_to_units(size, 1)
        # Edges repeat, as in the product.
        crops = self._material.scenery(self._scenes, matrices, size, grey=True, padding="border")
        return torch.where(self._is_inverted, 255 - crops, crops)


def misplacings(count: int) -> tuple[Tensor, Tensor]:
    """Placings beside a face, on a small part of it, or not upright; and which are none of them."""
    kind = uniform(count)
    is_beside, is_off = kind < MISPLACED / 2, kind < MISPLACED
    is_turned = kind > 1 - NOT_UPRIGHT
    reach = torch.where(is_beside, uniform(count, 1.1, 2), uniform(count, 0, 0.7) * is_off)
    way = uniform(count, 0, 2 * torch.pi)
    scale = torch.where(is_off & ~is_beside, uniform(count, 0.15, 0.4), 1.0)
    degrees = uniform(count, 80, 280) * is_turned
    placings = augment.placing(scale, degrees, reach * way.cos(), reach * way.sin())
    return placings, ~is_off & ~is_turned


def draw_faces(material: Material, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Unspoilt crops, their points and weights, and whether each counts as a face."""
    faces = torch.multinomial(material.probabilities(SHARES), count, replacement=True)
    # As far off as a detection is, or as the frame before.
    rough = torch.where(happens(count, 0.35), 3.0, 1.0)
    placings, is_face = misplacings(count)
    placings = placings @ augment.jitter(count, 0.05 * rough, 4.2 * rough, 0.05 * rough)
    to_units = augment.crop_to_units(FACE_CROP_PX, FACE_CROP_EYE_DISTANCES)
    matrices = material.frames[faces] @ placings @ augment.bend(count) @ to_units
    behind = augment.patches(material, count, FACE_CROP_PX, grey=True)
    crops = augment.over(material.crops(faces, matrices, FACE_CROP_PX, grey=True), behind, 0.6)
    points, weights = material.labels(faces, matrices)
    kind, reach_px = uniform(count), torch.where(happens(count, 0.4), 3.0, 16.0)
    place = points[:, 51] + normal(2 * count).view(-1, 2) * reach_px[:, None]
    hidden = augment.obstacles(crops, place, uniform(count, 4, 14)) * each(kind < 0.2)
    hidden += augment.face_masks(crops, points) * each(kind > 0.91)
    return augment.cover(crops, behind.flip(0), hidden, UNIT_PX), points, weights, is_face


def main() -> None:
    arguments = parse_arguments(__doc__, 30_000, 384)
    material, net = Material(arguments.work), FaceNet()
    detector = DetectorNet().to(DEVICE).eval()
    detector.load_state_dict(load_weights(arguments.work / "detector.pt"))
    point_weights = torch.tensor(POINT_WEIGHTS, device=DEVICE)
    searches: dict[int, FalseFaces] = {}

    def draw_with_false_faces(count: int) -> list[Tensor]:
        crops, points, weights, is_face = draw_faces(material, count)
        every = round(1 / HARD)
        if count not in searches:
            searches[count] = FalseFaces(material, net, detector, len(crops[::every]))
        crops[::every], is_face[::every] = searches[count].draw(), False
        return [augment.spoil(crops, 0.8), points, weights * is_face[:, None], is_face.float()]

    def loss(crops: Tensor, points: Tensor, weights: Tensor, is_face: Tensor) -> Tensor:
        predicted, logits = net(crops)
        errors = (predicted - points).norm(dim=2) * weights * point_weights
        return errors.mean() + 2 * functional.binary_cross_entropy_with_logits(logits, is_face)

    train("face", net, draw_with_false_faces, loss, arguments)


if __name__ == "__main__":
    main()
