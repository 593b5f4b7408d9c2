import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import liptrace
from liptrace.core.archive import write_archive
from liptrace.core.track import tracks_to_archive
from liptrace.faces.people import SAME_PERSON, group_people
from testkit import scenes
from testkit.programmes import read_square, side_by_side


@given(st.integers(0, 1000))
def test_grouping_is_average_linkage_that_keeps_simultaneous_faces_apart(seed):
    rng = np.random.default_rng(seed)
    embeddings = rng.normal(size=(14, 4))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    frames = [range(start, start + rng.integers(1, 9)) for start in rng.integers(0, 60, 14)]
    is_together = np.array([[bool(set(a) & set(b)) for a in frames] for b in frames])
    distances = squareform(np.where(is_together, 1e6, 1 - embeddings @ embeddings.T), checks=False)
    expected = fcluster(linkage(distances, "average"), 1 - SAME_PERSON, "distance")
    people = np.array(group_people(embeddings @ embeddings.T, frames))
    assert np.array_equal(people[:, None] == people, expected[:, None] == expected)
    assert list(dict.fromkeys(people)) == list(range(people.max() + 1))


def test_twins_on_screen_together_are_two_people(talk):
    clip = talk.between(0, 0.4)
    tracks, _ = scenes.tracks_and_cuts(side_by_side(clip, clip, clip.sound).frames, clip.times)
    assert [track.person for track in tracks] == [0, 1]


def test_a_person_is_the_same_after_an_absence(talk):
    frames = talk.frames[:36].copy()
    frames[12:24] = 70
    frames[24:] = scenes.reframed(frames[24:], 1.3, 0.5, mirrored=True)
    tracks, _ = scenes.tracks_and_cuts(frames, talk.times[:36])
    assert [(track.id, track.person) for track in tracks] == [(0, 0), (1, 0)]


def test_real_people_are_told_apart_and_known_again(data):
    clips = [read_square(path).frames for path in sorted(data.glob("av/dev/voxceleb2/*"))[:5]]
    frames = [frame for start in (0, 100) for clip in clips for frame in clip[start:][:15]]
    tracks, _ = scenes.tracks_and_cuts(frames, np.arange(len(frames)) / 25)
    pairs = {(track.first_frame // 15 % 5, track.person) for track in tracks}
    assert len(tracks) >= 10
    assert len(pairs) == len({person for _, person in pairs}) == 5


@pytest.mark.parametrize("is_old", [False, True])
def test_saved_tracks_keep_their_people_and_no_embedding(tmp_path, talk, is_old):
    frames = talk.frames[:30].copy()
    frames[10:20] = 70
    tracks, _ = scenes.tracks_and_cuts(frames, talk.times[:30])
    archive = tracks_to_archive(tracks, {})
    kinds = {name.rpartition("_")[0] for name in archive.arrays}
    assert kinds == {"times", "landmarks", "confidence", "visible", "yaw_deg"}
    if is_old:
        for entry in archive.meta["tracks"]:
            del entry["person"], entry["rotation_deg"]
            del archive.arrays[f"visible_{entry['id']}"], archive.arrays[f"yaw_deg_{entry['id']}"]
    write_archive(tmp_path / "x.npz", archive)
    loaded = liptrace.load(tmp_path / "x.npz")
    assert [track.person for track in loaded] == [0, int(is_old)]
    assert loaded[0].visible.all()
    assert np.isnan(loaded[0].yaw_deg).all() == is_old
