import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.cues import alignment
from liptrace.cues.alignment import align, follow_script, intervals
from liptrace.cues.phones import CLASSES
from liptrace.cues.script import script_words

VOCABULARY = ["mother", "fishing", "garden", "please", "window", "cheerful", "sixteen", "robot"]


def said(text, hops_each=4):
    """Fairly sure probabilities of the first pronunciations, with a pause after each word."""
    phones = [p for word in script_words(text) for p in (*word.pronunciations[0], "")]
    sure = np.eye(len(CLASSES))[[CLASSES.index(phone) for phone in phones]].repeat(hops_each, 0)
    return 0.9 * sure + 0.1 / len(CLASSES)


def found_in(speech, script):
    words = script_words(script)
    return " ".join(words[word.number].text for word in align(said(speech), words))


def test_words_are_read_as_people_type_them():
    words = script_words("“Don\u2019t,” said the well-known CAFÉ_owner… 42 Zxqblorp")
    assert " ".join(w.text for w in words) == "Don't said the well known CAFÉ owner 42 Zxqblorp"
    assert [bool(word.pronunciations) for word in words] == [True] * 7 + [False] * 2
    assert words[2].pronunciations == (("DH", "AH"), ("DH", "IY"))


def test_words_and_phones_get_their_times():
    words = script_words("sit down")
    spoken, phones = intervals(align(said("sit down"), words), words, 0.64)
    assert [word[1:] for word in spoken] == [("sit", 0, 0.23), ("down", 0.31, 0.55)]
    assert [phone.label for phone in phones] == ["S", "IH", "T", "D", "AW", "N"]
    assert [phone.start_s for phone in phones] == [0, 0.07, 0.15, 0.31, 0.39, 0.47]


@pytest.mark.parametrize(
    ("speech", "script", "found"),
    [
        ("mother fishing", "GUARD: mother [laughs loudly] fishing (exits)", "mother fishing"),
        ("please mother window sixteen garden", "mother garden", "mother garden"),
        ("mother robot garden", "mother Zxqblorp garden", "mother Zxqblorp garden"),
        ("mother garden", "sixteen Zxqblorp cheerful", ""),
    ],
)
def test_the_script_is_followed_only_where_it_fits(speech, script, found):
    assert found_in(speech, script) == found


def test_the_script_settles_what_the_sound_leaves_open():
    probabilities = 0.3 * said("some money") + 0.7 * said("some funny")
    follow_script(probabilities, align(probabilities, script_words("some money")))
    assert CLASSES[probabilities[17].argmax()] == "M"
    assert probabilities.sum(axis=1) == pytest.approx(1)


@given(st.lists(st.sampled_from(VOCABULARY), min_size=1, max_size=25), st.integers(160, 220))
def test_blocks_lose_no_word(words, block_hops):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "BLOCK_HOPS", block_hops)
        patch.setattr(alignment, "LOOKAHEAD_HOPS", 45)
        patch.setattr(alignment, "BLOCK_WORDS", 15)
        assert found_in(" ".join(words), " ".join(words)) == " ".join(words)
