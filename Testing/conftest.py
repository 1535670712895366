"""Fixtures for all the suites."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of real cases. Without it their tests are skipped, except in CI."""
    folder = Path(os.environ.get("BOSS_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No real data in {folder}: set BOSS_DATA.")
    return folder
