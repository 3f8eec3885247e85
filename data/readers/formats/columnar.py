"""The files that store their columns' types: Parquet and Arrow."""

import io
import re

import polars as pl

from matchlift.data.readers.archives import damaged
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import flat_frame
from matchlift.data.readers.table import Contents, check_shape


def _recognises(file: File) -> bool:
    return bool(re.match(rb"PAR1[\x00-\x1f]|ARROW1\x00", file.data))


def _read(file: File) -> Contents:
    """The size is checked before the columns are unpacked."""
    scan = pl.scan_parquet if file.data.startswith(b"PAR1") else pl.scan_ipc
    try:
        lazy = scan(io.BytesIO(file.data))
        check_shape(file.name, lazy.select(pl.len()).collect().item(), len(lazy.collect_schema()))
        return Contents(flat_frame(lazy.collect(), file.name))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(file.name, error) from None


READER = Reader(("parquet", "pq", "arrow", "feather"), _recognises, _read)
