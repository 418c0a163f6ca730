"""Times this build beside another build of sspfw, on the workloads of the other benchmarks. It needs no peer."""
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import Figure, clicks_folder, sim_speed_config
from measure import Bench, median
from mpi import EXCHANGE_FLOATS, idle_config, mpirun
from workloads import WORKLOADS, Config, dense_config, sparse_config


@dataclass(frozen=True)
class Case:
    """A config, and the key of the rate in its results. A higher rate is better."""
    label: str
    config: Config
    key: str
    launcher: Sequence[str] = ()


def dense(name: str, bench: Bench) -> list[Case]:
    return [Case("samples/s", dense_config(WORKLOADS[name], bench.scratch, seconds=bench.seconds), "samples_per_second")]


def sim_speed(bench: Bench) -> list[Case]:
    return [Case("pushes/s in sim, 10 workers", {**sim_speed_config(bench), "executor": "sim"}, "pushes_per_second")]


def sparse(bench: Bench) -> list[Case]:
    return [Case("pushes/s, whole process", sparse_config(clicks_folder(bench)), "pushes_per_second")]


def exchange(bench: Bench) -> list[Case]:
    return [Case(f"exchanges/s, {floats:,} floats", idle_config(bench, floats, 1, seconds=bench.seconds),
                 "steps_per_second", mpirun(bench)) for floats in EXCHANGE_FLOATS]


def missing_plugins(program: Path, config: Config) -> list[str]:
    """Returns the names of those of the config's model and dataset that the program lacks."""
    names = [config[key]["plugin"] if isinstance(config[key], dict) else config[key] for key in ("model", "dataset")]
    listing = subprocess.run([program, "plugin", "list"], capture_output=True, text=True, check=True).stdout
    known = {line.split()[1] for line in listing.splitlines()}
    return [name for name in names if "/" not in name and name not in known]


def compare(make_cases: Callable[[Bench], list[Case]], baseline: Path, bench: Bench) -> Iterator[Figure]:
    """Each row also has the range of the ratios of single rounds, which shows the noise."""
    for case in make_cases(bench):
        if missing := missing_plugins(baseline, case.config):
            print(f"note: a workload is left out, since the baseline has no {' or '.join(missing)}", file=sys.stderr)
            continue
        results = bench.alternate({side: partial(replace(bench, program=program).sspfw, case.config, case.launcher)
                                   for side, program in [("this", bench.program), ("baseline", baseline)]})
        ratios = [ours[case.key] / other[case.key] for ours, other in zip(results["this"], results["baseline"])]
        yield Figure(case.label, median(results["this"], case.key), f"baseline ({min(ratios):.2f} to {max(ratios):.2f})",
                     median(results["baseline"], case.key))


def benchmarks_against(baseline: Path) -> dict[str, Callable[[Bench], Iterator[Figure]]]:
    cases = {**{name: partial(dense, name) for name in WORKLOADS},
             "sim-speed": sim_speed, "sparse": sparse, "exchange": exchange}
    return {name: partial(compare, make_cases, baseline) for name, make_cases in cases.items()}
