"""The part of a study that the author writes for the report."""

from typing import Literal

from pydantic import Field

from matchlift.data.study.flags import Topic, flag
from matchlift.data.study.section import Section

# The report's own sections, in order. reports/sections has a module for each.
type Place = Literal[
    "answer",
    "design",
    "materials",
    "effects",
    "trends",
    "attributes",
    "traits",
    "wordings",
    "grading",
    "robustness",
    "ratios",
    "grades",
    "passes",
    "changes",
    "models",
    "positions",
    "trails",
    "limits",
    "replay",
    "throws",
    "review",
    "protocol",
    "methods",
    "diagnostics",
    "provenance",
]
type TableColumn = Literal[
    "control", "treated", "interval", "unpooled", "joint", "probability", "items", "verdict"
]


class Author(Section):
    """One line under the title."""

    name: str = Field(description="The author's name.")
    affiliation: str | None = Field(default=None, description="The author's institution.")


class OwnSection(Section):
    """Markdown by the author, placed after one of the report's sections."""

    title: str = Field(description="The section's heading.")
    text: str = Field(description="Its text, in Markdown.")
    after: Place = Field(
        default="answer",
        description='The section that it follows, such as "effects", "models" or "limits".',
    )


class Labels(Section):
    """Names to print in place of those in the data."""

    models: dict[str, str] = Field(
        default_factory=dict, description='As in { "org/m-7b" = "M 7B" }.'
    )
    outcomes: dict[str, str] = Field(default_factory=dict, description="The same, for outcomes.")
    factors: dict[str, str] = Field(default_factory=dict, description="The same, for factors.")
    levels: dict[str, dict[str, str]] = Field(
        default_factory=dict, description='As in { hint = { 1 = "a hint" } }.'
    )
    groups: dict[str, str] = Field(
        default_factory=dict, description="The same, for the values of `by`."
    )


class Order(Section):
    """What comes first, by its name in the data. Whatever is not listed follows."""

    models: tuple[str, ...] = Field(default=(), description="A list of models.")
    outcomes: tuple[str, ...] = Field(default=(), description="A list of outcomes.")
    levels: dict[str, tuple[str, ...]] = Field(
        default_factory=dict, description="A list of levels for each factor."
    )
    groups: tuple[str, ...] = Field(default=(), description="A list of values of `by`.")


class ReportSpec(Section):
    """The author's own words and choices, which every version of the report carries."""

    title: str | None = flag(Topic.REPORT, "TEXT", "The report's title.")
    authors: tuple[str | Author, ...] = Field(
        default=(), description="Names, or tables with a name and an affiliation."
    )
    abstract: str | None = Field(default=None, description="The abstract, in Markdown.")
    question: str | None = Field(default=None, description="The question that opens page one.")
    primary_outcome: str | None = Field(
        default=None, description="The outcome that page one leads with."
    )
    primary_contrast: str | None = Field(
        default=None, description="The term or level that page one leads with."
    )
    labels: Labels = Labels()
    order: Order = Order()
    sections: tuple[OwnSection, ...] = ()
    figure_width: float = Field(
        default=6.0, ge=3.0, le=7.5, description="The width of figures and tables, in inches."
    )
    board_columns: int | None = Field(
        default=None, ge=1, le=20, description="Draw numbered positions as a board this wide."
    )
    prefix: str | None = Field(
        default=None,
        pattern="^[a-z]+$",
        description="Letters that start the names of macros and labels, so that studies can "
        "share a paper.",
    )
    unpooled_marks: bool = Field(
        default=True, description="Draw the unpooled intervals in forest plots."
    )
    table_columns: tuple[TableColumn, ...] | None = Field(
        default=None,
        description='What stands beside each effect: any of "control", "treated", "interval", '
        '"unpooled", "joint", "probability", "items" and "verdict".',
    )
    lower_is_better: tuple[str, ...] = Field(
        default=(), description="Outcomes whose lowest mean is the best."
    )
    bibliography: tuple[str, ...] = Field(
        default=(), description="BibTeX files whose keys the abstract and the sections may cite."
    )
    theme: tuple[str, ...] = Field(
        default=(),
        description='The look of the web page: one of Quarto\'s themes, such as "cosmo", and any '
        ".scss or .css files.",
    )
    export_all: bool = Field(
        default=False,
        description="Write every table, figure and macro in every form, whether printed or not.",
    )
