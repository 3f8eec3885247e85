"""The author's own files, checked and given their places in a version."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

import vl_convert

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.study.report import ReportSpec
from matchlift.reports import authored
from matchlift.reports.charts import drawing
from matchlift.reports.charts.drawing import Spec
from matchlift.reports.charts.theme import CONFIG
from matchlift.reports.names import fingerprint, slug
from matchlift.reports.render.quarto import Quarto

FOLDER = "author"
THEMES = (
    *("default", "cerulean", "cosmo", "cyborg", "darkly", "flatly", "journal", "litera", "lumen"),
    *("lux", "materia", "minty", "morph", "pulse", "quartz", "sandstone", "simplex", "sketchy"),
    *("slate", "solar", "spacelab", "superhero", "united", "vapor", "yeti", "zephyr"),
)
_SIGNATURES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"GIF8": ".gif"}
_CONTROL_KEYS = {"input", "name", "options", "labels", "min", "max", "step"}


class Extras:
    """`files` gains each of the `sources` as it is used, and `charts` each Altair chart.

    `citations` are the keys that may be cited, those of the report's own `references` among them.
    """

    def __init__(
        self, spec: ReportSpec, sources: Mapping[str, bytes], references: bytes, quarto: Quarto
    ) -> None:
        self.sources, self._spec, self._quarto = sources, spec, quarto
        self.files: dict[str, bytes] = {}
        self.charts: dict[str, Spec] = {}
        self.citations = set(re.findall(r"^@\w+\{([\w:-]+),", references.decode(), re.MULTILINE))
        self.bibliography = [self._bibliography(path) for path in spec.bibliography]
        self.theme = [self._theme(name) for name in spec.theme]

    def picture(self, path: str) -> str:
        """The address of a picture. That of a drawing has no ending: each format takes its own."""
        content, stem = self.sources[path], _stem(path)
        for signature, ending in _SIGNATURES.items():
            if content.startswith(signature):
                self.files[stem + ending] = content
                return stem + ending
        try:
            if path.lower().endswith(".json"):
                self.charts[stem] = _chart(json.loads(content))
                width = round(self._spec.figure_width * drawing.PIXELS_PER_INCH)
                forms = drawing.draw(self.charts[stem], width)
            else:
                forms = _drawing(content)
        except (ValueError, LookupError, ElementTree.ParseError, RecursionError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{quoted(path)} cannot be shown in the report: {cause}. Give a PNG, JPEG, GIF or "
                "SVG file, or an Altair chart that was saved with its data."
            ) from None
        self.files |= {f"{stem}.{ending}": form for ending, form in forms.items()}
        return stem

    def _source(self, key: str, path: str) -> bytes:
        if path not in self.sources:
            raise InputError(
                f"[report] {key} names {quoted(path)}, and there is no such file. Its path starts "
                "at the folder of the study file."
            )
        return self.sources[path]

    def _bibliography(self, path: str) -> str:
        text = authored.text_of(self._source("bibliography", path), path)
        try:
            tree = self._quarto.pandoc(["--from=biblatex", "--to=json"], text)
        except InputError as error:
            raise InputError(f"{quoted(path)} cannot be read as BibTeX. {error}") from None
        entries = json.loads(tree)["meta"].get("references", {}).get("c")
        if not entries:
            raise InputError(f"{quoted(path)} has no BibTeX entry. Give bibliography a .bib file.")
        if '"t":"Image"' in tree or any(map(_is_script, _addresses(entries))):
            raise InputError(f"An entry of {quoted(path)} holds a picture or a script. Remove it.")
        keys = (entry["c"]["id"]["c"] for entry in entries)
        self.citations |= {key for key in keys if re.fullmatch(r"\w[\w:./+-]*", key)}
        self.files[f"{_stem(path)}.bib"] = text.encode()
        return f"{_stem(path)}.bib"

    def _theme(self, name: str) -> str:
        if not name.endswith(authored.STYLE_SHEETS):
            if name not in THEMES:
                raise InputError(
                    f"[report] theme names {quoted(name)}. Give a .scss or .css file, or one of "
                    f"Quarto's themes: {listing(THEMES, len(THEMES))}."
                )
            return name
        self._source("theme", name)
        sheet = authored.style_sheet(name, self.sources.get)
        if "/*-- scss:" not in sheet:
            layer = "defaults" if "{" not in sheet else "rules"
            sheet = f"/*-- scss:{layer} --*/\n{sheet}"
        self.files[f"{_stem(name)}.scss"] = sheet.encode()
        return f"{_stem(name)}.scss"


def _stem(path: str) -> str:
    """The file's own name where that is plain, and never that of another file."""
    stem, ending = posixpath.splitext(path)
    if stem == slug(stem) and ending in (".png", ".jpg", ".gif", ".bib", ".scss"):
        return f"{FOLDER}/{stem}"
    return f"{FOLDER}/{slug(posixpath.basename(stem))}-{fingerprint(path)}"


