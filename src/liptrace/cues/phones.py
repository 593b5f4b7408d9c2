"""The groups of speech sounds that the model tells apart, and the mouth shape of each."""

# IPA symbols, and Rhubarb's shape for them. The order is that of the model's outputs.
PHONE_SHAPES = {
    "": "X",
    "pb": "A",
    "m": "A",
    "fv": "G",
    "w": "F",
    "uʊ": "F",
    "oɔ": "E",
    "ɜɚ": "E",
    "ɹr": "B",
    "ɑaʌɒ": "D",
    "æ": "C",
    "eɛ": "C",
    "əɐh": "C",
    "ɪᵻ": "B",
    "ij": "B",
    "l": "H",
    "sz": "B",
    "ʃʒ": "B",
    "θð": "B",
    "tdɾʔ": "B",
    "nŋ": "B",
    "kɡx": "B",
}

# ARPAbet, as in CMUdict, with "" for no voice. The order is that of the network's outputs.
PHONES = (
    *("", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G"),
    *("HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T"),
    *("TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
