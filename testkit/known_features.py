"""Independent MFCCs, and pairs of images whose motion is known."""

import cv2
import kaldi_native_fbank as kaldi
import numpy as np

from liptrace.features.head_motion import move_points
from testkit.known_faces import texture

SIZE = 96
GRID = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), -1).astype(np.float32)


def kaldi_mfcc(samples):
    options = kaldi.MfccOptions()
    options.frame_opts.dither = options.frame_opts.preemph_coeff = 0
    options.frame_opts.window_type = "hann"
    options.mel_opts.num_bins, options.mel_opts.low_freq = 40, 0
    options.cepstral_lifter, options.raw_energy = 0, False
    theirs = kaldi.OnlineMfcc(options)
    # Kaldi's first window starts at the first sample; ours is centred on it.
    theirs.accept_waveform(16_000, np.pad(samples, (200, 199)).tolist())
    return [theirs.get_frame(index) for index in range(theirs.num_frames_ready)]


def warped_pair(seed, reach_px):
    """Two images, and where equation 1 takes each pixel of the first."""
    a = np.random.default_rng(seed).uniform(-1, 1, (6, 2)) * np.array(reach_px)[:, None]
    x, y = np.split(GRID / (SIZE - 1) * 2 - 1, 2, axis=-1)
    shift = a[0] + a[1] * x + a[2] * y + a[3] * x**2 + a[4] * x * y + a[5] * y**2
    scene = texture((SIZE + 40, SIZE + 40), seed, 2.5)
    first = cv2.remap(scene, (GRID + shift + 20).astype(np.float32), None, cv2.INTER_LANCZOS4)
    return first, scene[20:-20, 20:-20].copy(), shift


def motion_error_px(motion, shift):
    return np.linalg.norm(move_points(motion, GRID, (SIZE, SIZE)) - GRID - shift, axis=-1)
