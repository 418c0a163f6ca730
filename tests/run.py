"""Runs the CUnit programs and the end-to-end test files, several at a time: run.py BUILD [UNIT-PROGRAM]...

Environment variables:
  ONLY                 names or patterns of the files to run, as in: make check ONLY="test_cli csv_*"
  EXCEPT               names or patterns of the files to leave out
  SSPFW_ALLOWED_SKIPS  a file of the reasons for which a test may skip; any other skip then counts as a failure
"""
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

E2E = Path(__file__).resolve().parent / "e2e"

# These files start first, so that no core is left with one of them at the end.
SLOWEST = ["test_mpi", "test_hosts", "test_resume", "test_examples"]


def number_in(output, pattern):
    match = re.search(pattern, output, re.M)
    return int(match[1]) if match else 0


def execute(command):
    """Returns the command's exit status, its output, and the CPU seconds of it and its children."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return process.returncode, output.read(), usage.ru_utime + usage.ru_stime


def read_allowed_skips():
    """Returns a pattern for each reason that a test may give for skipping."""
    path = os.environ.get("SSPFW_ALLOWED_SKIPS")
    lines = Path(path).read_text(encoding="utf-8").splitlines() if path else ["*"]
    return [line for line in lines if line and not line.startswith("#")]


def run(allowed_skips, job):
    """Runs one file or program, prints its result, and returns its numbers of tests (passed, failed, skipped)."""
    name, command = job
    start = time.monotonic()
    status, output, cpu_seconds = execute(command)
    # Each first pattern is for unittest's output, and each second for CUnit's.
    ran = number_in(output, r"^Ran (\d+) test") or number_in(output, r"^ +tests +\d+ +(\d+)")
    failed = 0
    if status != 0 or ran == 0:
        failed = max(1, len(set(re.findall(r"^(?:FAIL|ERROR): (\w+)", output, re.M))),
                     number_in(output, r"^ +tests +\d+ +\d+ +\d+ +(\d+)"))
    details = output if failed else ""

    skipped = 0
    for line, _, reason in re.findall(r"^(.*\bskipped (['\"])(.*)\2)$", output, re.M):
        if any(fnmatch(reason, pattern) for pattern in allowed_skips):
            skipped += 1
            details += "" if failed else f"{line}\n"
        else:
            details += f"{line}, a reason that {os.environ['SSPFW_ALLOWED_SKIPS']} does not list\n"
    failed += max(0, number_in(output, r"^(?:OK|FAILED) .*skipped=(\d+)") - skipped)

    print(f"{'FAIL' if failed else 'ok  '} {name}: {ran} tests, {time.monotonic() - start:.1f} s, "
          f"{cpu_seconds:.1f} s of CPU\n{details}", end="", flush=True)
    return max(0, ran - failed - skipped), failed, skipped


def names_matching(variable, jobs):
    """Returns the names of the jobs that the patterns in an environment variable match."""
    names = set()
    for pattern in os.environ.get(variable, "").split():
        matches = {name for name, _ in jobs if fnmatch(Path(name).stem, pattern)}
        if not matches:
            sys.exit(f"{variable}: no test file is named {pattern}")
        names |= matches
    return names


def main():
    build = Path(sys.argv[1]).resolve()
    os.environ.update(SSPFW_BUILD=str(build), SSPFW_SOURCE=str(E2E.parents[1]), PYTHONDONTWRITEBYTECODE="1",
                      SSPFW_PLUGIN_PATH=f"{build}/plugins:{build}/tests/plugins")
    jobs = [(f"e2e/{path.name}", [sys.executable, "-m", "unittest", "discover", "-v", "-s", E2E, "-p", path.name])
            for path in sorted(E2E.glob("test_*.py"))]
    jobs += [(name, [build / name]) for name in sys.argv[2:]]
    only, excepted = names_matching("ONLY", jobs), names_matching("EXCEPT", jobs)
    jobs = [(name, command) for name, command in jobs if (name in only or not only) and name not in excepted]
    if not jobs:
        sys.exit("EXCEPT leaves no test file to run")
    jobs.sort(key=lambda job: Path(job[0]).stem not in SLOWEST)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 2) as pool:  # many tests wait more than they compute
        passed, failed, skipped = map(sum, zip(*pool.map(partial(run, read_allowed_skips()), jobs)))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
