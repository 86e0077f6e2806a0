"""`make bench`: runs the trials, and prints a table of medians for each."""

from __future__ import annotations

import argparse
import asyncio
import signal
import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.gc_tuning import tune_gc

from .contenders import Contender
from .contenders.flotilla import flotilla
from .contenders.karmada import Karmada
from .race import Figures
from .stage import Failed
from .trials import Setup, Trial, churn, failover, fleet, isolation, latency, planning, tasks, throughput

_TRIALS: dict[str, Trial] = {
    "race": throughput.racing,
    "lua": throughput.scripting,
    "scale": throughput.scaling,
    "deploy": tasks.deploying,
    "task": tasks.starting,
    "edit": latency.editing,
    "pods": isolation.crowding,
    "plan": planning.planning,
    "fleet": fleet.spreading,
    "failover": failover.failing_over,
    "churn": churn.churning,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench",
        usage="make bench ARGS='[TRIAL ...] [options]'",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="trials:\n" + "\n".join(f"  {name:10}{trial.__doc__}" for name, trial in _TRIALS.items()),
    )
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help="default: all")
    parser.add_argument("--karmada", type=Path, metavar="FOLDER", help="holds Karmada's programs, and its crds/")
    parser.add_argument("--runs", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--workloads", type=int, default=500, help="the race's size; default: %(default)s")
    parser.add_argument("--minutes", type=float, default=10, help="the length of churn; default: %(default)s")
    flags = parser.parse_intermixed_args()
    if unknown := [name for name in flags.trials if name not in _TRIALS]:
        parser.error(f"there is no trial {unknown[0]}; choose from {', '.join(_TRIALS)}")
    if flags.runs < 1 or flags.workloads < 5:
        parser.error("it takes at least 1 run and 5 workloads")
    if flags.minutes <= 0:
        parser.error("--minutes must be above 0")
    return flags


def _cell(values: Sequence[float]) -> str:
    """The median, and the range where runs differ."""
    if not values:
        return ""
    median, least, most = (f"{round(figure(values), 1):g}" for figure in (statistics.median, min, max))
    return median if least == most else f"{median} ({least} to {most})"


def _table(rows: Mapping[str, Sequence[Figures]]) -> str:
    columns = list(dict.fromkeys(column for runs in rows.values() for column in runs[0]))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for label, runs in rows.items():
        lines.append([label, *(_cell([run[column] for run in runs if column in run]) for column in columns)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


async def _measure(flags: argparse.Namespace) -> None:
    engines: dict[str, Contender] = {"flotilla": flotilla}
    if flags.karmada:
        engines["Karmada"] = Karmada(flags.karmada)
    for name in flags.trials or _TRIALS:
        print(f"\n{name}: {_TRIALS[name].__doc__}", flush=True)
        rows: dict[str, list[Figures]] = defaultdict(list)
        for run in range(1, flags.runs + 1):
            async for label, figures in _TRIALS[name](Setup(engines, flags.workloads, flags.minutes)):
                rows[label].append(figures)
                print(f"  run {run}, {label}: {next(iter(figures.values())):.1f}", file=sys.stderr)
        print(f"\n{_table(rows)}", flush=True)


if __name__ == "__main__":
    # Unwinds as Ctrl-C does; the servers would outlive the benchmark otherwise.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
    signal.signal(signal.SIGTERM, lambda *_signal: signal.raise_signal(signal.SIGINT))
    tune_gc()
    try:
        asyncio.run(_measure(_parse()))
    except Failed as failure:
        sys.exit("\n".join([str(failure), *getattr(failure, "__notes__", ())]))
    except KeyboardInterrupt:
        sys.exit("Stopped.")
