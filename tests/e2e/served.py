"""A run under `sspfw serve`, and the processes of `sspfw work` that come and go."""
import json
import os
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, SSPFW, TEST_PLUGINS, Run, read_csv
from problems import TIMEOUT, Training, wait_until


def zeromq_missing():
    return None if (BUILD / "plugins/modules/zeromq.so").exists() else "this build has no ZeroMQ module"


def needs_zeromq(test):
    """CI leaves such tests out under TSan, which cannot see how libzmq hands memory between its threads."""
    return unittest.skipIf(zeromq_missing(), zeromq_missing())(test)


class Program(subprocess.Popen):
    """A command of sspfw whose messages go to a file. `prefix` is a command that runs it."""

    def __init__(self, log, *arguments, prefix=(), env=None, program=SSPFW):
        self.log = Path(log)
        with open(log, "w") as messages:
            super().__init__([*prefix, program, *map(str, arguments)], cwd=self.log.parent, stderr=messages,
                             env={**os.environ, "SSPFW_PLUGIN_PATH": str(TEST_PLUGINS), **(env or {})})

    @property
    def messages(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def end(self, status=0):
        """Waits for the end, requires that exit status, and returns the messages."""
        assert self.wait(TIMEOUT) == status, f"exit status {self.returncode}, not {status}:\n{self.messages}"
        assert "Sanitizer" not in self.messages and "runtime error:" not in self.messages, self.messages
        return self.messages


class ServedRun(Run):
    """Its config and logs are beside `folder`. As a context manager it kills what it has started."""

    def __init__(self, folder, config):
        super().__init__(folder)
        self.config, self.key = folder.with_suffix(".yaml"), folder / "join.key"
        self.config.write_text(json.dumps(config, default=str))
        self.programs, self.server = [], None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in self.programs:
            program.kill()
            program.wait()

    def start(self, *arguments, **options):
        self.programs.append(Program(self.folder.with_suffix(f".{len(self.programs)}.log"), *arguments, **options))
        return self.programs[-1]

    def serve(self, *arguments, **options):
        """Returns the server once it listens, or has ended."""
        self.server = self.start("serve", self.config, "--out", self.folder, *arguments, **options)
        wait_until(lambda: "listening on" in self.server.messages or self.server.poll() is not None)
        return self.server

    def work(self, *arguments, threads=1, **options):
        return self.start("work", self.config, "--join", self.key, "--threads", threads, *arguments, **options)

    def wait_for(self, text, count=1):
        """Waits until the server has said that so many times."""
        wait_until(lambda: self.server.messages.count(text) >= count or self.server.poll() is not None)
        assert self.server.messages.count(text) >= count, self.server.messages

    def join(self, *arguments, **options):
        """Returns a process once it has joined."""
        process = self.work(*arguments, **options)
        self.wait_for(f"has joined: pid {process.pid} ")
        return process

    @property
    def process_log(self):
        return read_csv(self.folder / "processes.csv")

    @property
    def hosts(self):
        """Returns {worker: the number of the process that last got it}."""
        return {int(row["worker"]): int(row["process"]) for row in self.process_log
                if row["event"] == "hosts" and row["detail"] is not None}

    def finish(self, status=0):
        self.stderr = self.server.end(status)
        return self


class Serving(Training):
    def served(self, config, **executor):
        """Returns a ServedRun that has not started. The keywords are options of the executor."""
        self.runs += 1
        config = {**config, "executor": {"type": "serve", **executor}} if executor else config
        return self.enterContext(ServedRun(self.folder / f"run{self.runs}", config))

    def train_served(self, config, processes=2, **executor):
        run = self.served(config, wait_for=processes, **executor)
        run.serve()
        for process in [run.work() for _ in range(processes)]:
            process.end()
        return run.finish()

    def assertReplays(self, run):
        replay = self.sspfw("replay", run.folder, "--out", self.folder / "replayed", "--force")
        self.assertIn("weights are identical", replay.stderr)
