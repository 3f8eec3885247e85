"""The Word file's styles, kept as text instead of in a binary reference document."""

import io
import re
import zipfile

STYLES = "word/styles.xml"


def restyled(document: bytes, styles: str) -> bytes:
    """The document with `styles`, one element a line, in place of those of the same name."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(document)) as source, zipfile.ZipFile(result, "w") as copy:
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename == STYLES:
                content = _merged(content.decode(), styles).encode()
            copy.writestr(entry, content)
    return result.getvalue()


def _merged(sheet: str, styles: str) -> str:
    defaults, *named = styles.splitlines()
    sheet = re.sub(r"<w:docDefaults>.*?</w:docDefaults>", defaults, sheet, flags=re.DOTALL)
    for name in re.findall(r'w:styleId="\w+"', styles):
        sheet = re.sub(rf"<w:style [^>]*{name}.*?</w:style>", "", sheet, flags=re.DOTALL)
    return sheet.replace("</w:styles>", "".join(named) + "</w:styles>")
