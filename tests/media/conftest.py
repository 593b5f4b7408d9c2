import pytest

from tests.media.signals import flash_and_click


@pytest.fixture(scope="session")
def clip():
    return flash_and_click()
