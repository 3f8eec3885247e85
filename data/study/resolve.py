"""Which outcomes a study has: those it names, those it implies, and what the options set for them.

A log may supply the outcomes, so this follows reading. What only the trials can tell, such as a
level's spelling or whether an outcome is binary, is left to `prepare`.
"""

from collections.abc import Iterable, Sequence

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.formula import parse_formula
from matchlift.data.statistics import built_in_statistics
from matchlift.data.study import CORRECT, EVERY_OUTCOME, FOLLOWED, Outcome, Study
from matchlift.data.trials.columns import match_column


def implied_outcomes(study: Study) -> list[str]:
    """Outcomes that need no column: `followed`, or `correct` where none is named, and the tags."""
    roles = study.columns
    if roles.imply_followed:
        return [FOLLOWED, *study.tags]
    return [*([CORRECT] if roles.imply_correct and not study.outcomes else []), *study.tags]


def with_definitions(study: Study, columns: Sequence[str]) -> Study:
    """The study with each outcome `NAME=SQL` taken apart, unless a column has that whole name."""
    outcomes: dict[str, Outcome] = {}
    for typed, spec in study.outcomes.items():
        name = typed
        if "=" in typed and not spec.sql and not match_column(columns, typed):
            name, sql = (part.strip() for part in typed.split("=", 1))
            if not (name and sql) or name[-1] in "<>!" or sql[0] == "=":
                raise InputError(
                    f"--outcome {quoted(typed, 200)} is no column, and no definition either. Give "
                    'it a name, as in --outcome "held=turns_held >= 5".'
                )
            spec = spec.model_copy(update={"sql": sql})
        if name in outcomes:
            raise InputError(f"Two outcomes are called {quoted(name)}. Give each its own name.")
        outcomes[name] = spec
    return study.model_copy(update={"outcomes": outcomes})


def all_outcomes(study: Study) -> dict[str, Outcome]:
    """The named outcomes and then the implied, with the options' settings laid over them."""
    names = dict(study.outcomes)
    if study.columns.imply_followed and (typed := match_column(list(names), FOLLOWED)):
        names = {FOLLOWED if name == typed else name: spec for name, spec in names.items()}
    outcomes = names | {name: Outcome() for name in implied_outcomes(study) if name not in names}
    for name, spec in _modelled(study).items():
        defined = {typed.partition("=")[0].strip() for typed in outcomes}
        if name not in outcomes and not match_column(list(defined), name):
            outcomes[name] = spec
    for name, override in sorted(study.overrides.items(), key=lambda o: o[0] != EVERY_OUTCOME):
        for setting, value in override.model_dump(exclude_none=True).items():
            for each in _meant(study, list(outcomes), name, setting):
                outcomes[each] = outcomes[each].model_copy(update={setting: value})
    return outcomes


def resolve(study: Study, *, tags: bool = False) -> Study:
    """The study with its implied outcomes named. Resolving it again changes nothing.

    `tags` is for trials that have a column for each tag.
    """
    outcomes = all_outcomes(study)
    for name in study.tags:
        if tags:
            outcomes[name] = _tag(name, outcomes[name])
        elif name not in study.outcomes:
            del outcomes[name]
    if study.columns.imply_followed:
        followed = {FOLLOWED: _followed(outcomes[FOLLOWED])}
        named = match_column(list(study.outcomes), FOLLOWED)
        outcomes = outcomes | followed if named else followed | outcomes | followed
    for name, spec in outcomes.items():
        if spec.kind == "matched" and not (name == FOLLOWED and study.columns.imply_followed):
            raise InputError(
                f'outcome {quoted(name)} has the kind "matched", which is only for "{FOLLOWED}" '
                "with --choice and --target. Give those columns, or remove the kind."
            )
    return study.model_copy(update={"outcomes": outcomes}).with_overrides({})


def with_graded(study: Study, graders: Iterable[str]) -> Study:
    """The study with these graders' scores as outcomes, on the scale of their verdicts."""
    outcomes = dict(study.outcomes)
    if not outcomes and CORRECT in implied_outcomes(study):
        outcomes[CORRECT] = Outcome()
    for name in graders:
        grader = study.graders[name]
        scores = grader.verdicts.values()
        bounds = None if grader.is_binary else (min(scores), max(scores))
        outcomes.setdefault(name, Outcome(bounds=bounds))
    return study.model_copy(update={"outcomes": outcomes})


def _modelled(study: Study) -> dict[str, Outcome]:
    """The outcomes that a formula or a statistic names."""
    outcomes = {name: Outcome() for each in built_in_statistics(study) for name in each.outcomes}
    if not study.formula:
        return outcomes
    outcome = parse_formula(study.formula).outcome
    return {outcome.name: Outcome(sql=outcome.sql)} | outcomes


def _meant(study: Study, outcomes: list[str], name: str, setting: str) -> list[str]:
    """A setting for all spares the tags and, where it is on a column's scale, `followed`."""
    if name == EVERY_OUTCOME:
        on_column = setting not in ("rope", "scale")
        derived = [FOLLOWED] if study.columns.imply_followed and on_column else []
        return [each for each in outcomes if each not in (*study.tags, *derived)]
    if study.columns.imply_followed and match_column([FOLLOWED], name):
        return [FOLLOWED]
    if name not in outcomes:
        # Before the table is read, a definition still stands under its whole text.
        if defined := [each for each in outcomes if each.partition("=")[0].strip() == name]:
            return defined
        raise InputError(
            f"--{setting.replace('_', '-')} names {quoted(name)}, which is not an outcome. "
            f"The outcomes are: {listing(outcomes)}."
            f"{suggestion(name, outcomes) or ' Add it with --outcome.'}"
        )
    return [name]


def _followed(spec: Outcome) -> Outcome:
    if spec.sql:
        raise InputError(
            f'"{FOLLOWED}" comes from --choice and --target. Give your own outcome another name.'
        )
    if spec.baseline or spec.invalid not in (None, 0, 1):
        raise InputError(
            f'"{FOLLOWED}" is 0 or 1, from --choice and --target, so it takes no baseline and '
            "its invalid trials can only be scored 0 or 1. Change that outcome's settings."
        )
    return spec.model_copy(update={"kind": "matched"})


def _tag(name: str, spec: Outcome) -> Outcome:
    if spec.invalid is not None:
        raise InputError(
            f'"{name}" is a tag, and a reply with no reasoning is unobserved: it cannot be scored '
            f"{spec.invalid:g}. Remove the invalid rule for it."
        )
    if spec.kind not in (None, "binary") or spec.baseline or spec.sql:
        raise InputError(
            f'"{name}" names both a tag and an outcome that is not yes-or-no. Rename the tag.'
        )
    return spec.model_copy(update={"kind": "binary"})
