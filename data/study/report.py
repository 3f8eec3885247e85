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

    name: str
    affiliation: str | None = None


class OwnSection(Section):
    """Markdown by the author, placed after one of the report's sections."""

    title: str
    text: str
    after: Place = "answer"


class Labels(Section):
    """Names to print in place of those in the data. `levels` is by factor, then by level."""

    models: dict[str, str] = Field(default_factory=dict)
    outcomes: dict[str, str] = Field(default_factory=dict)
    factors: dict[str, str] = Field(default_factory=dict)
    levels: dict[str, dict[str, str]] = Field(default_factory=dict)
    groups: dict[str, str] = Field(default_factory=dict)


class Order(Section):
    """What comes first, by its name in the data. Whatever is not listed follows."""

    models: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    levels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    groups: tuple[str, ...] = ()


class ReportSpec(Section):
    """The author's own words, which every version carries.

    Page one opens with `question`, and leads with `primary_contrast` on `primary_outcome`.
    `figure_width` is in inches. `board_columns` draws numbered positions as a board that wide.
    `prefix` goes before the names of macros, variables and labels, so that studies can share a
    paper. `unpooled_marks` draws the unpooled intervals in forest plots.
    """

    title: str | None = flag(Topic.REPORT, "TEXT", "The report's title.")
    authors: tuple[str | Author, ...] = ()
    abstract: str | None = None
    question: str | None = None
    primary_outcome: str | None = None
    primary_contrast: str | None = None
    labels: Labels = Labels()
    order: Order = Order()
    sections: tuple[OwnSection, ...] = ()
    figure_width: float = Field(default=6.0, ge=3.0, le=7.5)
    board_columns: int | None = Field(default=None, ge=1, le=20)
    prefix: str | None = Field(default=None, pattern="^[a-z]+$")
    unpooled_marks: bool = True
    table_columns: tuple[TableColumn, ...] | None = None
    lower_is_better: tuple[str, ...] = ()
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
