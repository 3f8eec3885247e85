"""The Python API."""

import copy
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from matchlift.data.errors import InputError, suggestion
from matchlift.data.findings import Finding
from matchlift.data.results import folder, netcdf
from matchlift.data.results.estimates import ComparisonRow, EffectRow, MeanRow
from matchlift.data.results.manifest import POSTERIOR, holds_results
from matchlift.data.results.review import PositionRow
from matchlift.data.study import SETTINGS
from matchlift.display import summary, terminal
from matchlift.sources import locate
from matchlift.sources.options import with_options
from matchlift.sources.outside import allow_reading
from matchlift.sources.trial_table import trial_table
from matchlift.workflows import analysis as workflow
from matchlift.workflows import comparison
from matchlift.workflows.extension import extended
from matchlift.workflows.trial_model import TrialModel, trial_model

if TYPE_CHECKING:
    import altair as alt
    import xarray as xr

type Place = str | os.PathLike[str]


class FitWarning(UserWarning):
    """A fit failed its checks even after a longer run. The command line exits 3 for this."""


class StrictError(RuntimeError):
    """With `strict=True`: a fit cannot be trusted, or a finding is an error. See `.result`."""

    result: "Result"


class Result:
    """An analysis: its tables, draws, charts and report. Get one from `analyze` or `load`.

    Examples
    --------
    >>> result = matchlift.load("out")
    >>> result.effects.filter(model="(all)").select("term", "estimate", "lower", "upper")
    >>> result.plot_effects()
    """

    def __init__(self, analysis: workflow.Analysis) -> None:
        self._analysis = analysis
        self._results = analysis.results

    def _table(self, name: str) -> pl.DataFrame:
        # A clone costs nothing, and what is done to it cannot reach a saved folder or a report.
        return self._results.tables[name].clone()

    @property
    def effects(self) -> pl.DataFrame:
        """Each model's effects against the control, and their mean as the model `(all)`.

        Returns
        -------
        polars.DataFrame
            A row for each outcome, model and term. `estimate`, `lower` and `upper` are empty where
            `withheld` names a check. Effects on a rate are shares: 0.05 is 5 points.

        Examples
        --------
        >>> result.effects.filter(model="(all)").select("term", "estimate", "lower", "upper")
        """
        return self._table(EffectRow.TABLE)

    @property
    def means(self) -> pl.DataFrame:
        """Each model's mean in each cell.

        Returns
        -------
        polars.DataFrame
            A row for each outcome, model and cell, with its counts of trials and invalid trials.

        Examples
        --------
        >>> result.means.pivot("cell", index="model", values="estimate")
        """
        return self._table(MeanRow.TABLE)

    @property
    def comparisons(self) -> pl.DataFrame:
        """Differences between models, on the cells and items that both have.

        Returns
        -------
        polars.DataFrame
            A row for each outcome, term and pair: `model` minus `other`.

        Examples
        --------
        >>> result.comparisons.filter(term="mean")
        """
        return self._table(ComparisonRow.TABLE)

    @property
    def positions(self) -> pl.DataFrame:
        """How often each model picks each position.

        Returns
        -------
        polars.DataFrame
            The rows of positions.csv. It is empty unless the study names a `choice`.

        Examples
        --------
        >>> result.positions.head()
        """
        return self._table(PositionRow.TABLE)

    @property
    def findings(self) -> pl.DataFrame:
        """What the checks say about the design and the fit.

        Returns
        -------
        polars.DataFrame
            A row for each finding, the gravest first. `consequence` says what it did to the
            numbers.

        Examples
        --------
        >>> result.findings.filter(consequence="withhold").select("check", "message")
        """
        return self._table(Finding.TABLE)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table.

        Returns
        -------
        dict of str to polars.DataFrame
            Each under the name of its CSV file in the results folder, without `.csv`.

        Examples
        --------
        >>> result.tables["leaderboard"]
        """
        return {name: self._table(name) for name in self._results.tables}

    @property
    def manifest(self) -> dict[str, Any]:
        """What the results were made from.

        Returns
        -------
        dict
            The inputs' hashes, the versions of packages, the seed, counts and diagnostics.

        Examples
        --------
        >>> result.manifest["n_kept"]
        """
        return copy.deepcopy(dict(self._results.manifest))

    @property
    def trusted(self) -> bool:
        """Whether every fit passed its checks.

        Returns
        -------
        bool
            If it is false, do not use the numbers.

        Examples
        --------
        >>> assert result.trusted
        """
        return self._analysis.trusted

    @cached_property
    def posterior(self) -> "xr.DataTree":
        """The draws, for ArviZ. A version of a report has none, and raises InputError.

        Returns
        -------
        xarray.DataTree
            Only the variables `effect` and `mean` are promised.

        Examples
        --------
        >>> result.posterior["posterior"]["effect"].mean(["chain", "draw"])
        """
        if POSTERIOR not in self._analysis.attachments:
            raise InputError(
                "A version of a report keeps no draws. Load its results folder instead."
            )
        return netcdf.from_bytes(self._analysis.attachments[POSTERIOR])

    @cached_property
    def charts(self) -> "dict[str, alt.TopLevelMixin]":
        """Every chart of the report.

        Returns
        -------
        dict of str to Altair chart
            Each under the name of its figure.

        Examples
        --------
        >>> list(result.charts)
        """
        from matchlift.reports.notebook import charts

        return dict(charts(self._results))

    @cached_property
    def trials(self) -> pl.DataFrame:
        """The checked trials. They are read again, so they must still be where they were.

        Returns
        -------
        polars.DataFrame
            A row for each trial, with prompt, reply, status, grades and labels, as `matchlift
            trials` gives them.

        Examples
        --------
        >>> result.trials.filter(status="invalid")
        """
        checked = comparison.same_trials(self._analysis, self._results.study)
        return trial_table(checked, self._analysis.source.study_folder)

    def compare(self, *comparisons: str, **named: str) -> pl.DataFrame:
        """Estimate further comparisons, as `--compare` would have. The result does not change.

        The trials are read again, so they must still be where they were.

        Parameters
        ----------
        *comparisons : str
            Each as "NAME: a=1,b=0 vs a=0,b=0". Factors not named are averaged over.
        **named : str
            The same, as NAME="a=1,b=0 vs a=0,b=0".

        Returns
        -------
        polars.DataFrame
            The comparisons' rows, with the columns of `effects`.

        Examples
        --------
        >>> result.compare("stronger: condition=notice vs condition=bluff")
        """
        asked = [*comparisons, *(f"{name}: {text}" for name, text in named.items())]
        rows, trusted = comparison.compare(self._analysis, asked)
        if not trusted:
            warnings.warn(summary.UNTRUSTED, FitWarning, stacklevel=2)
        return rows

    def trial_model(self, *, outcome: str | None = None, group: str | None = None) -> TrialModel:
        """Fit the trial-level model that `robust` uses, to extend it or to compare it with others.

        The trials are read again, so they must still be where they were.

        Parameters
        ----------
        outcome, group : str, optional
            Needed where the study has several.

        Returns
        -------
        TrialModel
            A named tuple of the `pymc.Model`, its `draws` as an `xarray.DataTree`, and whether they
            `passed` their checks. The draws have `mean` and `effect` on the outcome's own scale,
            the log likelihood of each trial, and prior and posterior predictive trials.

        Examples
        --------
        >>> model, draws, passed = result.trial_model()
        >>> arviz.loo(draws)
        """
        fitted = trial_model(self._analysis, outcome, group)
        if not fitted.passed:
            warnings.warn("The trial-level fit failed its checks.", FitWarning, stacklevel=2)
        return fitted

    def plot_effects(
        self, *, outcome: str | None = None, term: str | None = None, group: str | None = None
    ) -> "alt.TopLevelMixin":
        """A forest plot of the effects, with the unpooled intervals beside them.

        Parameters
        ----------
        outcome, term, group : str, optional
            Which effects to plot, by their names in `effects`.

        Returns
        -------
        Altair chart

        Examples
        --------
        >>> result.plot_effects(term="condition[bluff]")
        """
        from matchlift.reports.notebook import plot_effects

        return plot_effects(self._results, outcome=outcome, term=term, group=group)

    def save(self, out: Place) -> Path:
        """Write the results folder, as `matchlift analyze` does.

        Parameters
        ----------
        out : path
            A new or empty folder, or one that holds earlier results.

        Returns
        -------
        pathlib.Path
            The folder.

        Examples
        --------
        >>> result.save("copy")
        """
        place = Path(out).expanduser()
        _warn(workflow.save(self._analysis, place))
        return place

    def report(
        self,
        out: Place,
        *,
        format: str | Sequence[str] | None = None,
        charts: "Mapping[str, alt.TopLevelMixin] | None" = None,
        trust: bool = False,
        **settings: Any,
    ) -> Path:
        """Save the results, and write a version of the report unless the latest says the same.

        Parameters
        ----------
        out : path
            The results folder.
        format : str or list of str, optional
            Any of "html", "pdf" and "docx". The default is all three.
        charts : dict of str to Altair chart, optional
            Your own charts. A section shows the one called "mine" as `![Caption](mine){#fig-mine}`.
        trust : bool
            Let the study's report use files outside its folder, and a theme that is a program.
        **settings
            Keys of `[report]`, such as `sections`, `bibliography` and `theme`, in place of the
            study's. Sections are added to the study's, and replace one of the same title. Paths
            start at the working folder. All of it is saved in `out` for its next version.

        Returns
        -------
        pathlib.Path
            The version's folder, such as `out/versions/v1`.

        Examples
        --------
        >>> text = "@fig-mine agrees with @smith2020.\\n\\n![My chart](mine){#fig-mine}"
        >>> result.report(
        ...     "out",
        ...     sections=[{"title": "Discussion", "text": text}],
        ...     charts={"mine": chart},
        ...     bibliography="refs.bib",
        ... )
        """
        formats = workflow.chosen_formats(format)
        analysis, given = extended(self._analysis, settings, charts or {})
        files = workflow.report_files(analysis, trust, given)
        with terminal.progress() as progress:
            version = workflow.publish(analysis, Path(out).expanduser(), formats, files, progress)
        _warn(version.notes)
        _warn_if_untrusted(self)
        return version.path

    def __repr__(self) -> str:
        return summary.as_text(self._results)

    def _repr_html_(self) -> str:
        return summary.as_html(self._results)


def analyze(
    source: object,
    *,
    study: Place | None = None,
    out: Place | None = None,
    strict: bool = False,
    refit: bool = False,
    trust: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    **options: Any,
) -> Result:
    """Estimate the effects and review the design.

    Parameters
    ----------
    source : DataFrame, path or list of paths
        A Polars or pandas frame with a row for each trial, any path that `matchlift analyze`
        takes, or several study folders.
    study : path, optional
        A study.toml, whose settings the options override.
    out : path, optional
        Where to save the results, which are then not fitted again while nothing changes.
        Nothing is written without it.
    strict : bool
        Raise if a fit cannot be trusted or a finding is an error.
    refit : bool
        Fit even if `out` holds these results.
    trust : bool
        Let a study read items from outside its folder, and run its own scorer to check its log.
    workers : int
        Local processes for the fits of `robust`, and for many groups. The results are the same for
        any number. With more than one, a script needs `if __name__ == "__main__":`.
    scheduler : str, optional
        The address of a Dask scheduler, to use in their place.
    **options
        The flags of `matchlift analyze`, such as `outcome`, `factors`, `item`, `by` and `rope`.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        The input is bad. The message gives the cause and the remedy.
    StrictError
        See `strict`. Its `result` holds the analysis.

    Warns
    -----
    FitWarning
        A fit failed its checks.

    Examples
    --------
    >>> result = matchlift.analyze(
    ...     "examples/trials.csv", outcome="followed", factors={"condition": "neutral"}
    ... )
    >>> result.effects.filter(model="(all)")
    """
    for name in options.keys() - SETTINGS.keys():
        hint = suggestion(name, SETTINGS)
        raise TypeError(f"analyze() got an unexpected keyword argument {name!r}.{hint}")
    located = with_options(locate(source, study), options)
    allow_reading(located, trust)
    place = None if out is None else Path(out).expanduser()
    with terminal.progress() as progress:
        analysis = workflow.analyse(
            located,
            place,
            refit=refit,
            trust=trust,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
        if place:
            _warn(workflow.save(analysis, place, progress))
    result = Result(analysis)
    if strict and (analysis.errors or not analysis.trusted):
        error = StrictError(summary.errors(result._results))
        error.result = result
        raise error
    _warn_if_untrusted(result)
    return result


def load(out: Place) -> Result:
    """Open stored results. Nothing is fitted, and the trials are not needed.

    Parameters
    ----------
    out : path
        A results folder, one of its versions, or a study folder that has `results`.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        The folder holds no results, or a file no longer matches its hash.

    Examples
    --------
    >>> matchlift.load("out").effects
    """
    place = Path(out).expanduser()
    if not holds_results(place) and holds_results(place / "results"):
        place /= "results"
    with folder.reading(place):
        results, attachments = folder.read(place)
        result = Result(workflow.Analysis(locate(place).anchored(), results, attachments))
    _warn_if_untrusted(result)
    return result


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)


def _warn_if_untrusted(result: Result) -> None:
    """Every time: `warnings.warn` would speak once for a line in a loop over many studies."""
    if not result.trusted:
        caller = sys._getframe(2)
        message = f"{summary.UNTRUSTED}\n{summary.errors(result._results)}"
        warnings.warn_explicit(message, FitWarning, caller.f_code.co_filename, caller.f_lineno)
