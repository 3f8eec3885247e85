"""What every table of study.toml has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Immutable, with no unknown keys; a level typed as a number is read as text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        # Most sections are only ever checked as parts of a study, and need no checker of their own.
        defer_build=True,
    )
