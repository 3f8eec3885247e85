"""A report's parts in order, with every figure and table under a name of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from altair.utils.schemapi import debug_mode

from matchlift.data.findings import Finding
from matchlift.reports import document as doc
from matchlift.reports import opening, presenter
from matchlift.reports.blocks.callouts import notices
from matchlift.reports.names import slug
from matchlift.reports.presenter import sections as questions
from matchlift.reports.sections import Writer, writers
from matchlift.reports.view import View

PARTS = ("summary", "body", "appendix")
# These go to the appendix of a study that is about something else, such as a regression.
OF_MEANS = ("effects", "changes", "models")


@dataclass(frozen=True)
class Outline:
    """`opening` comes before the first section."""

    title: str
    opening: Sequence[doc.Block]
    sections: Sequence[doc.Section]

    def blocks(self) -> Iterator[doc.Block]:
        """Every block, in order."""
        yield from doc.walk(self.opening)
        for section in self.sections:
            yield from doc.walk(section.blocks)

    @property
    def figures(self) -> list[doc.Figure]:
        """Every figure, in order."""
        return [block for block in self.blocks() if isinstance(block, doc.Figure)]

    @property
    def tables(self) -> list[doc.Table]:
        """Every table that has a name, in order."""
        return [block for block in self.blocks() if isinstance(block, doc.Table) and block.name]

    @property
    def references(self) -> set[str]:
        """What a cross-reference can name."""
        return (
            {f"fig-{figure.name}" for figure in self.figures if figure.printed}
            | {f"tbl-{table.name}" for table in self.tables if table.most}
            | {f"sec-{section.name}" for section in self.sections}
        )


def outline(
    view: View, changed: Sequence[doc.Block] = (), is_wanted: Callable[[str], bool] | None = None
) -> Outline:
    """The report of these results; `changed` says how they differ from the last version's.

    `is_wanted` says of a path such as `tables/NAME` whether it is to be exported beside the report.
    """
    sections = [doc.Section("revision", "What changed in this version", changed, "appendix")]
    for place, writer in writers().items():
        # Altair would otherwise check each object against its schema as it is made.
        with debug_mode(False):
            sections += _written(view, place, writer)
        sections += [
            doc.Section(
                f"own-{slug(authored.title)}",
                authored.title,
                [doc.Markdown(authored.text)],
                "body" if writer.body else "appendix",
            )
            for authored in view.study.report.sections
            if authored.after == place and authored.text.strip()
        ]
    if is_wanted:
        with debug_mode(False):
            exports = list(questions.of_each_group(view, is_wanted))
        sections.append(doc.Section("groups", "", exports, "appendix"))
    sections.sort(key=lambda section: PARTS.index(section.part))
    return Outline(
        opening.title(view), opening.blocks(view), _named(_each_finding_once(view, sections))
    )


def _written(view: View, place: str, writer: Writer) -> list[doc.Section]:
    """A section's two parts. The first that has any block goes by the section's own name."""

    def titled(title: str | Callable[[View], str]) -> str:
        return title if isinstance(title, str) else title(view)

    main, rest = questions.blocks(view, place)
    body = doc.rewritten([*(writer.body(view) if writer.body else ()), *main], lambda part: [part])
    appendix = [*writer.appendix(view), *rest]
    if place in OF_MEANS and presenter.leading(view):
        body, appendix = [], [*body, *appendix]
    return [
        doc.Section(place, titled(writer.title), body, "summary" if place == "answer" else "body"),
        doc.Section(
            f"{place}-appendix" if body else place,
            titled(writer.appendix_title or writer.title),
            appendix,
            "appendix",
        ),
    ]


def _each_finding_once(view: View, sections: list[doc.Section]) -> list[doc.Section]:
    """A finding is printed where it is first placed, or else in the review."""
    blocks = doc.walk([block for section in sections for block in section.blocks])
    placed = {
        finding for block in blocks if isinstance(block, doc.Findings) for finding in block.findings
    }
    rest = doc.Findings([finding for finding in view.findings() if finding not in placed])
    printed: set[Finding] = set()

    def spelt(block: doc.Block) -> Sequence[doc.Block]:
        if not isinstance(block, doc.Findings):
            return [block]
        fresh = [finding for finding in block.findings if finding not in printed]
        printed.update(fresh)
        return notices(view, replace(block, findings=fresh))

    written = []
    for section in sections:
        parts = list(section.blocks)
        if section.name == "review" and section.part == "appendix":
            parts.append(rest)
        written.append(replace(section, blocks=doc.rewritten(parts, spelt)))
    return written


def _named(sections: list[doc.Section]) -> list[doc.Section]:
    """Without what is empty, and with a number after any name that is already taken."""
    taken: set[tuple[type, str]] = set()

    def unique[T: (doc.Section, doc.Figure, doc.Table)](part: T) -> T:
        name, copy = part.name, 1
        while (type(part), name) in taken:
            copy += 1
            name = f"{part.name}-{copy}"
        taken.add((type(part), name))
        return replace(part, name=name)

    def block(part: doc.Block) -> list[doc.Block]:
        if isinstance(part, doc.Figure):
            return [unique(part)]
        if isinstance(part, doc.Table) and part.name:
            return [unique(part)]
        return [] if _empty(part) else [part]

    kept = [replace(section, blocks=doc.rewritten(section.blocks, block)) for section in sections]
    named: list[doc.Section] = []
    for section in kept:
        if named and not any(map(_printed, doc.walk(section.blocks))):
            # What is only exported needs no heading.
            rest = [inner for inner in doc.walk(section.blocks) if not isinstance(inner, doc.Tabs)]
            named[-1] = replace(named[-1], blocks=[*named[-1].blocks, *rest])
        else:
            named.append(unique(section))
    return named


def _printed(block: doc.Block) -> bool:
    if isinstance(block, doc.Table):
        return block.most > 0
    return block.printed if isinstance(block, doc.Figure) else not isinstance(block, doc.Tabs)


def _empty(block: doc.Block) -> bool:
    return isinstance(block, doc.Bullets | doc.Notice) and not block.items
