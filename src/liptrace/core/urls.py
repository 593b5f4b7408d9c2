"""What may be shown of a URL."""

import re

_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?)(?:[/?#][^@]*)?", re.I)


def scheme_of(url: str) -> str | None:
    match = re.match(r"([a-z][a-z0-9+]+)://", url, re.I)
    return match[1].lower() if match else None


def shown_url(url: str) -> str:
    """The scheme and the host alone, since a path or a query may hold a key or a password.

    An unescaped password can make it unclear which part is the host. Then that is left out too.
    """
    if not (scheme := scheme_of(url)):
        return "the URL"
    host = _HOST.fullmatch(url.partition("://")[2])
    return f"{scheme}://{host[1] if host else '...'}"
