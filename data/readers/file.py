"""A file as every reader sees it, and what a reader is."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from matchlift.data.readers.archives import Archive
from matchlift.data.readers.json_text import documents
from matchlift.data.readers.table import Contents
from matchlift.data.study import Study
from matchlift.data.text import Text, decode


@dataclass(frozen=True)
class File:
    """Unpacked bytes. Each view of them is made when a reader first asks for it."""

    data: bytes
    path: Path
    study: Study

    @property
    def name(self) -> str:
        return str(self.path)

    @cached_property
    def archive(self) -> Archive | None:
        return Archive(self.data, self.name) if self.data.startswith(b"PK\x03\x04") else None

    @cached_property
    def text(self) -> Text:
        return decode(self.data, self.name, self.study.data.encoding)

    @property
    def assumed_encoding(self) -> str | None:
        """None too for a file that was not read as text."""
        return self.text.assumed if "text" in vars(self) else None

    @cached_property
    def is_json(self) -> bool:
        if self.archive:
            return False
        opens = re.match(rb"\s*(\{|\[\s*[\[{\]])", self.text.utf8)
        return bool(opens or re.search(r"\.(nd)?jsonl?\b", self.path.name))

    @cached_property
    def json_head(self) -> list[Any]:
        """The first two documents, which tell JSON Lines from one document."""
        return list(islice(documents(self.text.utf8, self.name), 2)) if self.is_json else []

    @property
    def document(self) -> Any:
        """The file's only JSON document, or None."""
        return self.json_head[0] if len(self.json_head) == 1 else None

    @property
    def first_record(self) -> Any:
        return next(
            iter(self.document if isinstance(self.document, list) else self.json_head), None
        )

    def records(self) -> Iterator[Any]:
        """The lines of JSON Lines, or the entries of one list."""
        if len(self.json_head) > 1:
            return documents(self.text.utf8, self.name)
        return iter(self.document if isinstance(self.document, list) else self.json_head)


@dataclass(frozen=True)
class Reader:
    """One format. `suffixes` pick its files out of a folder; the contents decide who reads them."""

    suffixes: tuple[str, ...]
    recognises: Callable[[File], bool]
    read: Callable[[File], Contents]
