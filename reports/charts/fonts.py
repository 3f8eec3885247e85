"""Whether this machine can draw the letters in a report."""

import re

import vl_convert

SCRIPTS = {
    "Chinese or Japanese": "[\u3040-\u30ff\u4e00-\u9fff]",
    "Korean": "[\uac00-\ud7a3]",
}


def missing_fonts(text: str) -> list[str]:
    """A remedy for each script in `text` that no installed font has."""
    return [
        f"No installed font has the {script} letters in this report, so the PDF and the figure "
        "files show boxes for them. Install one (Noto Sans CJK; fonts-noto-cjk on Debian), "
        "delete this version's folder and run again."
        for script, letters in SCRIPTS.items()
        if (found := re.search(letters, text)) and not drawable(found[0])
    ]


def drawable(letter: str) -> bool:
    """A letter that no font has is drawn just as a code point that Unicode never assigned."""

    def drawn(sign: str) -> bytes:
        svg = '<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">'
        return vl_convert.svg_to_png(
            f'{svg}<text y="18" font-family="Liberation Sans">{sign}</text></svg>'
        )

    return drawn(letter) != drawn("\U000e0fff")
