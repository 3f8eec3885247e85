def study(crossed, error):
    return crossed(y=lambda m, i, x, r: 0 if error(m, i, x, r) else i % 2, problem_error=error)


def test_errors_that_were_scored_are_a_warning_for_their_model_and_cell(crossed, reviewed):
    frame, spec = study(
        crossed, lambda m, i, x, r: "HTTP 500" if m == "b" and x and i < 30 else None
    )
    review = reviewed(frame, spec)
    (finding,) = review.of("invalid-outputs")
    assert (finding.severity, finding.model) == ("warning", "b")
    assert "30 of 40 trials in x=1" in finding.message
    assert "mean y of 0.00" in finding.message
    assert "--status problem_error" in finding.message
    remedied = reviewed(frame, spec | {"columns": {"status": "problem_error"}})
    assert remedied.trials.frame["invalid:y"].sum() == 30
    assert not any("count as valid" in each.message for each in remedied.findings)


def test_a_stray_error_is_a_note(crossed, reviewed):
    frame, spec = study(crossed, lambda m, i, x, r: "timeout" if (m, i, x) == ("a", 1, 0) else None)
    assert [each.severity for each in reviewed(frame, spec).of("invalid-outputs")] == ["note"]