def _settings(tree: Any, parent: str = "") -> Iterator[tuple[str, Any]]:
    """Every key in JSON with its value, but not those of the rows of a chart's data."""
    if isinstance(tree, list):
        for branch in tree:
            yield from _settings(branch, parent)
    elif isinstance(tree, dict):
        for key, value in tree.items():
            yield key, value
            if (parent, key) not in (("data", "values"), ("", "datasets")):
                yield from _settings(value, key or "unnamed")


def _addresses(entries: Any) -> Iterator[str]:
    """Where references lead: their `url` fields, and the links in their other fields."""
    for key, value in _settings(entries):
        if key == "url":
            yield str(value["c"])
        elif key == "c" and isinstance(value, list):
            nodes = (node for node in value if isinstance(node, dict))
            yield from (node["c"][2][0] for node in nodes if node.get("t") == "Link")


def _is_script(address: str) -> bool:
    return re.sub(r"[\x00- ]", "", address).lower().startswith(("javascript:", "data:"))


def _chart(spec: Any) -> Spec:
    if not isinstance(spec, dict) or not isinstance(spec.get("config", {}), dict):
        raise ValueError("it is not a Vega-Lite chart")
    for key, value in _settings(spec):
        if key in ("url", "href"):
            raise ValueError(f'its "{key}" leads outside the chart')
        if key == "bind" and isinstance(value, dict) and not value.keys() <= _CONTROL_KEYS:
            raise ValueError(f'its "bind" may hold only {listing(sorted(_CONTROL_KEYS), 9)}')
    # `usermeta` instructs the page that shows a chart, and not the chart.
    kept = {key: value for key, value in spec.items() if key != "usermeta"}
    return kept | {"config": CONFIG | spec.get("config", {})}


def _drawing(content: bytes) -> dict[str, bytes]:
    """An SVG that is complete in itself, with the forms that Typst and Word take."""
    root = ElementTree.fromstring(content)
    if not root.tag.endswith("svg"):
        raise ValueError("it is not a picture")
    for element in root.iter():
        links = [value for key, value in element.items() if key.endswith("href")]
        if not all(link.startswith(("#", "data:image/png", "data:image/jpeg")) for link in links):
            raise ValueError("it refers to another file")
        handlers = any(key.lower().startswith("on") for key in element.attrib)
        if handlers or element.tag.endswith(("script", "foreignObject")):
            raise ValueError("it holds a script or a web page")
        looks = " ".join([element.text or "", *element.attrib.values()])
        if re.search(r"""url\((?!["']?(#|data:))|@import""", looks, re.IGNORECASE):
            raise ValueError("it refers to another file")
    svg = authored.text_of(content, "The drawing")
    return {
        "svg": svg.encode(),
        "pdf": vl_convert.svg_to_pdf(svg),
        "png": vl_convert.svg_to_png(svg, ppi=drawing.DOTS_PER_INCH),
    }
