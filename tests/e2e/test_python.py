"""The Python package, apart from what needs PyTorch: `run`, `load`, stopping a run, and installing."""
import contextlib
import enum
import importlib
import io
import os
import shutil
import signal
import subprocess
import sys
import unittest
from unittest import mock

from cluster import descendants, is_alive, kill_job, mpi_missing
from harness import BUILD, SOURCE, SSPFW, Case, read_csv
from problems import TIMEOUT, wait_until
from test_manual import MPI_SETTINGS

sys.path.insert(0, str(BUILD / "python"))
sspfw = importlib.import_module("sspfw")

CONFIG = {"seed": 3, "workers": 2, "executor": "sim", "model": "linear", "optimizer": {"plugin": "sgd", "lr": 1e-05},
          "dataset": {"plugin": "synthetic", "rows": 80, "features": 3, "test_fraction": 0.2},
          "train": {"steps": 40}, "eval": {"every": 10}}
ENDLESS = {**CONFIG, "executor": "threads", "train": {"seconds": TIMEOUT, "delay": {"type": "constant", "mean": 0.002}}}
RUN_ENDLESS = f"import sspfw; sspfw.run({ENDLESS!r}, out='run', on_evaluation=lambda row: print(row, flush=True))"


def numbers_in(path):
    return [{name: float(cell) if cell else None for name, cell in row.items()} for row in read_csv(path)]


