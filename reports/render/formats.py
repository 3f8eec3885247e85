"""From a draft to HTML, PDF and Word, in a scratch folder that we filled ourselves.

Quarto's own Pandoc and Typst are run directly. `quarto render` gives the same content from the same
source, but spends five times as long in filters for features that a report does not use.
"""

import json
import re
import tempfile
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matchlift.reports.charts.drawing import vega_script
from matchlift.reports.render.files import SOURCE, Draft, asset, write_files
from matchlift.reports.render.quarto import Quarto
from matchlift.reports.render.word import restyled

_PANDOC = [
    "pandoc",
    SOURCE,
    "--from=markdown-auto_identifiers-implicit_figures",
    "--standalone",
    "--wrap=none",
    "--lua-filter=style/floats.lua",
    "--lua-filter=style/text.lua",
    "--citeproc",
    *("+RTS", "-A64m", "-RTS"),  # collects garbage less often
]
# The commands for each format, the slowest first.
_STEPS = {
    "pdf": [
        [
            *_PANDOC,
            "--to=typst-citations",
            "--template=style/page.typ",
            "--default-image-extension=pdf",
            "--output=report.typ",
        ],
        ["typst", "compile", "report.typ"],
    ],
    "html": [
        [
            *_PANDOC,
            "--template=style/page.html",
            "--section-divs",
            "--toc",
            "--toc-depth=1",
            "--mathml",
            "--default-image-extension=svg",
            "--output=report.html",
        ]
    ],
    "docx": [
        [
            *_PANDOC,
            "--lua-filter=style/word.lua",
            "--default-image-extension=png",
            "--output=report.docx",
        ]
    ],
}


def render(source: Draft, formats: Sequence[str], quarto: Quarto) -> dict[str, bytes]:
    """The report in each format, by file name. The formats are made side by side."""
    needed = ("figures/", "style/", "references.bib", SOURCE)
    with tempfile.TemporaryDirectory(prefix="matchlift-") as scratch:
        folder = Path(scratch)
        write_files(
            folder, {name: each for name, each in source.files.items() if name.startswith(needed)}
        )

        def made(name: str) -> tuple[str, bytes]:
            for command in _STEPS[name]:
                quarto.run(command, folder, name)
            return f"report.{name}", (folder / f"report.{name}").read_bytes()

        with ThreadPoolExecutor(2) as pool:
            reports = dict(pool.map(made, [name for name in _STEPS if name in formats]))
    if "html" in formats:
        reports["report.html"] = _self_contained(reports["report.html"], source)
    if "docx" in formats:
        reports["report.docx"] = restyled(reports["report.docx"], asset("word-styles.xml").decode())
    return reports


def _self_contained(page: bytes, source: Draft) -> bytes:
    """The page with its pictures and scripts, added here so that Pandoc need not read them."""

    def picture(found: re.Match[bytes]) -> bytes:
        return b'<img src="data:image/svg+xml;base64,%s"' % b64encode(
            source.files[found[1].decode()]
        )

    page = re.sub(rb'<img src="(figures/[\w-]+\.svg)"', picture, page)
    scripts = b"<script>%s</script>\n" % asset("page.js")
    if source.charts:
        specs = json.dumps(source.charts, separators=(",", ":")).replace("<", "\\u003c").encode()
        scripts += b'<script type="application/json" id="charts">%s</script>\n' % specs
        scripts += b"<script>%s</script>\n<script>%s</script>\n" % (
            vega_script(),
            asset("charts.js"),
        )
    before, end, after = page.rpartition(b"</body>")
    return before + scripts + end + after
