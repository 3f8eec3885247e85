"""The one folder for what is kept between runs. Deleting it loses only time."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from platformdirs import user_cache_path

from matchlift.data.files import json_sha256, write_durably

# Beyond this many entries on a shelf, those that were used longest ago are dropped.
MOST_ENTRIES = 1000


def cache_folder() -> Path:
    """`MATCHLIFT_CACHE`, or else matchlift's folder in the user's cache. It may not exist yet."""
    named = os.environ.get("MATCHLIFT_CACHE")
    return Path(named).expanduser().absolute() if named else user_cache_path("matchlift")


def is_cached(shelf: str, key: str) -> bool:
    """Whether `cached_files` has an entry, whole or not."""
    return _entry(shelf, key).exists()


def cached_files(shelf: str, key: str, make: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    """What `make` gives for this key, kept in the cache's folder `shelf`.

    An entry is a zip file, whose checksums show damage. One that cannot be read is made again, and
    one that cannot be kept costs only time.
    """
    entry = _entry(shelf, key)
    # Damage to a zip file's headers raises errors of many kinds.
    with suppress(Exception), ZipFile(entry) as archive:
        kept = {name: archive.read(name) for name in archive.namelist()}
        if archive.comment == json_sha256(list(kept)).encode():
            with suppress(OSError):
                entry.touch()
            return kept
    files, content = make(), io.BytesIO()
    with ZipFile(content, "w") as archive:
        archive.comment = json_sha256(list(files)).encode()
        for name, data in files.items():
            archive.writestr(name, data)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        write_durably(entry, content.getvalue())
        _drop_oldest(entry.parent)
    return files


def _entry(shelf: str, key: str) -> Path:
    return cache_folder() / shelf / f"{key}.zip"


def _drop_oldest(shelf: Path) -> None:
    entries = list(shelf.iterdir())
    if len(entries) > MOST_ENTRIES:
        for entry in sorted(entries, key=lambda path: path.stat().st_mtime)[: MOST_ENTRIES // 4]:
            entry.unlink()
