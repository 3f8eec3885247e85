"""Folders that releases wrote, from simulated trials. Add to them, and never regenerate them.

Those ending in -1 come from commit 91c8a84. Those ending in -2 hold what was added after it.
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """A scratch copy of one of the folders, by name."""
    return lambda name: shutil.copytree(Path(__file__).with_name(name), tmp_path / name)
