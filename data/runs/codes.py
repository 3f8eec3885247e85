"""The sample that model coders read and what they answered: codes.json in the trails' folder."""

import json
from pathlib import Path

from pydantic import Field, ValidationError

from matchlift.data.errors import InputError
from matchlift.data.files import json_sha256, write_durably
from matchlift.data.study.section import Section
from matchlift.data.study.trails import Codebook

FORMAT = 1
CODES = "codes.json"
MODEL_LABELLED = "model-labelled"


class Sampled(Section):
    """A trail in the sample, and the stratum of `size` trails from which it was drawn."""

    id: str
    stratum: int = Field(ge=0)
    size: int = Field(ge=1)


class Answers(Section):
    """One coder's codes by trail. A reply that could not be read is in `invalid`."""

    codes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    invalid: dict[str, str] = Field(default_factory=dict)
    cost: float | None = None


class Coding(Section):
    """Each coder's own answers, so that the vote can be taken again with other weights.

    `codebook` and `population` are fingerprints of the definitions and of the trails drawn from.
    """

    format: int = FORMAT
    labels: str = MODEL_LABELLED
    codebook: str
    population: str
    sample: tuple[Sampled, ...] = Field(min_length=1)
    coders: dict[str, Answers] = Field(default_factory=dict)

    def fingerprint(self) -> str:
        """Equal for two codings that put the same questions."""
        return _fingerprint([self.codebook, [trail.id for trail in self.sample]])


def codebook_fingerprint(codebook: Codebook) -> str:
    """Of what a coder is told; the coders and their weights are no part of it."""
    groups = sorted(sorted(codes) for codes in codebook.exclusive.values())
    return _fingerprint([sorted(codebook.codes.items()), groups, codebook.instructions])


def read_coding(folder: Path) -> Coding | None:
    """None before any coding."""
    path = folder / CODES
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{path} has format {content['format']}, and this matchlift reads format "
                f"{FORMAT}. Upgrade matchlift."
            )
        return Coding.model_validate(content)
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, RecursionError):
        raise InputError(
            f"{path} is damaged. Remove it and run `matchlift trails code`, which writes it again "
            "from the coders' log and repeats no request."
        ) from None


def write_coding(folder: Path, coding: Coding) -> None:
    """Whole or not at all."""
    write_durably(folder / CODES, (coding.model_dump_json(indent=1) + "\n").encode())


def _fingerprint(value: object) -> str:
    return json_sha256(value)[:12]
