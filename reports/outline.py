"""A report's parts in order, with every figure and table under a name of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from altair.utils.schemapi import debug_mode

from matchlift.reports import document as doc
from matchlift.reports import opening
from matchlift.reports.blocks.callouts import notices
from matchlift.reports.names import slug
from matchlift.reports.sections import writers
from matchlift.reports.view import View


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


def outline(view: View, changed: Sequence[doc.Block] = ()) -> Outline:
    """The report of these results; `changed` says how they differ from the last version's."""
    sections = []
    for place, writer in writers().items():
        title = writer.title if isinstance(writer.title, str) else writer.title(view)
        # Altair would otherwise check each object against its schema as it is made.
        with debug_mode(False):
            sections.append(doc.Section(place, title, writer.write(view)))
        sections += [
            doc.Section(f"own-{slug(own.title)}", own.title, [doc.Markdown(own.text)])
            for own in view.study.report.sections
            if own.after == place and own.text.strip()
        ]
        if place == "answer":
            sections.append(doc.Section("revision", "What changed in this version", changed))
    sections = [
        replace(section, blocks=doc.rewritten(section.blocks, lambda block: _spelt(view, block)))
        for section in _with_each_finding(view, sections)
    ]
    return Outline(opening.title(view), opening.blocks(view), _named(sections))


def _with_each_finding(view: View, sections: list[doc.Section]) -> list[doc.Section]:
    """A finding that no section put beside its claim goes into the summary or the review.

    The summary takes the warnings that bear on every outcome.
    """
    placed = {
        finding
        for section in sections
        for block in doc.walk(section.blocks)
        if isinstance(block, doc.Findings)
        for finding in block.findings
    }
    rest = [finding for finding in view.findings() if finding not in placed]
    general = [each for each in rest if each.severity != "note" and not each.outcome]
    extra = {
        "answer": doc.Findings(general, most=2),
        "review": doc.Findings([each for each in rest if each not in general]),
    }
    return [
        replace(section, blocks=[*section.blocks, extra.pop(section.name)])
        if section.name in extra
        else section
        for section in sections
    ]


def _spelt(view: View, block: doc.Block) -> Sequence[doc.Block]:
    return notices(view, block) if isinstance(block, doc.Findings) else [block]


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
    return [unique(section) for section in kept if section.blocks]


def _empty(block: doc.Block) -> bool:
    match block:
        case doc.Bullets(items) | doc.Notice(items=items):
            return not items
        case _:
            return False
