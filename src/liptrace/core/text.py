"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes of file names spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
