import re
from pathlib import Path

import liptrace


def test_the_reference_lists_every_public_name_once():
    page = (Path(__file__).parents[2] / "docs/reference.md").read_text("utf-8")
    assert sorted(re.findall(r"^::: liptrace\.(\w+)$", page, re.M)) == sorted(liptrace.__all__)
