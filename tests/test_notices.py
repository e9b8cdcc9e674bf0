import logging
import logging.handlers

import pytest

import skerry


@pytest.fixture
def slow_search(set_clock, monkeypatch):
    """A run in which each evaluation takes a second, and the first fails."""
    calls = []
    set_clock(lambda: len(calls))
    monkeypatch.setattr("skerry.runner.progress._FIRST_LINE_SECONDS", 10)

    def cost(x):
        calls.append(x)
        return 2.5 + 0 / (len(calls) - 1)

    return lambda **options: skerry.minimize(
        cost, [(0, 1)], method="de", max_evals=100, on_failure="continue", **options
    )


def test_a_redirected_run_prints_lines_ever_more_rarely(slow_search, capsys):
    slow_search()
    out, err = capsys.readouterr()
    lines = [line for line in err.splitlines() if line.startswith("skerry: after")]
    assert out == "" and len(lines) == 4
    assert lines[-1] == "skerry: after 0:01:20, 80 of 100 evaluations (1 failed), best 2.5"


def test_without_progress_there_are_no_lines(slow_search, capsys):
    slow_search(progress=False)
    assert "after" not in capsys.readouterr().err


@pytest.mark.parametrize("name", [None, "skerry"])
def test_a_handler_of_the_program_gets_the_messages_in_place_of_standard_error(name, slow_search, capsys):
    logging.getLogger(name).addHandler(handler := logging.handlers.BufferingHandler(100))
    try:
        slow_search()
    finally:
        logging.getLogger(name).removeHandler(handler)
    assert capsys.readouterr().err == ""
    levels = {record.getMessage()[:9]: record.levelname for record in handler.buffer}
    assert (levels["the first"], levels["after 0:0"]) == ("WARNING", "INFO")
