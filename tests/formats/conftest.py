"""Folders that releases wrote, from simulated trials. Add to them, and never regenerate them.

Those ending in -1 come from release 0.1.0 (commit 91c8a84), and those in -2 from 0.2.0 (688e8ab).
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """A scratch copy of one of the folders, by name."""
    return lambda name: shutil.copytree(Path(__file__).with_name(name), tmp_path / name)
