"""Tables, folders of results and evaluation logs, as one frame of trials.

`load` finds the files, and `formats` has a reader for each kind of file. `logs` joins
evaluation logs.
"""

from matchlift.data.readers.load import read_frame, read_table
from matchlift.data.readers.table import Input, Table

__all__ = ["Input", "Table", "read_frame", "read_table"]
