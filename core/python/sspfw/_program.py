"""Finds the program, runs it, passes on its messages and metrics, and stops it."""
from __future__ import annotations

import codecs
import contextlib
import errno
import fcntl
import importlib.metadata
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path
from typing import IO, Callable, Iterator

from ._config import to_yaml
from ._results import Error, MetricsFollower, Row, Run, load

PACKAGE = Path(__file__).resolve().parent
POLL_SECONDS = 0.05
KEPT_CHARACTERS = 20_000  # of the latest messages, among which the error is
REFUSED, STOPPED = 2, 128  # exit statuses; the number of the signal is added to the second


def source_folder() -> Path:
    """The folder that pip installed this package from, or else the one that it is in."""
    records = [each.read_text("direct_url.json") for each in importlib.metadata.distributions(name="sspfw", path=[str(PACKAGE.parent)])]
    urls = [urllib.parse.urlparse(json.loads(record)["url"]) for record in records if record]
    return Path(urllib.parse.unquote(urls[0].path)) if urls else PACKAGE.parent


def program() -> Path:
    """The program that this package runs: SSPFW_PROGRAM, or the one that it was built or installed with."""
    record = PACKAGE / "program.txt"  # written by make
    if os.environ.get("SSPFW_PROGRAM"):
        candidates = [os.environ["SSPFW_PROGRAM"]]
    elif record.exists():
        candidates = [os.path.normpath(PACKAGE / os.fsdecode(record.read_bytes()).rstrip("\n"))]
    else:
        candidates = [os.path.normpath(source_folder() / "../../build/sspfw"), "sspfw"]
    for candidate in candidates:
        if found := shutil.which(candidate):
            return Path(found).absolute()
    raise Error(f"cannot find the program {' or '.join(candidates)}; build it with ./bootstrap, and set SSPFW_PROGRAM to its path")


def make_new_folder(parent: Path, name: str) -> Path:
    """Makes NAME, or else NAME-2, NAME-3 ..."""
    parent.mkdir(parents=True, exist_ok=True)
    folder, numbers = parent / name, itertools.count(2)
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            folder = parent / f"{name}-{next(numbers)}"


@contextlib.contextmanager
def start(command: list[str], log: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a process that gets SIGTERM if this one dies: the kernel sends it when the pipe's write end closes."""
    read_end, write_end = os.pipe()
    with open(read_end, "rb"), open(write_end, "wb"):
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[read_end])
        except OSError as problem:
            if problem.errno == errno.E2BIG:
                raise Error("the settings are too long for a command line; put the long ones in a YAML file, and run that") from None
            raise Error(f"cannot start {command[0]}: {problem.strerror}") from None
        try:
            fcntl.fcntl(read_end, fcntl.F_SETOWN, process.pid)
            fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGTERM)
            fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
            yield process
        finally:
            process.kill()
            process.wait()


def stopping_signal(status: int) -> int | None:
    """The signal that an exit status stands for. A plugin that calls exit(-1) gives 255, which stands for none."""
    number = -status if status < 0 else status - STOPPED
    return number if 0 < number < signal.NSIG else None


def without_origin(error: str, assignments: list[str]) -> str:
    """An error may start with the --set that it is about, or a part of that, which the caller never wrote."""
    quoted = max((len(os.path.commonprefix([error, f"--set {assignment}"])) for assignment in assignments), default=0)
    origin_end = re.match(r"(\.\.\.)?: ", error[quoted:]) if error.startswith("--set ") else None
    return error[quoted + origin_end.end():] if origin_end else error


class Messages:
    """What the program prints. It goes through a file, since a full pipe would hold the run up during a slow callback."""

    def __init__(self, log: IO[bytes]) -> None:
        self.log, self.position, self.latest = log, 0, ""
        self.decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def pass_on(self) -> None:
        while block := os.pread(self.log.fileno(), 1 << 16, self.position):
            text = self.decoder.decode(block)
            self.position, self.latest = self.position + len(block), (self.latest + text)[-KEPT_CHARACTERS:]
            print(text, end="", file=sys.stderr, flush=True)

    def explain(self, status: int, assignments: list[str]) -> str:
        if number := stopping_signal(status):
            return f"sspfw was stopped by signal {number} ({signal.strsignal(number)})"
        errors = re.findall(r"^error: (.*(?:\n[ \t].*)*)", self.latest, re.M)
        return "\n".join(dict.fromkeys(without_origin(error, assignments) for error in errors)) or f"sspfw exited with status {status}: {self.latest[-1000:]}"


class Attempt:
    """One start of the program on a run folder. A folder that was made for it is removed if it stays empty."""

    def __init__(self, out: str | os.PathLike[str] | None, name: object, force: bool, resume: bool, quiet: bool,
                 ranks: int | None, on_evaluation: Callable[[Row], object] | None) -> None:
        if resume and out is None:
            raise Error("`resume` needs `out`, the folder of the run")
        self.command = [str(program()), *(["run"] if ranks is None else ["launch", "-n", str(ranks)])]
        flags = {"--force": force, "--resume": resume and ranks is None, "--quiet": quiet}
        self.command += [flag for flag, given in flags.items() if given]
        self.name = re.sub(r"^[.-]|[^\w.-]", "_", str(name)[:60])  # it is safe as the name of a file
        self.folder = make_new_folder(Path("runs").absolute(), self.name) if out is None else Path(out).absolute()
        self.folder_is_new = out is None or not self.folder.exists()
        self.resume = not force and (resume or ranks is not None)  # `sspfw launch` resumes unless it is forced
        self.on_evaluation = on_evaluation
        self.saved_weights = False  # whether the run has finished, or has stopped in order

    def __enter__(self) -> Attempt:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.folder_is_new:
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    def run(self, config: Path | None, settings: list[tuple[str, object]]) -> Run:
        """Settings go by --set, where a relative path starts from the working directory."""
        assignments = [f"{key}={to_yaml(value, key)}" for key, value in settings]
        command = [*self.command, f"--out={self.folder}", *(f"--set={assignment}" for assignment in assignments)]
        follower = MetricsFollower(self.folder, self.resume)
        with tempfile.TemporaryDirectory(prefix="sspfw-") as scratch, tempfile.TemporaryFile() as log:
            if config is None:
                config = Path(scratch, f"{self.name}.yaml")
                config.write_text("{}\n")
            messages = Messages(log)
            with start([*command, str(config)], log) as process:
                self.follow(process, messages, follower)
        if process.returncode == 0:
            return load(self.folder)
        has_results = follower.began and process.returncode != REFUSED and follower.header
        raise Error(messages.explain(process.returncode, assignments), process.returncode,
                    load(self.folder) if has_results else None)

    def follow(self, process: subprocess.Popen[bytes], messages: Messages, follower: MetricsFollower) -> None:
        """An interrupt, or an exception in the callback, stops the run in order. A second interrupt does not wait for that."""
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
                messages.pass_on()
                for row in follower.new_rows():
                    if self.on_evaluation:
                        self.on_evaluation(row)
                if process.returncode is not None:
                    return
        except BaseException:
            process.terminate()  # not SIGINT: the process may have had one already, and a second would end it at once
            process.wait()
            messages.pass_on()
            raise
        finally:
            status = process.returncode
            stopped = status is not None and status > 0 and stopping_signal(status) is not None
            self.saved_weights = status == 0 or stopped and (self.folder / "model.safetensors").exists()
