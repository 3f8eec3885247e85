"""The reference document that styles the Word file. The styles are kept here as text."""

import io
import zipfile
from xml.dom import minidom

STYLES = "word/styles.xml"


def restyled(document: bytes, styles: str) -> bytes:
    """The document with `styles`, a style sheet, in place of those of the same name."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(document)) as source, zipfile.ZipFile(result, "w") as copy:
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename == STYLES:
                content = _merged(content, styles)
            # With no date, so that the same styles give the same file.
            copy.writestr(zipfile.ZipInfo(entry.filename), content, zipfile.ZIP_DEFLATED)
    return result.getvalue()


def _merged(sheet: bytes, styles: str) -> bytes:
    """The DOM keeps namespace prefixes as they are, and Word refers to them by name."""
    document = minidom.parseString(sheet)
    [root] = document.getElementsByTagName("w:styles")
    for tag in ("w:docDefaults", "w:style"):
        old = {each.getAttribute("w:styleId"): each for each in root.getElementsByTagName(tag)}
        for style in minidom.parseString(styles).getElementsByTagName(tag):
            if replaced := old.get(style.getAttribute("w:styleId")):
                root.replaceChild(style, replaced)
            else:
                root.appendChild(style)
    return document.toxml("UTF-8")
