"""How much one analysis takes on. Each is far above real use, and checked before the work."""

FILE_BYTES = 2 * 2**30
UNPACKED_BYTES = 2 * 2**30
# An Inspect archive is unpacked one sample at a time.
LOG_BYTES = 64 * 2**30
STUDY_BYTES = 4 * 2**20
# One reply of an endpoint, once it is unpacked.
REPLY_BYTES = 32 * 2**20
FILES = 20_000
ROWS = 20_000_000
COLUMNS = 2_000
SHEET_CELLS = 50_000_000
NESTING = 100
MODELS = 300
CELLS = 256
MODEL_CELLS = 4_096
GROUPS = 1_000
OPTIONS = 1_000
