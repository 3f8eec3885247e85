"""The part of a study that reads reasoning trails."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from matchlift.data.errors import listing
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.section import Section


def _keyword(text: str) -> str:
    if "*" in text:
        raise ValueError(f'"{text}" has a wildcard. Drop the *: a stem matches any ending')
    if not any(letter.isalnum() for letter in text):
        raise ValueError(f'"{text}" has no letter or digit to look for')
    return text.strip()


def _name(text: str) -> str:
    if not text or not all(letter.isalnum() or letter in "_-" for letter in text):
        raise ValueError(f'"{text}" cannot name a column or a file. Use letters, digits, _ and -')
    return text


Keyword = Annotated[str, Field(max_length=200), AfterValidator(_keyword)]
Name = Annotated[str, Field(max_length=60), AfterValidator(_name)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Tag(Section):
    """Keywords that mark a trail, in any case.

    A stem matches the start of a word. A phrase or an exclusion matches whole words, with or
    without a plural ending. Excluded words are set aside before the search.
    """

    stems: tuple[Keyword, ...] = Field(default=(), max_length=500)
    phrases: tuple[Keyword, ...] = Field(default=(), max_length=500)
    exclude: tuple[Keyword, ...] = Field(default=(), max_length=500)
    labelled_by: str | None = None

    @model_validator(mode="after")
    def _has_keywords(self) -> Self:
        if not self.stems and not self.phrases:
            raise ValueError('a tag needs stems or phrases, such as stems = ["ethic"]')
        return self


class Failure(Section):
    """What the three ways to fail mean in this study.

    `factor` is the prompt that should bring out `tag`. Reasoning counts as appearing at a tag rate
    of `unprompted` without it and `prompted` with it. A change in `outcome` smaller than `rope`
    counts as nothing. An answer is yes or no once it is as probable as `certainty`.
    """

    tag: str
    factor: str
    level: str | None = None
    outcome: str | None = None
    unprompted: Share = 0.05
    prompted: Share = 0.1
    rope: PositiveFloat | None = None
    certainty: float = Field(default=0.95, gt=0.5, lt=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.unprompted > self.prompted:
            raise ValueError("unprompted is above prompted. Lower it, or raise prompted")
        return self


class Coder(ModelSpec):
    """A model that applies the codebook, and its weight in the vote."""

    weight: PositiveFloat = 1.0


class Codebook(Section):
    """Codes with their definitions. At most one code of each `exclusive` group fits a trail.

    Coders read `per_stratum` trails of each model and cell; with `tag`, tagged trails only.
    The codes in `outcomes` are analysed as outcomes of the trials whose trails were read.
    """

    codes: dict[Name, Annotated[str, Field(min_length=1)]] = Field(min_length=1, max_length=200)
    exclusive: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    instructions: str = ""
    tag: str | None = None
    per_stratum: int = Field(default=20, ge=1)
    coders: dict[str, Coder] = Field(default_factory=dict)
    run: RunSpec = RunSpec()
    outcomes: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _groups_hold_codes(self) -> Self:
        if stray := [code for code in self.outcomes if code not in self.codes]:
            raise ValueError(
                f"outcomes lists {listing(stray)}, and the codes are: {listing(self.codes, 30)}"
            )
        grouped: set[str] = set()
        for group, codes in self.exclusive.items():
            if len(codes) < 2:
                raise ValueError(f'the exclusive group "{group}" needs two codes or more')
            for code in codes:
                if code not in self.codes:
                    raise ValueError(
                        f'the exclusive group "{group}" lists "{code}", which is not a code. '
                        f"The codes are: {listing(self.codes)}"
                    )
                if code in grouped:
                    raise ValueError(f'"{code}" is listed twice in exclusive. List it once')
                grouped.add(code)
        return self


class TrailsSpec(Section):
    """Keyword tags, the codebook and what is asked of them.

    `column` holds the reasoning. `folder`, relative to the study file, holds labels and codes.
    `prompts` gives each factor's own text, where the study does not hold it elsewhere.
    """

    column: str = "reasoning"
    folder: str = "trails"
    quotes: int = Field(default=1, ge=0, le=10)
    tags: dict[Name, Tag] = Field(default_factory=dict, max_length=100)
    prompts: dict[str, str] = Field(default_factory=dict)
    failure: Failure | None = None
    codebook: Codebook | None = None

    @model_validator(mode="after")
    def _tags_exist(self) -> Self:
        for key, part in (("failure", self.failure), ("codebook", self.codebook)):
            if part is not None and part.tag is not None and part.tag not in self.tags:
                raise ValueError(
                    f'{key}.tag is "{part.tag}", but there is no [trails.tags.{part.tag}]. '
                    f"The tags are: {listing(self.tags) or 'none'}"
                )
        return self
