"""Fixtures for all the suites."""

import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import pytest
from hypothesis import settings

from bosslib.files.model_file import read_model

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of real cases. Without it their tests are skipped, except in CI."""
    folder = Path(os.environ.get("BOSS_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No real data in {folder}: set BOSS_DATA.")
    return folder


@pytest.fixture(scope="session")
def model():
    return read_model()


@pytest.fixture(scope="session")
def template(model):
    return model.template
