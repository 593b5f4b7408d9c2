"""Opening and closing movements whose landmarks are known in closed form."""

from typing import NamedTuple

import cv2
import numpy as np

from testkit.recordings import Clip

# A half cosine is at 20% of its peak velocity this far from either end.
EDGE_SHARE = np.arcsin(0.2) / np.pi


class Planted(NamedTuple):
    """Half cosines from level to level, with a hold after each."""

    starts_s: np.ndarray
    durations_s: np.ndarray
    changes: np.ndarray

    @classmethod
    def random(cls, seed, count=40):
        """As in running speech: 80 to 200 ms long, and 4 to 18% of the eye distance."""
        random = np.random.default_rng(seed)
        durations_s = random.uniform(0.08, 0.2, count)
        lengths_s = durations_s + random.uniform(0, 0.12, count)
        levels = np.where(np.arange(count + 1) % 2, random.uniform(0.04, 0.18, count + 1), 0)
        return cls(0.5 + np.cumsum(lengths_s) - lengths_s, durations_s, np.diff(levels))

    def at(self, times_s):
        shares = ((times_s[:, None] - self.starts_s) / self.durations_s).clip(0, 1)
        return (1 - np.cos(np.pi * shares)) / 2 @ self.changes

    def frame_times(self, rate_hz):
        return np.arange(0, self.starts_s[-1] + 0.7, 1 / rate_hz)

    def errors(self, is_opening, onsets_s, peaks_s, targets_s, peak_velocities):
        """(matched, 3) errors of onset and target in ms and of velocity in %; misses; extras."""
        rows = []
        for start_s, duration_s, change in zip(*self, strict=True):
            inside = (peaks_s > start_s) & (peaks_s < start_s + duration_s)
            if len(found := np.flatnonzero(inside & (is_opening == (change > 0)))):
                n, edge_s = found[peak_velocities[found].argmax()], EDGE_SHARE * duration_s
                velocity = np.pi / 2 * abs(change) / duration_s
                onset_ms = 1000 * (onsets_s[n] - start_s - edge_s)
                target_ms = 1000 * (targets_s[n] - start_s - duration_s + edge_s)
                rows.append((onset_ms, target_ms, 100 * (peak_velocities[n] / velocity - 1)))
        return np.array(rows), len(self.changes) - len(rows), len(peaks_s) - len(rows)


def with_lips_parted(rgb, points, parting):
    """An upright portrait with its lower lip and jaw lowered by `parting` eye distances."""
    unit_px = np.linalg.norm(points[45] - points[36])
    y, x = np.indices(rgb.shape[:2], np.float32)
    line = (points[[48, 61, 62, 63, 54]] + points[[48, 67, 66, 65, 54]]) / 2
    seam = np.interp(x[0], *line.T)
    below = np.maximum(y - seam, 0) / unit_px
    # The lip is held at its corners; lower down the whole chin moves, and the neck takes it up.
    across = (x - line[2, 0]) / ((line[4, 0] - line[0, 0]) / 2 + unit_px * below)
    shares = np.maximum(1 - across**2, 0) * np.clip((1.2 - below) / 0.5, 0, 1) * (y > seam - 1)
    source_y = (y - parting * unit_px * shares).astype(np.float32)
    moved = cv2.remap(rgb, x, source_y, cv2.INTER_CUBIC)
    gap = np.clip(np.minimum(y + 0.5, seam + y - source_y) - np.maximum(y - 0.5, seam), 0, 1)
    return np.rint(moved + gap[..., None] * (np.array([45, 20, 22]) - moved)).astype(np.uint8)


def planted_clip(rgb, points, planted, rate_hz):
    """The portrait making the planted movements, under a camera's noise and with no sound."""
    times = planted.frame_times(rate_hz)
    frames = np.array([with_lips_parted(rgb, points, each) for each in planted.at(times)])
    noise = np.random.default_rng(0).standard_normal((*frames.shape[:3], 1), np.float32)
    frames = (frames + 4 * noise).clip(0, 255).astype(np.uint8)
    return Clip(frames, times, np.zeros(round(16_000 * times[-1]), np.float32), 16_000)
