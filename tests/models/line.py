"""A model that compiles quickly, with each thing that the backend must handle: data, a dimension,
a transform, an observed variable and a deterministic."""


def line(y=(0.0, 1.0)):
    import numpy as np
    import pymc as pm

    with pm.Model() as model:
        model.add_coord("group", length=len(y))
        seen = pm.Data("y", np.array(y), dims="group")
        mean = pm.Normal("mean", dims="group")
        sd = pm.LogNormal("sd")
        pm.Normal("seen", mean, sd, observed=seen, dims="group")
        pm.Deterministic("scaled", mean * sd, dims="group")
    return model
