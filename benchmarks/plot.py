"""Bayplan's ratios to kube-scheduler, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bayplan.model.errors import BayplanError
from benchmarks.report import rows_of
from benchmarks.results import Result
from benchmarks.workloads import WORKLOADS

_PANELS = {
    "Backlog: pods per second, start-up included": lambda row: row.backlog_ratio,
    "Stream: median time from created to bound": lambda row: row.wait_ratio and 1 / row.wait_ratio,
}
_MARKERS = "osD^v"


def plot(results: Sequence[Result], path: Path) -> None:
    rows = [row for row in rows_of(results) if row.baseline and row.middle.workers and not row.has_failed]
    if not rows:
        raise BayplanError("nothing to plot: no case has results of both schedulers")
    names = [name for name in WORKLOADS if any(row.middle.workload == name for row in rows)]
    sizes, workers = sorted({r.middle.nodes for r in rows}), sorted({r.middle.workers for r in rows})
    series = sorted({(row.middle.nodes, row.middle.workers) for row in rows})
    figure = Figure(figsize=(10, 1.8 + 0.36 * len(names)), layout="constrained")
    for axes, (title, ratio) in zip(figure.subplots(1, 2, sharey=True), _PANELS.items(), strict=True):
        for index, (nodes, count) in enumerate(series):
            own = [
                row for row in rows if (row.middle.nodes, row.middle.workers) == (nodes, count) and ratio(row)
            ]
            offset = 0.6 * ((index + 0.5) / len(series) - 0.5)
            axes.scatter(
                [ratio(row) for row in own],
                [names.index(row.middle.workload) + offset for row in own],
                color=f"C{sizes.index(nodes)}",
                marker=_MARKERS[workers.index(count) % len(_MARKERS)],
                label=f"{nodes:,} nodes, {count} worker{'s' * (count > 1)}",
            )
        for index in range(0, len(names), 2):
            axes.axhspan(index - 0.5, index + 0.5, color="0.95", zorder=0)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(title=title, xscale="log", xlabel="times as fast as kube-scheduler")
        axes.set(ylim=(len(names) - 0.5, -0.5), yticks=range(len(names)), yticklabels=names)
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, 0.45), max(high, 2.2))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
