"""From whatever the user names as SOURCE to a study and the place of its trials."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, suggestion
from matchlift.data.results import folder
from matchlift.data.results.manifest import TRIALS, holds_results, read_manifest
from matchlift.data.runs.lock import LOCK
from matchlift.data.runs.log import PILOT
from matchlift.data.study import DataSpec, Study
from matchlift.data.study.file import STUDY_FILE, load_study

_HARNESS = ("run", "models", "games", "task", "replay")


@dataclass(frozen=True)
class Source:
    """A study and its trials.

    `data` is the path of a table, a log or a folder of them, the folder of a study whose trials
    the harness `collected`, or a frame. The study's own relative paths start at `base`. `home` is
    the folder of stored results that the study came from, and `options` are the flags or keywords
    that were laid over it. `declared_in` is the folder of the study that chose `data`, unless the
    user did.
    """

    study: Study
    data: Path | pl.DataFrame
    base: Path = Path()
    study_file: Path | None = None
    collected: bool = False
    default_out: Path | None = None
    home: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    declared_in: Path | None = None

    @property
    def saved_frame(self) -> Path | None:
        """The file in stored results that holds the trials, if they first came as a frame."""
        data = self.data
        if isinstance(data, Path) and data.name == TRIALS and holds_results(data.parent):
            return data
        return None

    @property
    def study_folder(self) -> Path | None:
        """The folder with the lock and the log, if the harness collected the trials."""
        return self.data if self.collected and isinstance(self.data, Path) else None

    def members(self) -> dict[str, "Source"]:
        """The studies that the source is made of, by name, if it is made of several."""
        assert isinstance(self.data, Path)
        members = {name: _at(_existing(self.data / name)) for name in self.study.data.studies or ()}
        for name, member in members.items():
            if member.study_file is None or member.study.data.studies:
                raise InputError(
                    f"{self.data / name} is not a single study, and only studies can be named "
                    "together. To analyse several tables or logs, name the folder that holds them."
                )
        return members

    def anchored(self) -> "Source":
        """The source with paths that no later change of the working folder can move."""
        data = self.data.absolute() if isinstance(self.data, Path) else self.data
        study_file = self.study_file and self.study_file.absolute()
        return replace(self, data=data, base=self.base.absolute(), study_file=study_file)


def locate(source: object, study_file: str | os.PathLike[str] | None = None) -> Source:
    """Find the trials. A `study_file` takes the place of the source's own study."""
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        distinct = list({path.resolve(): path for path in map(_existing, paths)}.values())
        found = _at(distinct[0]) if len(distinct) == 1 else _several(distinct)
    else:
        from matchlift.data.readers.frames import as_frame  # `run` needs no reader

        found = Source(Study(), as_frame(source).clone())
    if study_file is None:
        return found
    file = _existing(study_file)
    file = file / STUDY_FILE if file.is_dir() else file
    study = load_study(file)
    if found.study.data.studies or study.data.studies:
        study = study.with_data(studies=found.study.data.studies)
    if found.collected:
        # How the trials were collected is not for another file to say.
        study = study.model_copy(update={name: getattr(found.study, name) for name in _HARNESS})
    return replace(found, study=study, study_file=file, base=_base(file))


def _existing(named: str | os.PathLike[str]) -> Path:
    path = Path(named).expanduser()
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggestion(path.name, beside) or f" Check the path; this is {Path.cwd()}."
        raise InputError(f"{path}: there is no such file or folder.{hint}")
    return path


def _at(path: Path) -> Source:
    if path.is_dir() and ((path / STUDY_FILE).exists() or holds_results(path)):
        return _declared(path / STUDY_FILE)
    # A pilot's file is no table of results, even where nothing else has been collected.
    if any(path.glob(f"*/{LOCK}")) or any(path.glob(f"*/{PILOT.format('[0-9]*')}")):
        studies = sorted(file.parent for file in path.glob(f"*/{STUDY_FILE}"))
        if studies := [study for study in studies if not holds_results(study)]:
            return _several(studies)
    return _declared(path) if path.suffix.lower() == ".toml" else Source(Study(), path)


def _several(studies: list[Path]) -> Source:
    """Each study is known by its path from the folder that holds them all."""
    places = [Path(os.path.abspath(study)) for study in studies]  # noqa: PTH100 (links are kept)
    above = Path(os.path.commonpath([place.parent for place in places]))
    names = tuple(place.relative_to(above).as_posix() for place in places)
    parent = above.relative_to(Path.cwd()) if above.is_relative_to(Path.cwd()) else above
    return Source(Study(data=DataSpec(studies=names)), parent, parent)


def _base(file: Path) -> Path:
    """A version's study is a copy, whose paths start at the results folder."""
    return file.resolve().parents[2] if folder.is_version(file.parent) else file.parent


def _declared(file: Path) -> Source:
    """The trials that a study file names, or else those in its folder."""
    home = file.parent if holds_results(file.parent) else None
    if home:
        read_manifest(home)  # refuses a newer format before anything else is read
    study, base = load_study(file), _base(file)
    data = _shortest(base / Path(study.data.path or ".").expanduser())
    if home and (home / TRIALS).is_file() and study.data.path == TRIALS:
        data = home / TRIALS  # A version has its own.
    has_harness = bool(study.games or study.task or study.replay)
    collected = has_harness and (study.data.path is None or (data / STUDY_FILE).is_file())
    if home:
        out = None if folder.is_version(home) else home
    else:
        out = base / ("results" if file.name == STUDY_FILE else f"results-{file.stem}")
    return Source(study, data, base, file, collected, out, home, declared_in=base)


def _shortest(path: Path) -> Path:
    """`results/../trials.csv` as `trials.csv`, where no link makes those differ."""
    plain = Path(os.path.normpath(path))
    return plain if plain.resolve() == path.resolve() else path.resolve()


def with_paths(study: Study, data: str | None, moved: Callable[[str], str]) -> Study:
    """The study with another path to its trials, and its other paths `moved`."""
    trails = study.trails and study.trails.model_copy(update={"folder": moved(study.trails.folder)})
    graders = {
        name: grader.model_copy(update={"folder": moved(grader.place(name))})
        for name, grader in study.graders.items()
    }
    study = study.with_data(path=data).with_label_sheets(moved)
    return study.model_copy(update={"trails": trails, "graders": graders})


def seen_from(out: Path, target: Path) -> str:
    """Relative, so that a project can move as a whole, unless the two share only the root."""
    out, target = out.resolve(), target.parent.resolve() / target.name
    near = any(target.is_relative_to(place) for place in (out, *out.parents[:-1]))
    return Path(os.path.relpath(target, out) if near else target).as_posix()
