import polars as pl
import pytest

from matchlift.data.errors import InputError
from matchlift.data.readers import read_table
from matchlift.data.study.file import build_study, dump_study, parse_study
from matchlift.data.trials.prepare import prepare


@pytest.fixture(scope="session")
def prepared():
    """Trials from columns or a path. Every use also checks that resolving is a fixed point."""

    def run(source, **settings):
        if isinstance(source, dict):
            size = max(len(v) for v in source.values() if isinstance(v, list))
            source = pl.DataFrame({"model": ["m"] * size, "item": list(range(size))} | source)
        table = read_table(source, build_study(settings))
        trials = prepare(table.frame, table.study)
        table = read_table(source, parse_study(dump_study(trials.study)))
        again = prepare(table.frame, table.study)
        assert again.frame.equals(trials.frame)
        assert again.study == trials.study
        assert again.findings == trials.findings
        return trials

    return run


@pytest.fixture(scope="session")
def refusal(prepared):
    """The message with which a source is refused."""

    def run(source, **settings):
        with pytest.raises(InputError) as caught:
            prepared(source, **settings)
        return str(caught.value)

    return run
