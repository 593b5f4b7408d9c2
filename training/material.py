"""Unpacks the labelled faces, adds copies turned to the side, and cuts crops from them in batches.

python -m training.material WORK reads WORK/sets, and writes WORK/material: about 7 GB.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Array
from liptrace.core.geometry import similarity
from liptrace.faces.crops import pose_of, yaw_deg_of
from liptrace.faces.mean_face import MIRROR_68
from testkit.face_sets import FaceSet
from testkit.turning import turn_head
from training.fitting import DEVICE
from training.scheme import BACKGROUND_PX, SETS, SQUARE_PX

# The sets, with the side views of CFP and London apart, and the copies that are turned here.
KINDS = (*SETS, "cfp-side", "london-side", "turned", "lfw-turned")
SIDE_YAW_DEG = 55
MOST_YAW_TO_TURN_DEG = 30
TURNED_YAW_DEG = (35, 92)
TURNED_SHARES = {"london": 3, "cfp": 2, "fairface": 0.9, "clips": 0.8, "lfw": 0.9}
FADE_PX = 8
HALF = (SQUARE_PX // 2, SQUARE_PX // 2)

Size = tuple[int, int]


@cache
def _face_set(work: Path, name: str) -> FaceSet:
    return FaceSet.read(work / f"sets/{name}.npz")


def _planes(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


def _render(work: Path, first: int, jobs: list[tuple[str, int, float]]) -> list[Array]:
    """Writes the pictures of rows from `first` on, and gives their points."""
    cv2.setNumThreads(1)
    luma, small = (np.load(work / f"material/{n}.npy", mmap_mode="r+") for n in ("luma", "small"))
    rng, along, found = np.random.default_rng(first), np.arange(SQUARE_PX, dtype=np.float32), []
    for row, (name, index, degrees) in enumerate(jobs, first):
        faces = _face_set(work, name)
        points, (x0, y0, x1, y1) = faces.points[index], faces.boxes[index].clip(0, SQUARE_PX)
        rgb = cv2.resize(faces.rgb(index), (SQUARE_PX, SQUARE_PX), interpolation=cv2.INTER_CUBIC)
        margin = np.minimum.outer(
            *(np.minimum(along - a, b - along) for a, b in ((y0, y1), (x0, x1)))
        )
        picture = np.dstack([_planes(rgb), np.uint8(255 * (margin / FADE_PX).clip(0, 1))])
        if degrees:
            behind = (rng.integers(256), *rng.normal(128, 12, 2), 0)
            picture, points, _ = turn_head(picture, points, degrees, np.uint8(behind))
        luma[row] = picture[..., 0]
        small[row] = cv2.resize(picture, HALF, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
        found.append(points[:, :2])
    return found


def unpack(work: Path, seed: int = 0) -> None:
    rng, jobs, rows = np.random.default_rng(seed), [], []
    for name in (*SETS, "london-side"):
        faces = _face_set(work, name)
        for index in np.flatnonzero(~faces.is_held_out):
            yaw, kind = yaw_deg_of(faces.points[index]), name
            if abs(yaw) > SIDE_YAW_DEG and f"{name}-side" in KINDS:
                kind = f"{name}-side"
            copies = int(TURNED_SHARES.get(name, 0) + rng.random()) * (
                abs(yaw) < MOST_YAW_TO_TURN_DEG
            )
            for target in (yaw, *np.copysign(rng.uniform(*TURNED_YAW_DEG, copies), yaw)):
                jobs.append((name, index, target - yaw))
                person = f"{name.removesuffix('-side')}/{faces.people[index]}"
                rows.append((KINDS.index(kind), person, faces.weights[index], faces.draws[index]))
                kind = "lfw-turned" if name == "lfw" else "turned"
    (work / "material").mkdir(exist_ok=True)
    for name, shape in (("luma", (SQUARE_PX, SQUARE_PX)), ("small", (4, *HALF))):
        np.lib.format.open_memmap(
            work / f"material/{name}.npy", "w+", np.uint8, (len(jobs), *shape)
        )
    with ProcessPoolExecutor() as pool:
        parts = [pool.submit(_render, work, i, jobs[i : i + 200]) for i in range(0, len(jobs), 200)]
        points = np.concatenate([part.result() for part in parts])
    kinds, people, weights, draws = zip(*rows, strict=True)
    scenes = FaceSet.read(work / "sets/backgrounds.npz")
    backgrounds = [_planes(scenes.rgb(index)) for index in np.flatnonzero(~scenes.is_held_out)]
    np.savez(
        work / "material/labels.npz",
        kinds=kinds,
        people=np.unique(people, return_inverse=True)[1],
        points=points.astype(np.float32),
        weights=np.float32(weights),
        draws=np.float32(draws),
        frames=np.float32([similarity(pose.across, pose.centre) for pose in map(pose_of, points)]),
        backgrounds=np.array(backgrounds).transpose(0, 3, 1, 2),
    )


def warp(planes: Tensor, matrices: Tensor, size: Size, side_px: int, padding: str) -> Tensor:
    """Crops of (n, c, rows, columns) squares. `matrices` map crop pixels to a square of `side_px`.

    Like the product, it averages two samples for each side of a pixel.
    """
    x, y = (torch.arange(2 * side, device=DEVICE) / 2 - 0.25 for side in size)
    rows = matrices[:, None, None, :2] * (2 / side_px)
    grid = (rows[..., 0] * x[:, None] + (rows[..., 2] + 1 / side_px - 1)) + (
        rows[..., 1] * y[:, None, None]
    )
    fine = functional.grid_sample(planes.float(), grid, "bilinear", padding, align_corners=False)
    return functional.avg_pool2d(fine, 2)


class Material:
    """Every training face and background, in the device's memory.

    `frames` is (n, 3, 3), from a face's own units, eye distances from its centre, to its square.
    """

    def __init__(self, work: Path, *, fine: bool = False) -> None:
        def load(values: Array) -> Tensor:
            return torch.from_numpy(values).to(DEVICE)

        labels = np.load(work / "material/labels.npz")
        self.kinds, self.people, self.points, self.weights, self.draws, self.frames = (
            load(labels[key]) for key in ("kinds", "people", "points", "weights", "draws", "frames")
        )
        self.backgrounds = load(labels["backgrounds"]).contiguous()
        self._small = load(np.load(work / "material/small.npy", mmap_mode="c"))
        self._luma = load(np.load(work / "material/luma.npy", mmap_mode="c")) if fine else None
        self._mirror = load(MIRROR_68)

    def probabilities(self, shares: dict[str, float], emphasis: Tensor | float = 1.0) -> Tensor:
        """Of drawing each face, so that each kind gets its share."""
        weights = torch.ones(len(self.kinds), device=DEVICE) * emphasis
        totals = torch.zeros(len(KINDS), device=DEVICE).index_add(0, self.kinds, weights)
        wanted = torch.tensor([shares.get(kind, 0.0) for kind in KINDS], device=DEVICE)
        return weights * (wanted / totals.clamp(min=1e-9))[self.kinds]

    def crops(self, faces: Tensor, matrices: Tensor, size: Size, *, grey: bool = False) -> Tensor:
        """(n, 4, height, width): Y, Cb, Cr, and the share that is picture. `grey` omits Cb, Cr."""
        planes = self._small[:, ::3][faces] if grey else self._small[faces]
        crops = warp(planes, matrices, size, SQUARE_PX, "border")
        if self._luma is not None:
            crops[:, :1] = warp(self._luma[faces, None], matrices, size, SQUARE_PX, "border")
        crops[:, -1] /= 255
        return crops

    def scenery(
        self,
        scenes: Tensor,
        matrices: Tensor,
        size: Size,
        *,
        grey: bool,
        padding: str = "reflection",
    ) -> Tensor:
        planes = self.backgrounds[:, :1][scenes] if grey else self.backgrounds[scenes]
        return warp(planes, matrices, size, BACKGROUND_PX, padding)

    def labels(self, faces: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 68, 2) points in the crops, and their (n, 68) weights, reordered where mirrored."""
        (xx, xy, x0), (yx, yy, y0) = matrices[:, :2, :, None].permute(1, 2, 0, 3)
        x, y = self.points[faces].unbind(2)
        x, y, area = x - x0, y - y0, xx * yy - xy * yx
        values = [(yy * x - xy * y) / area, (xx * y - yx * x) / area, self.weights[faces]]
        both = torch.stack(values, 2)
        both = torch.where(area[..., None] < 0, both[:, self._mirror], both)
        return both[..., :2], both[..., 2]


if __name__ == "__main__":
    unpack(Path(sys.argv[1]))
