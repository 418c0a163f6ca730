"""Times sspfw beside its peers on two cores, and holds the medians to their targets.

PyTorch and Vowpal Wabbit are taken from the Python that SSPFW_PEER_PYTHON names, or else from python3.
With --baseline, the only peer is that other build of sspfw, and there are no targets.
The exit status is 1 if a target is missed or a run fails.
"""
import argparse
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from baseline import benchmarks_against
from benchmarks import BENCHMARKS, Figure
from measure import Bench, RunFailed
from workloads import WORKERS

ROW = "{:<13} {:<36} {:>10}  {:<30} {:>10} {:>7}  {:<13} {}"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def ratio_of(figure: Figure) -> float | None:
    if figure.other is None:
        return None
    if figure.other == 0:
        return 1 if figure.ours == 0 else math.inf
    return figure.ours / figure.other


def target_of(figure: Figure) -> str:
    if figure.least and figure.most:
        return f"{figure.least} to {figure.most}"
    return f"at least {figure.least}" if figure.least else f"at most {figure.most}" if figure.most else ""


def verdict_of(figure: Figure) -> str:
    ratio = ratio_of(figure)
    if ratio is None:
        return "no peer"
    if not target_of(figure):
        return ""
    return "met" if (figure.least or 0) <= ratio <= (figure.most or math.inf) else "MISSED"


def show(*cells: str) -> None:
    print(ROW.format(*cells).rstrip(), flush=True)


def report(name: str, figures: Iterator[Figure]) -> list[str]:
    """Runs a benchmark, prints its rows, and returns their verdicts."""
    verdicts = []
    try:
        for figure in figures:
            ratio = ratio_of(figure)
            verdicts.append(verdict_of(figure))
            show(name, figure.label, number(figure.ours), figure.against, number(figure.other),
                 "-" if ratio is None else f"{ratio:.2f}", target_of(figure), verdicts[-1])
    except RunFailed as error:
        print(f"{name}: {error}", file=sys.stderr)
        verdicts.append("failed")
    return verdicts


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default all")
    parser.add_argument("--program", type=Path, default=Path("build/sspfw"), help="default %(default)s")
    parser.add_argument("--baseline", type=Path, metavar="PROGRAM", help="another build of sspfw to compare with")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side; default %(default)s")
    parser.add_argument("--seconds", type=float, default=5, help="of training in a run; default %(default)s")
    parser.add_argument("--sparse-rows", type=int, default=500_000, help="default %(default)s")
    parser.add_argument("--table-rows", type=int, default=1_000_000, help="of clicks or ratings; default %(default)s")
    arguments = parser.parse_intermixed_args()
    if arguments.baseline and not arguments.baseline.is_file():
        parser.error(f"the baseline {arguments.baseline.absolute()} is not a file; give the absolute path of an sspfw program")
    arguments.benchmarks = benchmarks_against(arguments.baseline.resolve()) if arguments.baseline else BENCHMARKS
    for name in arguments.names:
        if name not in arguments.benchmarks:
            parser.error(f"there is no benchmark `{name}`; there are {', '.join(arguments.benchmarks)}")
    if min(arguments.repeats, arguments.seconds, arguments.sparse_rows, arguments.table_rows) <= 0:
        parser.error("--repeats, --seconds, --sparse-rows and --table-rows must be above 0")
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} is not built; run ./bootstrap")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    cores = sorted(os.sched_getaffinity(0))[:WORKERS]
    os.sched_setaffinity(0, cores)
    print(f"Medians of {arguments.repeats} on cores {cores}, with the sides taking turns.")
    show("benchmark", "figure", "sspfw", "against", "", "ratio", "target", "")
    with tempfile.TemporaryDirectory(prefix="sspfw-bench-") as scratch:
        bench = Bench(arguments.program.resolve(), os.path.expanduser(os.environ.get("SSPFW_PEER_PYTHON", "python3")),
                      Path(scratch), arguments.repeats, arguments.seconds, arguments.sparse_rows, arguments.table_rows)
        verdicts = [verdict for name in arguments.names or arguments.benchmarks
                    for verdict in report(name, arguments.benchmarks[name](bench))]
    met, missed, without_peer, failed = map(verdicts.count, ["met", "MISSED", "no peer", "failed"])
    print(f"{met} met, {missed} missed, {without_peer} with no peer, {failed} failed to run")
    return 1 if missed or failed else 0


if __name__ == "__main__":
    sys.exit(main())
