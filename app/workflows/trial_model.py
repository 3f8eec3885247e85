"""The trial-level model of an analysis that is already done, for a user to take further."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from matchlift.data.errors import InputError, one_of
from matchlift.workflows.analysis import Analysis
from matchlift.workflows.comparison import same_trials

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from matchlift.models.trial_level import Fit


class TrialModel(NamedTuple):
    """The PyMC `model`, its `draws` for ArviZ, and whether they `passed` their checks."""

    model: "pm.Model"
    draws: "xr.DataTree"
    passed: bool


def trial_model(analysis: Analysis, outcome: str | None, group: str | None) -> TrialModel:
    from matchlift.analysis.design import Design
    from matchlift.analysis.robustness.trial_level import obstacle, problem, settings_of
    from matchlift.models.trial_level import fit

    study = analysis.results.study
    groups = {own.group: own for own in Design(same_trials(analysis, study)).groups}
    design = groups[one_of("group=", group, groups, "groups")]
    outcome = one_of(
        "outcome=", outcome or study.report.primary_outcome, study.outcomes, "outcomes"
    )
    if kind := obstacle(design, outcome):
        raise InputError(kind(outcome=outcome).message)
    posed = problem(design, outcome)
    # Each treated cell against the first, for each model that has both.
    places = [(m, c) for m, c in np.argwhere(posed.column >= 0) if c and posed.column[m, 0] >= 0]
    weights = np.zeros((*posed.column.shape, len(places)))
    for number, (model, cell) in enumerate(places):
        weights[model, [0, cell], number] = -1, 1
    fitted = fit(posed.inputs, settings_of(study), weights)
    return TrialModel(fitted.model, _for_arviz(fitted), fitted.sample.passed)


def _for_arviz(fitted: "Fit") -> Any:
    import arviz as az
    import pymc as pm

    model, means = fitted.model, fitted.means
    dims = {name: list(model.named_vars_to_dims.get(name, ())) for name in fitted.sample.values}
    tree = az.from_dict(
        {
            "posterior": {
                **fitted.sample.values,
                "mean": means,
                "effect": means[..., 1:] - means[..., :1],
            }
        },
        coords={name: list(each) for name, each in model.coords.items()}
        | {"cell": list(fitted.inputs.cell.names)},
        dims=dims | {"mean": ["model", "cell"], "effect": ["model", "treated"]},
    )
    quiet: dict[str, Any] = {"model": model, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    pm.compute_log_likelihood(tree, progressbar=False, **quiet)
    pm.sample_posterior_predictive(
        tree, extend_inferencedata=True, progressbar=False, random_seed=fitted.seed, **quiet
    )
    prior = pm.sample_prior_predictive(500, random_seed=fitted.seed, **quiet)
    for name in ("prior", "prior_predictive"):
        tree[name] = prior[name]
    return tree
