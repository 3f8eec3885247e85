"""From a Quarto project to HTML, PDF and Word, each by `quarto render`."""

import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matchlift.reports.render.files import write_files
from matchlift.reports.render.quarto import Quarto

# Quarto's name for each format.
TARGETS = {"html": "html", "pdf": "typst", "docx": "docx"}


def render(
    project: Mapping[str, bytes], formats: Sequence[str], quarto: Quarto
) -> dict[str, bytes]:
    """The report in each format, by file name. The formats are made side by side."""

    def made(name: str) -> tuple[str, bytes]:
        # A copy for each, since Quarto keeps its working files in the project.
        with tempfile.TemporaryDirectory(prefix="matchlift-") as scratch:
            write_files(Path(scratch), project)
            quarto.run(["render", "--to", TARGETS[name]], Path(scratch), name)
            return f"report.{name}", Path(scratch, f"report.{name}").read_bytes()

    with ThreadPoolExecutor(len(formats)) as pool:
        return dict(pool.map(made, formats))
