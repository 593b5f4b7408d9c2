"""The sounds that the phone network tells apart, and how each looks."""

import numpy as np

from liptrace.core.arrays import Floats

# ARPAbet, as in CMUdict, with "" for no voice.
PHONES = (
    *("", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G"),
    *("HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T"),
    *("TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
# The mouth changes shape within these diphthongs, so the end of each is a class of its own.
GLIDES = {"AW": "AW+", "AY": "AY+", "OY": "OY+"}
# In the order of the network's outputs.
CLASSES = (*PHONES, *GLIDES.values())
NO_VOICE = 0

# Rhubarb's shapes.
SHAPE_CLASSES = {
    "A": "P B M",
    "B": "CH D DH G IH IY JH K N NG R S SH T TH Y Z ZH AY+ OY+",
    "C": "AE AH EH EY HH",
    "D": "AA AW AY",
    "E": "AO ER OY UH AW+",
    "F": "OW UW W",
    "G": "F V",
    "H": "L",
    "X": "",
}
SHAPES = "".join(SHAPE_CLASSES)
# The Oculus visemes in their own order, under the names that avatars give their morph targets.
VISEME_CLASSES = {
    "viseme_sil": "",
    "viseme_PP": "P B M",
    "viseme_FF": "F V",
    "viseme_TH": "TH DH",
    "viseme_DD": "T D",
    "viseme_kk": "K G NG HH",
    "viseme_CH": "CH JH SH ZH",
    "viseme_SS": "S Z",
    "viseme_nn": "N L",
    "viseme_RR": "R ER",
    "viseme_aa": "AA AE AH AW AY",
    "viseme_E": "EH EY",
    "viseme_I": "IH IY Y AY+ OY+",
    "viseme_O": "AO OW OY",
    "viseme_U": "UH UW W AW+",
}


def membership(*groups: str) -> Floats:
    """(classes, groups): 1 where a group, such as "F V", holds a class."""
    return np.array([[one in group.split(" ") for group in groups] for one in CLASSES], np.float32)


def group_probabilities(probabilities: Floats, *groups: str) -> Floats:
    """(hops, groups) float32, from (hops, classes) probabilities."""
    sums = np.zeros((len(probabilities), len(groups)), np.float32)
    for phone, group in np.argwhere(membership(*groups)):
        sums[:, group] += probabilities[:, phone]
    return sums
