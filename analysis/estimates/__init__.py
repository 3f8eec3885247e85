"""The one path from measured values to estimates. docs/statistics.md gives the method.

A question gives a `measurement` for each of its quantities; `forms` makes those of a panel. `path`
then obeys the findings and writes the rows, with the help of:

- `fit`, which pools models, from the draws of `errors` and the model in models/pooled.py;
- `differences` between models, `ranks`, and `joint` intervals.

`estimate` asks what every study asks: effects, means and the `leaderboard`. Its findings are in
`gaps` (what the data cannot say), `trust` (the fit's checks), `disagreement` and `skewed`.
"""
