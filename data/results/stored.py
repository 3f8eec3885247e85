"""Former home of what is now in `manifest`, `encoding` and `data.files`."""

from matchlift.data.files import file_sha256, json_sha256, sha256
from matchlift.data.results.encoding import storable, table_types
from matchlift.data.results.manifest import POSTERIOR, TRIALS, holds_results, read_manifest

__all__ = [
    "POSTERIOR",
    "TRIALS",
    "file_sha256",
    "holds_results",
    "json_sha256",
    "read_manifest",
    "sha256",
    "storable",
    "table_types",
]
