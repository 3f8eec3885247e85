"""The page that lists a study's versions."""

from pathlib import Path

from jinja2 import Environment

from matchlift.reports.assets import asset
from matchlift.reports.versions import records
from matchlift.reports.versions.records import Record
from matchlift.reports.versions.revision import MOST_MOVED

LINKS = {
    "report.html": "HTML",
    "report.pdf": "PDF",
    "report.docx": "Word",
    "effects.csv": "effects",
    "numbers.csv": "named numbers",
    "study.toml": "study",
}


def page(root: Path) -> bytes:
    """Newest first, each with its files and what it changed."""
    versions = [
        {
            "number": number,
            "record": records.read(folder / records.RECORD, Record),
            "links": {name: label for name, label in LINKS.items() if (folder / name).is_file()},
        }
        for number, folder in reversed(records.numbered(root).items())
    ]
    template = Environment(autoescape=True, trim_blocks=True).from_string(
        asset("index.html").decode()
    )
    style = asset("plain.css").decode()
    return template.render(versions=versions, style=style, most=MOST_MOVED).encode()
