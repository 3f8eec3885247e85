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
    """Keywords that mark a trail, in any case."""

    stems: tuple[Keyword, ...] = Field(
        default=(), max_length=500, description="Beginnings of words."
    )
    phrases: tuple[Keyword, ...] = Field(
        default=(), max_length=500, description="Whole words, with or without a plural ending."
    )
    exclude: tuple[Keyword, ...] = Field(
        default=(), max_length=500, description="Whole words to set aside before the search."
    )
    labelled_by: str | None = Field(
        default=None, description="Who labelled the tag's sheet, for the report."
    )

    @model_validator(mode="after")
    def _has_keywords(self) -> Self:
        if not self.stems and not self.phrases:
            raise ValueError('a tag needs stems or phrases, such as stems = ["ethic"]')
        return self


class Failure(Section):
    """What the three ways to fail mean in this study."""

    tag: str = Field(description="The tag that marks the reasoning.")
    factor: str = Field(description="The prompt that should bring it out.")
    level: str | None = Field(default=None, description="That factor's level, if it has several.")
    outcome: str | None = Field(default=None, description="The outcome, if there are several.")
    unprompted: Share = Field(
        default=0.05, description="The tag rate that counts as appearing without the prompt."
    )
    prompted: Share = Field(
        default=0.1, description="The tag rate that counts as appearing with it."
    )
    rope: PositiveFloat | None = Field(
        default=None,
        description="A smaller change counts as nothing. By default, the outcome's rope.",
    )
    certainty: float = Field(
        default=0.95, gt=0.5, lt=1, description="How probable an answer must be to be given."
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.unprompted > self.prompted:
            raise ValueError("unprompted is above prompted. Lower it, or raise prompted")
        return self


class Coder(ModelSpec):
    """A model that applies the codebook, and its weight in the vote."""

    weight: PositiveFloat = Field(default=1.0, description="Its weight in the vote.")


class Codebook(Section):
    """Codes that models apply to a sample of the trails."""

    codes: dict[Name, Annotated[str, Field(min_length=1)]] = Field(
        min_length=1, max_length=200, description="Each code's definition."
    )
    exclusive: dict[str, tuple[str, ...]] = Field(
        default_factory=dict, description="Groups of codes of which at most one fits a trail."
    )
    instructions: str = Field(default="", description="Background that every coder is given.")
    tag: str | None = Field(default=None, description="Code only the trails that have this tag.")
    per_stratum: int = Field(
        default=20, ge=1, description="Trails to draw from each model and cell."
    )
    coders: dict[str, Coder] = Field(default_factory=dict)
    run: RunSpec = RunSpec()
    outcomes: tuple[str, ...] = Field(default=(), description="Codes to analyse as outcomes.")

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
    """Keyword tags, the codebook and what is asked of them."""

    column: str = Field(default="reasoning", description="The column that holds the reasoning.")
    folder: str = Field(default="trails", description="Where labels and codes go.")
    quotes: int = Field(
        default=1,
        ge=0,
        le=10,
        description="Trails to quote for each model and tag. 0 keeps all text out of the results.",
    )
    tags: dict[Name, Tag] = Field(default_factory=dict, max_length=100)
    prompts: dict[str, str] = Field(
        default_factory=dict,
        description="Each factor's own text, if the study lacks it, to check for the keywords.",
    )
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
