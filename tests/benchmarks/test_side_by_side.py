import subprocess
import sys
from pathlib import Path

from benchmarks.plot import plot
from benchmarks.quality import Quality
from benchmarks.report import markdown
from benchmarks.results import Backlog, Result, load


def result(seconds, workers=0, bound=1000, waits=(), error=""):
    backlog = Backlog(bound, seconds, 1, bound < 1000, 0, None, [], 0)
    contender = "bayplan" if workers else "kube-scheduler"
    return Result(
        "spread", 5000, 1000, 1, contender, workers, error, backlog, list(waits), Quality(1, 1, 0, 0, None)
    )


def test_the_report_compares_median_rounds_and_shows_caps_and_failures(tmp_path):
    results = [result(seconds, workers=2, waits=[seconds]) for seconds in (5, 2, 4)]
    results += [result(10, bound=500, waits=[8]), Result("mix", 50, 9, 1, "bayplan", 1, error="stalled")]
    report = markdown([*results, result(2, workers=4, error="skewed")])
    assert "| Bayplan, 4 workers (failed verification) | 1,000 | 500 |" in report
    assert "| kube-scheduler | capped at 500 | 50 |  | 1.0 | 56 |  |" in report
    assert "| Bayplan, 2 workers | 1,000 | 250 (200 to 500) | 5.00 | 1.0 | 333 | 6.00 |" in report
    assert "| Bayplan, 2 workers | 3 | 4.0 | 5.0 | 0.50 |" in report
    assert "| `mix` | 50 | Bayplan, 1 worker | stalled |" in report
    plot(results, tmp_path / "ratios.svg")
    assert "5,000 nodes, 2 workers" in (tmp_path / "ratios.svg").read_text()


def test_each_contender_finds_the_victims_back_and_a_failure_stops_nothing(scratch):
    options = ["--workload=devices", "--workload=preemption", "--nodes=3", "--pods=4", "--stream=2"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.side_by_side", *options, f"--results={scratch / 'results'}"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert "2 of 4 races failed" in run.stderr
    assert run.returncode == 1
    *failed, theirs, ours = load(scratch / "results")
    assert all("has GPUs" in each.error for each in failed)
    for each in (theirs, ours):
        assert (each.error, each.backlog.bound, len(each.waits_ms)) == ("", 4, 2)
        assert each.evicted >= 6
