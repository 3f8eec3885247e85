"""Who played an episode: one name for a model, whichever provider served it."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.study import Study

# What providers add to a name to say how a model is hosted.
_HOSTING = re.compile(r"(-tee|:(free|nitro|floor|exacto|cloud|latest))+$", re.IGNORECASE)

UNMATCHED = FindingKind(
    "unmatched-author",
    "qualify",
    "No model of the study has the name of {author} ({n:#episode}){alike:?: {author} may be "
    "{alike}}.",
    "Those episodes count as another model's for every model.",
    remedy="If the author is one of the models, give it that name under "
    "[subgroup.{attribute}.aliases].",
)


def author_names(recorded: Iterable[str]) -> dict[str, str]:
    """Each recorded name without its provider, in one spelling for each model."""
    spellings: dict[str, str] = {}
    bare = {name: _bare(name) for name in sorted(set(recorded))}
    return {name: spellings.setdefault(_letters(short), short) for name, short in bare.items()}


def near_twins(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of which one is the other with a suffix, and which may or may not be one model."""
    known = sorted(set(names))
    return [(a, b) for a in known for b in known if re.match(rf"{re.escape(a)}[-_:@]", b, re.I)]


def unmatched_authors(trials: pl.DataFrame, study: Study) -> Iterator[Finding]:
    """An author that is none of the models has no episode of its own, perhaps by a slip."""
    models = trials["model"].unique().sort().to_list()
    for key, rule in (study.subgroup or {}).items():
        column = rule.column or key
        if not rule.is_model or column not in trials.columns:
            continue
        known = {
            name.lower() for model in models for name in (model, rule.aliases.get(model, model))
        }
        author = pl.col(column).cast(pl.String).replace(rule.aliases)
        counts = trials.group_by(author=author).agg(pl.col("item").n_unique()).drop_nulls()
        strays = {name: n for name, n in counts.sort("author").rows() if name.lower() not in known}
        for name, n in strays.items():
            alike = _alike(name, models)
            yield UNMATCHED(matters=bool(alike), author=name, n=n, alike=alike, attribute=key)


def _alike(author: str, models: list[str]) -> str | None:
    bare = {_bare(model): model for model in models}
    twins = [name for name in bare if near_twins([name, _bare(author)])]
    same = [name for name in bare if _letters(name) == _letters(_bare(author))]
    return next((bare[name] for name in (*same, *twins)), None)


def _bare(name: str) -> str:
    return _HOSTING.sub("", name.rpartition("/")[2].removeprefix("hf:")) or name


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
