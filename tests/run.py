"""Runs the CUnit programs and the end-to-end tests, a file to a core: run.py BUILD [UNIT-PROGRAM]...

The variable ONLY picks some of them by name or pattern, as in: make check ONLY="test_cli csv_*"
"""
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

E2E = Path(__file__).resolve().parent / "e2e"

# These start first, so that no core is left with one of them at the end.
SLOWEST = ["test_mpi", "test_hosts", "test_resume", "test_examples"]


def count(pattern, text):
    found = re.search(pattern, text, re.M)
    return int(found[1]) if found else 0


def run(job):
    """Returns (passed, failed, skipped)."""
    name, command = job
    start = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          encoding="utf-8", errors="replace")
    ran = count(r"^Ran (\d+) test", done.stdout) or count(r"^ +tests +\d+ +(\d+)", done.stdout)
    skipped = count(r"^(?:OK|FAILED) .*skipped=(\d+)", done.stdout)
    failed = 0
    if done.returncode != 0 or ran == 0:
        failed = max(1, len(set(re.findall(r"^(?:FAIL|ERROR): (\w+)", done.stdout, re.M))),
                     count(r"^ +tests +\d+ +\d+ +\d+ +(\d+)", done.stdout))
    details = done.stdout if failed else "".join(re.findall(r"^.* skipped .*\n", done.stdout, re.M))
    print(f"{'FAIL' if failed else 'ok  '} {name}: {ran} tests, {time.monotonic() - start:.1f} s\n{details}",
          end="", flush=True)
    return max(0, ran - failed - skipped), failed, skipped


def chosen(jobs, patterns):
    for pattern in patterns:
        if not any(fnmatch(Path(name).stem, pattern) for name, _ in jobs):
            sys.exit(f"ONLY: no test is named {pattern}")
    return [job for job in jobs if any(fnmatch(Path(job[0]).stem, pattern) for pattern in patterns)]


def main():
    build = Path(sys.argv[1]).resolve()
    os.environ.update(SSPFW_BUILD=str(build), SSPFW_SOURCE=str(E2E.parents[1]), PYTHONDONTWRITEBYTECODE="1",
                      SSPFW_PLUGIN_PATH=f"{build}/plugins:{build}/tests/plugins")
    jobs = [(f"e2e/{path.name}", [sys.executable, "-m", "unittest", "discover", "-v", "-s", E2E, "-p", path.name])
            for path in sorted(E2E.glob("test_*.py"))]
    jobs += [(name, [build / name]) for name in sys.argv[2:]]
    jobs = chosen(jobs, os.environ.get("ONLY", "").split() or ["*"])
    jobs.sort(key=lambda job: Path(job[0]).stem not in SLOWEST)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed, failed, skipped = map(sum, zip(*pool.map(run, jobs)))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
