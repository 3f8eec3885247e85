"""The one folder for what is kept between runs. Deleting it loses only time."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`MATCHLIFT_CACHE`, or else matchlift's folder in the user's cache. It may not exist yet."""
    named = os.environ.get("MATCHLIFT_CACHE")
    return Path(named).expanduser().absolute() if named else user_cache_path("matchlift")
