import io
import time

from rich.console import Console

from periop.core import progress
from periop.core.progress import Meter, now_at, tracked


def test_the_time_left_comes_from_the_rounds_that_have_finished():
    meter = Meter("Fitting", total=6, at_once=2, started=time.monotonic() - 180)
    assert str(meter) == "Fitting: 0 of 6 done, 3 min so far"
    for done in (1, 2):
        meter.advance()
        assert str(meter) == f"Fitting: {done} of 6 done, 3 min so far, about 6 min left"


def shown(monkeypatch, terminal, seconds):
    console = Console(file=io.StringIO(), force_terminal=terminal, width=100, _environ={})
    monkeypatch.setattr(progress, "console", console)
    for item in tracked([1, 2], "Fitting"):
        now_at(f"at trial {item}")
        time.sleep(seconds)
    return console.file.getvalue()


def test_a_log_gets_lines_while_a_long_item_runs_and_none_for_quick_work(monkeypatch):
    assert shown(monkeypatch, False, 0) == ""
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0.02)
    log = shown(monkeypatch, False, 0.4)
    assert "Fitting: 0 of 2 done, at trial 1, " in log
    assert "Fitting: 1 of 2 done, at trial 2, " in log
    assert "\x1b" not in log


def test_a_terminal_gets_the_same_words(monkeypatch):
    assert "Fitting: 0 of 2 done" in shown(monkeypatch, True, 0)
