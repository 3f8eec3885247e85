"""Replay as a task for the runner: every episode, in every cell, several times."""

import json
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from statistics import median
from threading import Lock

from matchlift.data import limits
from matchlift.data.errors import InputError, listing
from matchlift.data.files import sha256
from matchlift.data.findings import FindingKind
from matchlift.data.results import Part
from matchlift.data.results.replay import EditRow, EpisodesRow, PhraseRow, SelectionRow
from matchlift.data.study import Study
from matchlift.data.study.replay import ReplaySpec
from matchlift.data.trials import cell_name
from matchlift.harness.core.interface import Json, Player, Reply, Request, Score, Task, Trial, Value
from matchlift.harness.tasks.replay.calls import (
    check_offered,
    check_unchanged,
    holds_no_decision,
    how_column,
    score_calls,
)
from matchlift.harness.tasks.replay.edits.counts import EditCounts
from matchlift.harness.tasks.replay.edits.editor import Change, Editor, applied
from matchlift.harness.tasks.replay.edits.passages import tool_names
from matchlift.harness.tasks.replay.episodes.chosen import ChosenEpisodes
from matchlift.harness.tasks.replay.episodes.episode import Episode, prompt_json, read_tools
from matchlift.harness.tasks.replay.episodes.messages import Message, take_signatures
from matchlift.harness.tasks.replay.players import scripted_players

RECONSTRUCTED = FindingKind(
    "reconstructed-tools",
    "qualify",
    "Episodes that were recorded without their tool schemas ({n} of {total}) are replayed with "
    "reconstructed ones ({tools}).",
    "Every cell has these, so the cells compare fairly, but effects may differ under the real "
    "tools.",
    remedy="Put the real schemas in the tools file if you have them.",
    severity="note",
)


@dataclass(slots=True)
class SpooledEpisode:
    """An episode without its prompt, which is `size` bytes at `offset` in the task's spool."""

    id: str
    where: str
    fields: dict[str, Value]
    changes: Sequence[Change]
    sha256: str
    offset: int
    size: int


