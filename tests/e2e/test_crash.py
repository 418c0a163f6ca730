"""A plugin that crashes is named, in every command, and the process then dies by the same signal."""
import re
import resource
import signal
import subprocess
import unittest

from cluster import Cluster
from harness import SANITIZED, TEST_PLUGINS
from problems import FOREVER, Training, linear_rows

CRASHING = TEST_PLUGINS / "flawed/crashing.so"
unsanitized = unittest.skipIf(SANITIZED, "a sanitizer reports crashes itself")


def setUpModule():
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))
    unittest.addModuleCleanup(resource.setrlimit, resource.RLIMIT_CORE, limits)


def crashing(case, **changes):
    return {"workers": 2, "dataset": {"plugin": "csv", "train": case.table("rows.csv", linear_rows(20))},
            "model": str(CRASHING), "train": {"epochs": 1}, **changes}


def crash_message(signum, function="forward"):
    return f"error: model `{CRASHING}` crashed in `{function}` with {signum.name} "


@unsanitized
class Crashes(Training):
    def test_each_kind_of_crash_on_a_training_thread(self):
        raised = [(str(int(signum)), signum) for signum in (signal.SIGBUS, signal.SIGFPE, signal.SIGILL)]
        for crash, signum in [("write", signal.SIGSEGV), ("memcpy", signal.SIGSEGV), ("call", signal.SIGSEGV),
                            ("abort", signal.SIGABRT), *raised]:
            with self.subTest(crash):
                run = self.train(crashing(self), status=-signum, env={"CRASH": crash})
                self.assertEqual(run.stderr.replace(".cold`", "`").count(crash_message(signum)), 1, run.stderr)

    def test_a_stack_overflow(self):
        config = self.write("config.yaml", crashing(self))
        result = self.sspfw("plugin", "check", config, status=-signal.SIGSEGV, env={"CRASH": "recursion"})
        self.assertRegex(result.stderr, "crashing.so` crashed in `descend.*stack overflow")
        self.assertIn("ok      dataset", result.stdout)
        result = self.sspfw("run", config, "--set", "executor=threads", status=-signal.SIGSEGV, env={"CRASH": "recursion"})
        self.assertRegex(result.stderr, "crashing.so` crashed in `descend.*stack overflow")

    def test_the_advised_command_finds_the_place_of_a_crash_in_prediction(self):
        plugin = self.write("Ann's models/crashing.so", CRASHING.read_bytes())
        run = self.train(crashing(self, model=str(plugin)))
        result = self.sspfw("predict", run.folder, "rows.csv", status=-signal.SIGSEGV, env={"CRASH": "memcpy"})
        command = re.search(r"run: (addr2line .*)$", result.stderr, re.M)[1]
        self.assertIn("forward", subprocess.check_output(f"{command} -fi", shell=True, text=True).split())

    def test_a_signal_from_outside_blames_nobody(self):
        process, _ = self.start(crashing(self, train=FOREVER))
        process.send_signal(signal.SIGSEGV)
        self.assertNotIn("crashed", process.communicate(timeout=120)[1])
        self.assertEqual(process.returncode, -signal.SIGSEGV)


@unsanitized
class OnRanks(Cluster):
    def environment(self):
        return {**super().environment(), "CRASH": "write"}

    def test_a_rank_names_the_plugin(self):
        run = self.on_ranks(2, crashing(self), status=128 + signal.SIGSEGV)
        self.assertIn(crash_message(signal.SIGSEGV), run.stderr)
