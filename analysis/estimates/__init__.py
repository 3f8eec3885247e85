"""Effects, means and comparisons, in two stages. docs/statistics.md gives the method.

The design measures each contrast for each model. `fit` turns any list of those into joint draws:
`errors` draws their sampling errors, and models/pooled.py says how far to pool. `estimate` does so
for a study's own contrasts, and has the other modules write the rows and findings.
"""