class ReplayTask(Task):
    """Prompts wait in a temporary file: few are in memory, and none can change during a run."""

    def __init__(self, study: Study, folder: Path) -> None:
        self.chosen = ChosenEpisodes(study, folder)
        spec = self.chosen.spec
        self.cells = _cells(study, spec)
        self.editor = Editor(spec.edits)
        self.edit_counts = EditCounts(self.editor, self.cells)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._reading = Lock()
        self._last: tuple[object, Request] | None = None
        self._supplied = read_tools(self.chosen.resolved(spec.tools)) if spec.tools else []
        self._n_supplied = 0
        self._offered: dict[str, None] = {}
        self._kept: dict[str, SpooledEpisode] = {}
        for episode in self.chosen.episodes():
            self._add(episode)
        check_unchanged(list(self._offered), spec.outcomes)
        self.edit_counts.check()
        self.episodes = [self._kept[name] for name in sorted(self._kept)]
        self._trials = self._planned()
        self._players = scripted_players(study, self.chosen.spec, self.chosen.rules)

    def trials(self) -> Sequence[Trial]:
        return self._trials

    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]] = ()) -> Request:
        if (last := self._last) is not None and last[0] is trial.state:
            return last[1]
        kept, cell = trial.state
        messages, tools = applied(*self.prompt(kept), self.editor.in_cell(kept.changes, cell))
        request = Request(messages, tools, signatures=take_signatures(messages))
        self._last = trial.state, request
        return request

    def prompt(self, kept: SpooledEpisode) -> tuple[list[Message], list[Message]]:
        """An episode's messages and tools as they were recorded."""
        with self._reading:
            self._spool.seek(kept.offset)
            data = self._spool.read(kept.size)
        messages, tools = json.loads(data)
        return messages, tools

    def score(self, trial: Trial, reply: Reply) -> Score:
        if holds_no_decision(reply):
            return Score("malformed")
        return score_calls(self.chosen.rules, reply.tool_calls, trial.columns)

    def outputs(self) -> Mapping[str, type]:
        names = self.chosen.rules
        return dict.fromkeys(names, float) | dict.fromkeys(map(how_column, names), str)

    def scoring(self) -> Json:
        return {
            name: rule.spec.model_dump(mode="json")
            | {"bounds": rule.bounds and list(rule.bounds), "baseline": rule.baseline}
            for name, rule in self.chosen.rules.items()
        }

    def players(self) -> Mapping[str, Player]:
        return self._players

    def about(self) -> Part:
        counts = self.edit_counts
        findings = [*self.chosen.findings(), *counts.findings()]
        if self._n_supplied:
            tools, total = tool_names(self._supplied), len(self.episodes)
            findings.append(RECONSTRUCTED(n=self._n_supplied, total=total, tools=list(tools)[:8]))
        episodes = EpisodesRow(
            n_records=self.chosen.n_records,
            n_episodes=len(self.episodes),
            n_chars=round(median(counts.lengths)),
            n_cells=len(self.cells),
            n_repetitions=self.chosen.spec.repetitions,
            tools=", ".join(self._offered),
            reconstructed=", ".join(tool_names(self._supplied) if self._n_supplied else ()),
        )
        rows = [episodes, *self.chosen.counts(), *counts.edit_rows(), *counts.phrase_rows()]
        always = (EpisodesRow, SelectionRow, EditRow, PhraseRow)
        return Part(rows=rows, findings=tuple(findings), always=always)

    def _add(self, episode: Episode) -> None:
        recorded_tools = bool(episode.tools)
        episode = episode if recorded_tools else replace(episode, tools=self._supplied)
        data = prompt_json(episode)
        prompt_sha256 = sha256(data)
        if (earlier := self._kept.get(episode.id)) is not None:
            self._merge(earlier, episode, prompt_sha256)
            return
        check_offered(episode, self.chosen.spec.outcomes)
        self._offered |= dict.fromkeys(tool_names(episode.tools))
        self._n_supplied += not recorded_tools
        changes = self.editor.locate(episode)
        self.edit_counts.add(episode, changes)
        offset = self._spool.tell()
        self._spool.write(data)
        self._kept[episode.id] = SpooledEpisode(
            episode.id,
            episode.where,
            dict(episode.fields),
            changes,
            prompt_sha256,
            offset,
            len(data),
        )

    def _merge(self, earlier: SpooledEpisode, episode: Episode, prompt_sha256: str) -> None:
        """Several recordings of one prompt are one episode, with the fields that they agree on."""
        differing = [key for key, old in earlier.fields.items() if episode.fields.get(key) != old]
        needed = [name for name in differing if self.chosen.is_needed(name)]
        if prompt_sha256 != earlier.sha256 or needed:
            raise InputError(
                f'{earlier.where} and {episode.where} are both the episode "{episode.id}", but '
                f"differ in {listing(needed) or 'their prompts'}. List the fields that tell "
                "episodes apart as `id` under [replay], or remove one."
            )
        for name in differing:
            del earlier.fields[name]

    def _planned(self) -> list[Trial]:
        trials = []
        fields = self.chosen.columns([kept.fields for kept in self.episodes])
        for (kept, extra), cell in product(zip(self.episodes, fields, strict=True), self.cells):
            state = kept, cell
            trials += [
                Trial(
                    f"{kept.id}/{cell_name(cell)}/{repetition}",
                    {"item": kept.id, **cell, "repetition": repetition, **extra},
                    state=state,
                )
                for repetition in range(1, self.chosen.spec.repetitions + 1)
            ]
        return trials


def load_task(study: Study, folder: Path) -> ReplayTask:
    """The study's replay. Whatever is wrong with its episodes or edits is raised here."""
    if study.replay is not None and study.replay.recorded:
        raise InputError(
            "[replay] has recorded = true, so there is nothing to run: `matchlift report` reads "
            "the replies that the episodes hold. Remove that line to replay them."
        )
    return ReplayTask(study, folder)


def _cells(study: Study, spec: ReplaySpec) -> list[dict[str, str]]:
    """The full factorial of the factors that have edits, the all-control cell first."""
    for factor, edits in spec.edits.items():
        if factor not in study.factors:
            raise InputError(
                f'[replay.edits.{factor}] belongs to no factor. Add {factor} = "0" under '
                f"[factors], which has: {listing(study.factors) or 'nothing'}."
            )
        if all(edit.level == study.factors[factor] for edit in edits):
            raise InputError(
                f'[replay.edits.{factor}] has no edit at a level other than the control, "'
                f'{study.factors[factor]}". Give an edit another `level`.'
            )
    levels = {
        factor: list(dict.fromkeys([control, *(edit.level for edit in spec.edits[factor])]))
        for factor, control in study.factors.items()
        if factor in spec.edits
    }
    if (n := prod(map(len, levels.values()))) > limits.CELLS:
        raise InputError(
            f"The edits make {n:,} cells, and at most {limits.CELLS:,} can be replayed. Split the "
            "factors over several studies."
        )
    return [dict(zip(levels, cell, strict=True)) for cell in product(*levels.values())]
