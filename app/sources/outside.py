"""Consent to the items or episodes that a collected study takes from outside its folder.

A table that `[data] path` names needs none to be analysed: results always name theirs that way, and
an analysis sends nothing anywhere.
"""

from pathlib import Path

from matchlift.data import consent
from matchlift.harness.consent import task_files
from matchlift.sources import Source


def allow_reading(source: Source, trust: bool) -> None:
    """Return if the source's files may be read; ask, or raise `InputError`, if they may not."""
    if folder := source.study_folder:
        consent.require(folder, consent.outside_files(folder, task_files(source.study)), trust)
    if source.study.data.studies and isinstance(source.data, Path) and source.data.exists():
        for member in source.members().values():
            allow_reading(member, trust)