class Package(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        self.messages = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def python(self, code, path=BUILD / "python", **variables):
        return subprocess.run([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": str(path), **variables},
                              capture_output=True, text=True, timeout=TIMEOUT)


class Running(Package):
    def test_a_dictionary_and_a_file_give_what_the_program_gives(self):
        expected, rows = self.train(CONFIG), []
        run = sspfw.run(CONFIG, on_evaluation=rows.append)
        self.assertEqual(run.folder, self.folder / "runs/run")
        self.assertEqual({**run.summary, "name": None}, {**expected.summary, "name": None})
        self.assertEqual(run.metrics, numbers_in(expected.folder / "metrics.csv"))
        self.assertEqual(rows, run.metrics)
        self.assertEqual([repr(row["steps"]) for row in rows[-2:]], ["30", "40"])
        self.assertEqual(sspfw.load("runs/run"), run)
        self.assertIn("results ", self.messages.getvalue())

        path = self.write("-my config.yaml", CONFIG)
        folders = [sspfw.run(path.name, {"train.steps": 20}, quiet=True).folder for _ in range(2)]
        self.assertEqual([folder.name for folder in folders], ["_my_config", "_my_config-2"])
        self.assertEqual(sspfw.load(folders[1]).summary["steps"], 20)

    def test_text_stays_text(self):
        for number, name in enumerate(['../a: "b" #c\\n $(d)', "null", "1e3", "é\x7f\x85\u2028\U0001f600\t\n ", "*a, {b}"]):
            with self.subTest(name):
                run = sspfw.run({**CONFIG, "name": name})
                self.assertEqual(run.summary["name"], name)
                self.assertEqual(len(os.listdir("runs")), number + 1)
        table = self.write(os.fsdecode(b"caf\xe9, #1.csv"), "x,null\n" + "".join(f"{i},{i / 3}\n" for i in range(9)))
        run = sspfw.run({**CONFIG, "dataset": {"plugin": "csv", "train": table.relative_to(self.folder), "target": "null"}})
        self.assertEqual(run.summary["status"], "completed")

    def test_errors_have_the_programs_message(self):
        for config, options, message in [
            ({**CONFIG, "policy": {"plugin": "ssp", "stalenes": 1}}, {}, "has no option `stalenes`; did you mean `staleness`?"),
            ({**CONFIG, "optimizer": {"plugin": "sgd", "lr": float("inf")}}, {}, "`optimizer.lr` must be"),
            ({**CONFIG, "optimizer": {"plugin": object()}}, {}, "`optimizer.plugin` is of type object"),
            ({**CONFIG, "dataset": {"plugin": "csv", "train": "a: b" * 50, "targt": 1}}, {}, "did you mean `target`?"),
            ({**CONFIG, "x-long": list(range(500_000))}, {}, "too long for a command line"),
            ("absent.yaml", {}, "absent.yaml"),
            (CONFIG, {"resume": True}, "`resume` needs `out`"),
        ]:
            with self.subTest(message), self.assertRaises(sspfw.Error) as caught:
                sspfw.run(config, **options)
            self.assertIn(message, str(caught.exception))
            self.assertNotIn("--set", str(caught.exception))
            self.assertEqual((caught.exception.status, caught.exception.run, os.listdir("runs")), (2, None, []))
        with self.assertRaisesRegex(sspfw.Error, "diverged") as caught:
            sspfw.run(CONFIG, {"optimizer.lr": 1e6})
        self.assertEqual((caught.exception.status, caught.exception.run.summary["status"]), (1, "diverged"))
        self.assertRaisesRegex(sspfw.Error, "is not a run folder", sspfw.load, "runs")
        self.write("runs/run/summary.json", "{")
        self.assertRaisesRegex(sspfw.Error, "is damaged", sspfw.load, "runs/run")

    def test_an_exit_status_of_255_is_no_signal(self):
        program = self.write("program", "#!/bin/sh\necho the last words\nexit 255\n")
        program.chmod(0o755)
        with mock.patch.dict(os.environ, SSPFW_PROGRAM=str(program)):
            self.assertRaisesRegex(sspfw.Error, "exited with status 255: the last words", sspfw.run, CONFIG)

    def test_a_member_of_an_enum_stands_for_its_value(self):
        rate = enum.Enum("Rate", {"LOW": 0.25}, type=float).LOW
        self.assertEqual(sspfw.run(CONFIG, {"optimizer.lr": rate, "train.steps": 2}).metrics[-1]["lr"], 0.25)

    def test_the_callback_gets_only_this_runs_rows(self):
        first, rows = sspfw.run(CONFIG, out="run"), []
        with self.assertRaisesRegex(sspfw.Error, "already has summary.json"):
            sspfw.run(CONFIG, out="run", on_evaluation=rows.append)
        self.assertEqual(rows, [])
        sspfw.run(CONFIG, out="run", force=True, on_evaluation=rows.append)
        self.assertEqual(rows, first.metrics)
        longer = sspfw.run(CONFIG, {"train.steps": 70}, out="run", resume=True, on_evaluation=rows.append)
        self.assertEqual(rows, longer.metrics)
        self.assertEqual(rows[-1]["steps"], 70)

    @unittest.skipIf(mpi_missing(), mpi_missing())
    def test_ranks_launch_a_cluster(self):
        rows = []
        with mock.patch.dict(os.environ, MPI_SETTINGS):
            run = sspfw.run({**CONFIG, "executor": "mpi"}, ranks=2, on_evaluation=rows.append)
        self.assertEqual((run.summary["executor"], run.summary["steps"], rows), ("mpi", 40, run.metrics))


class Stopping(Package):
    def assertStoppedInOrder(self, folder):
        stopped = sspfw.load(folder).summary
        self.assertEqual(stopped["status"], "interrupted")
        resumed = sspfw.run({**ENDLESS, "train": {"steps": stopped["steps"] + 50}}, out=folder, resume=True)
        self.assertEqual(resumed.summary["status"], "completed")
        self.assertNotIn("no checkpoint", self.messages.getvalue())

    def test_an_exception_in_the_callback_stops_the_run(self):
        def look(row):
            running = sspfw.load("run")
            self.assertEqual(running.summary, {})
            self.assertIn(row, running.metrics)
            raise LookupError("mine")

        with self.assertRaisesRegex(LookupError, "mine"):
            sspfw.run(ENDLESS, out="run", on_evaluation=look)
        self.assertEqual(descendants(os.getpid()), [])
        self.assertStoppedInOrder("run")

    def test_signals_stop_the_run_and_leave_nothing_running(self):
        for name, stop, ending in [
            ("Python alone is interrupted", lambda job, _: job.send_signal(signal.SIGINT), "KeyboardInterrupt"),
            ("Ctrl-C at a terminal", lambda job, _: os.killpg(job.pid, signal.SIGINT), "KeyboardInterrupt"),
            ("Python is killed", lambda job, _: job.kill(), ""),
            ("the program alone is told to stop", lambda _, program: os.kill(program, signal.SIGUSR1),
             "sspfw.Error: sspfw was stopped by signal 10"),
        ]:
            with self.subTest(name):
                shutil.rmtree("run", ignore_errors=True)
                code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {RUN_ENDLESS}"
                job = subprocess.Popen([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": BUILD / "python"},
                                       stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)
                self.addCleanup(kill_job, job)
                self.assertIn("'steps'", job.stdout.readline())
                program, = descendants(job.pid)
                stop(job, program)
                self.assertIn(ending, job.communicate(timeout=TIMEOUT)[1])
                self.assertTrue(not ending or not is_alive(program))
                wait_until(lambda: not os.path.exists(f"/proc/{program}/fd/0"))
                self.assertStoppedInOrder("run")

    def test_a_second_interrupt_does_not_wait(self):
        def freeze(row):
            os.kill(*descendants(os.getpid()), signal.SIGSTOP)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            raise KeyboardInterrupt

        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, signal.default_int_handler))
        self.assertRaises(KeyboardInterrupt, sspfw.run, ENDLESS, out="run", on_evaluation=freeze)
        self.assertEqual((descendants(os.getpid()), sspfw.load("run").summary), ([], {}))


class Installing(Package):
    def test_it_imports_no_library_and_names_those_that_train_needs(self):
        result = self.python(f"import sys; sys.modules.update(torch=None, numpy=None, cloudpickle=None)\n"
                             f"import sspfw; print(sspfw.load(sspfw.run({CONFIG!r}).folder).summary['steps'])\n"
                             "sspfw.train(None, None)")
        self.assertEqual(result.stdout, "40\n")
        self.assertIn("install torch for this Python", result.stderr)

    def test_the_build_has_every_file_and_finds_its_program(self):
        self.assertEqual(*({path.name for path in (folder / "python/sspfw").glob("*.*")} - {"program.txt"}
                           for folder in (BUILD, SOURCE / "core")))
        self.assertEqual(sspfw.program(), SSPFW)
        with mock.patch.dict(os.environ, SSPFW_PROGRAM="/absent/sspfw"):
            self.assertRaisesRegex(sspfw.Error, "cannot find the program /absent/sspfw", sspfw.run, CONFIG)

    def test_pip_installs_it_from_the_source(self):
        having = [python for python in (sys.executable, "/usr/bin/python3") if os.path.exists(python) and
                  subprocess.run([python, "-c", "import setuptools, wheel, pip"], capture_output=True).returncode == 0]
        if not having:
            self.skipTest("no Python has pip, setuptools and wheel")
        source = self.folder / "my clone/core/python"
        subprocess.run(["sh", SOURCE / "core/install/files", "copy", SOURCE, source.parents[1], "core/python"], check=True)
        result = subprocess.run([having[0], "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir",
                                 "--target", "site", source], capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertTrue((self.folder / "site/sspfw/py.typed").exists())
        version = self.sspfw("--version").stdout.split()[1]
        self.assertTrue((self.folder / f"site/sspfw-{version}.dist-info").exists())

        def program():
            return self.python("import sspfw; print(sspfw.program())", self.folder / "site", PATH=str(BUILD)).stdout.strip()

        self.assertEqual(program(), str(SSPFW))
        built = self.write("my clone/build/sspfw", "")
        built.chmod(0o755)
        self.assertEqual(program(), str(built))
