"""Names for files, macros and variables that depend only on what they stand for."""

import hashlib
import re
import unicodedata

LONGEST = 32


def fingerprint(text: str, length: int = 5) -> str:
    """Letters that tell apart texts which read alike once they are simplified."""
    hashed = hashlib.sha256(text.encode(errors="replace")).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in hashed[:length])


def words(text: str) -> list[str]:
    """The runs of ASCII letters and digits in `text`, in lower case and without accents."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.findall(r"[a-z0-9]+", plain.lower())


def slug(text: str) -> str:
    """Lower-case words and hyphens, with a fingerprint where letters had to be left out."""
    name = "-".join(words(text))
    if name and text.isascii() and len(name) <= LONGEST:
        return name
    return f"{name[:LONGEST].rstrip('-')}-{fingerprint(text)}".lstrip("-")


def printable(text: str) -> str:
    """Text on one line. Controls and marks that reorder text are spelt out, as `\\x1b`."""
    line = re.sub(r"[ \t\n\r\x0b\x0c\x85\u2028\u2029]+", " ", text)
    hidden = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(hidden, lambda found: ascii(found[0])[1:-1], line)
