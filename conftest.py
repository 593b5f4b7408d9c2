"""The docstrings' examples run as tests, each in a scratch folder."""

import numpy as np
import pytest

import liptrace
from liptrace.jobs.analyze import DEMO_CLIP


@pytest.fixture(autouse=True)
def _doctest_setting(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        doctest_namespace.update(liptrace=liptrace, np=np, demo_clip=DEMO_CLIP)
