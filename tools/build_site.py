"""Build the manual as a Quarto site in build/site, and check every link and anchor in it."""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

from matchlift.reports.render.quarto import find_quarto

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "build" / "site"


def build() -> None:
    """Render a copy that has the repository's layout, so that links work in both places."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        shutil.copytree(ROOT / "docs", project / "docs")
        shutil.move(project / "docs/_quarto.yml", project)
        shutil.copy(ROOT / "README.md", project / "index.md")
        shutil.copy(ROOT / "CHANGELOG.md", project)
        for page in project.rglob("*.md"):
            # The manual shows shortcodes, which Quarto would otherwise carry out.
            text = re.sub(r"\{\{<.*?>\}\}", r"{\g<0>}", page.read_text(encoding="utf-8"))
            # With the first heading as a title, a search leads to the section and not to the page.
            heading, _, body = text.partition("\n")
            title = json.dumps(heading.removeprefix("# "))
            page.write_text(f"---\ntitle: {title}\n---\n{body}", encoding="utf-8")
        find_quarto().run(["render"], project, "a site")
        shutil.rmtree(SITE, ignore_errors=True)
        shutil.copytree(project / "_site", SITE)


def broken_links() -> Iterator[str]:
    """Links to a page or a heading that the site lacks, and pages that its menu lacks."""
    pages = {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in SITE.rglob("*.html")}
    for path, page in pages.items():
        if not page.select(".sidebar-link.active"):
            yield f"{path.relative_to(SITE)} is not listed in docs/_quarto.yml"
        for element in page.select("main a[href], main img[src]"):
            address = urlsplit(element.get("href") or element["src"])
            if address.scheme:
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            anchor = unquote(address.fragment)
            if not target.exists() or (anchor and not pages[target].find(id=anchor)):
                yield f"{path.relative_to(SITE)} links to {address.geturl()}, which does not exist"


if __name__ == "__main__":
    build()
    print(SITE / "index.html")
    sys.exit("\n".join(broken_links()) or 0)
