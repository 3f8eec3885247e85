"""The replies that the episodes already hold, as trials. Nothing is run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.files import file_sha256
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part
from matchlift.data.results.replay import EpisodesRow, SelectionRow
from matchlift.data.runs.replies import split_reply
from matchlift.data.study import Study
from matchlift.harness.core.interface import Value
from matchlift.harness.core.scoring import stopped_short
from matchlift.harness.tasks.replay.calls import call_counts, how_column, score_calls
from matchlift.harness.tasks.replay.edits.passages import passages
from matchlift.harness.tasks.replay.episodes.chosen import ChosenEpisodes, calls_of
from matchlift.harness.tasks.replay.episodes.episode import Episode, RecordedReply, number
from matchlift.harness.tasks.replay.episodes.json_files import json_files

UNNAMED = "recorded"

RECORDED = FindingKind(
    "recorded-replies",
    "qualify",
    "The {n} replies were recorded elsewhere: matchlift sent no request, and cannot vouch for how "
    "they were collected.",
    "{edited:?{edited} of them answered a prompt that their own harness had edited. }"
    "{steps:?{steps} took several steps, and the calls of every step are read; a fresh replay has "
    "one request only.}",
    severity="note",
)
UNANSWERED = FindingKind(
    "missing-replies",
    "qualify",
    "{n} of the {total} recordings hold no reply and are left out.",
    "If they are failed requests, the rest may not stand for them.",
)


@dataclass(frozen=True)
class Recorded:
    """The trials, what a report says about them, and the SHA-256 of each file that was read."""

    frame: pl.DataFrame
    part: Part
    files: Mapping[str, str]


def as_recorded(study: Study) -> Study:
    """The study of the recorded replies: without the edits, and whatever rests on their factors."""
    if study.replay is None:
        raise InputError(
            "--recorded reads the replies in a replay study's episodes, and this source has no "
            "[replay] section. `matchlift init replay DIR --episodes PATH` writes one."
        )
    factors = {
        name: level for name, level in study.factors.items() if name not in study.replay.edits
    }
    trails = study.trails
    if trails is not None:
        failure = trails.failure if trails.failure and trails.failure.factor in factors else None
        prompts = {name: text for name, text in trails.prompts.items() if name in factors}
        trails = trails.model_copy(
            update={"failure": failure, "prompts": prompts}
            | {"codebook": None, "folder": trails.folder.removesuffix("-recorded") + "-recorded"}
        )
    return study.model_copy(
        update={
            "replay": study.replay.model_copy(update={"recorded": True, "edits": {}}),
            "factors": factors,
            "contrasts": {k: spec for k, spec in study.contrasts.items() if spec.factor in factors},
            "subgroup": study.subgroup if factors else None,
            "trails": trails,
            "models": {},
            # Graders that were declared for fresh replies have not read these.
            "graders": study.graders if study.replay.recorded else {},
            "outcomes": {
                name: spec
                for name, spec in study.outcomes.items()
                if study.replay.recorded or not study.graded_by(name)
            },
            "run": None,
        }
    )


def read_recorded(folder: Path, study: Study) -> Recorded:
    """One trial for each recorded reply, scored by the rule that scores a fresh one."""
    chosen = ChosenEpisodes(as_recorded(study), folder)
    rows, fields, lengths = [], [], {}
    seen: Counter[tuple[Value, str]] = Counter()
    counts: Counter[str] = Counter()
    for episode in chosen.episodes():
        if (answer := episode.answer) is None:
            counts["unanswered"] += 1
            continue
        row = _row(episode, answer, chosen)
        seen[row["model"], episode.id] += 1
        rows.append(row | {"repetition": seen[row["model"], episode.id]})
        fields.append(episode.fields)
        texts = passages(episode.messages, episode.tools)
        lengths[episode.id] = sum(len(passage.text) for passage in texts)
        counts.update(edited=answer.edited, steps=len(answer.messages) > 1)
    if not rows:
        raise InputError(
            f"{chosen.path}: no episode holds a reply. Record each as `response`, or as a last "
            "message of the assistant, or collect new ones with `matchlift run`."
        )
    rows = [row | columns for row, columns in zip(rows, chosen.columns(fields), strict=True)]
    types = {name: pl.Float64() for name in chosen.rules} | {"reasoning": pl.String()}
    frame = pl.DataFrame(rows, infer_schema_length=None, schema_overrides=types)
    episodes = EpisodesRow(
        n_records=chosen.n_records,
        n_episodes=len(lengths),
        n_chars=round(median(lengths.values())),
    )
    findings = (*chosen.findings(), *_findings(len(rows), counts))
    about = Part(rows=[episodes, *chosen.counts()], findings=findings, always=(SelectionRow,))
    hashes = {name: file_sha256(file) for name, file in recorded_files(folder, study).items()}
    return Recorded(frame, Part.join([about, call_counts(frame, study)]), hashes)


def recorded_files(folder: Path, study: Study) -> dict[str, Path]:
    """The files that `read_recorded` reads, by names that do not depend on where they lie."""
    chosen = ChosenEpisodes(study, folder)
    inside = f"{chosen.path.name}/" if chosen.path.is_dir() else ""
    files = {inside + name: file for name, file in json_files(chosen.path).items()}
    if chosen.spec.select and (table := chosen.spec.select.trajectories):
        files[Path(table).name] = chosen.resolved(table)
    return files


def _row(episode: Episode, answer: RecordedReply, chosen: ChosenEpisodes) -> dict[str, Value]:
    score = score_calls(chosen.rules, calls_of(answer.messages), episode.fields)
    refused = "refused" if answer.messages[-1].get("refusal") else None
    status = refused or stopped_short(answer.finish_reason) or score.status
    outputs = [column for name in chosen.rules for column in (name, how_column(name))]
    thoughts = (split_reply(message).reasoning for message in answer.messages)
    tokens = {name: number(getattr(answer, name)) for name in ("input_tokens", "output_tokens")}
    return {
        "model": answer.model or UNNAMED,
        "item": episode.id,
        "status": status,
        **{name: score.values[name] if status == score.status else None for name in outputs},
        "reasoning": "\n\n".join(filter(None, thoughts)) or None,
        **{name: None if n is None else int(n) for name, n in tokens.items()},
    }


def _findings(n: int, counts: Mapping[str, int]) -> Iterator[Finding]:
    yield RECORDED(n=n, edited=counts["edited"], steps=counts["steps"])
    if counts["unanswered"]:
        yield UNANSWERED(n=counts["unanswered"], total=n + counts["unanswered"])
