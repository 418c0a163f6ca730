"""Looking at a run that is still going, or was killed: its report, its rows of metrics, and its newest weights."""
import fcntl
import json
import os
import re
import signal
import subprocess

from cluster import Cluster, slow
from harness import SSPFW, Run, simulated_only
from problems import FOREVER, TIMEOUT, Training, column, linear_rows, wait_until
from roles import THREADS, Roles
from test_report import read_curve, read_page

NEWEST, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"
UNFINISHED = "summary.unfinished.json"
SLOW = {"epochs": None, **FOREVER, "delay": {"type": "constant", "mean": 0.01}}


def names(run):
    return {path.name for path in run.folder.iterdir()}


def tiles(page):
    return {title.text: value.text for title, value in zip(page.all("dt"), page.all("dd"))}


class Watching(Training):
    def endless(self, **changes):
        return self.regression(test=linear_rows(8, 1), **{"train": SLOW, "eval": {"every": 10}, **changes})

    def until(self, process, condition):
        wait_until(lambda: process.poll() is not None or condition())
        self.assertIsNone(process.poll())

    def kill(self, process):
        process.kill()
        self.assertNoSanitizerReport(process.communicate(timeout=TIMEOUT)[1])

    def unfinished_page(self, process, run):
        self.until(process, (run.folder / "report.html").exists)
        return self.assertUnfinished(run.folder / "report.html")

    def assertUnfinished(self, path):
        page = read_page(path)
        self.assertTrue(page.all("h1")[0].text.endswith(" (unfinished)"))
        self.assertIn("still going, or was killed", page.all("p", "alert")[0].text)
        return page

    def assertEnded(self, run):
        self.assertNotIn("unfinished", (run.folder / "report.html").read_text())
        self.assertEqual([name for name in names(run) if name == UNFINISHED or name.endswith(".partial")], [])


class Report(Watching):
    def test_it_is_renewed_and_then_replaced_by_the_final_one(self):
        process, run = self.start(self.endless())
        first = self.unfinished_page(process, run)
        self.assertIn("Timeline of computing", (run.folder / "report.html").read_text())
        self.assertRegex(first.all("p", "alert")[0].text, r"version [\d,]+, after 0.0% of its budget, at 20[-\d]+ [:\d]+ UTC")
        run.folder = run.folder.rename(self.folder / "renamed")
        self.until(process, lambda: tiles(read_page(run.folder / "report.html"))["steps"] != tiles(first)["steps"])
        self.assertGreater(len(read_curve(read_page(run.folder / "report.html").chart("Loss"), 0)),
                           len(read_curve(first.chart("Loss"), 0)))
        self.assertEnded(self.interrupt(process, run, signal.SIGTERM))

    @simulated_only
    def test_the_simulator_and_a_replay_renew_it(self):
        process, run = self.start(self.endless(executor="sim", eval={"every": 10000}))
        self.assertIn("virtual time (s)", tiles(self.unfinished_page(process, run)))
        self.kill(process)
        config = run.folder / "config.yaml"  # an evaluation at every step makes the replay far longer than the run
        config.write_text(config.read_text().replace("every: 10000", "every: 1"))
        replayed = Run(self.folder / "replayed")
        replay = subprocess.Popen([SSPFW, "replay", run.folder, "--out", replayed.folder], stderr=subprocess.PIPE, encoding="utf-8")
        self.addCleanup(replay.__exit__, None, None, None)
        self.addCleanup(replay.kill)
        self.assertIn("executor replay", self.unfinished_page(replay, replayed).text)
        self.interrupt(replay, replayed, signal.SIGTERM)
        self.assertEnded(replayed)

    def test_the_command_runs_beside_the_run_and_leaves_its_temporary_file_alone(self):
        process, run = self.start(self.endless())
        self.unfinished_page(process, run)
        self.assertRegex(self.sspfw("report", run.folder).stderr, r"is unfinished.* from version \d")
        self.kill(process)
        half = self.write(run.folder / "report.html.partial", "<!DOCTYPE html>")
        self.sspfw("report", run.folder)
        self.assertEqual(half.read_text(), "<!DOCTYPE html>")
        self.assertUnfinished(run.folder / "report.html")

    def test_a_killed_run_with_rows_cut_short(self):
        config = self.endless()
        process, run = self.start(config)
        self.unfinished_page(process, run)
        self.kill(process)
        rows, totals = run.metrics, json.loads((run.folder / UNFINISHED).read_text())
        self.assertEqual(totals["status"], "unfinished")
        evaluated = [row for row in rows if int(row["steps"]) <= totals["steps"]][-1]
        self.assertClose([totals["test"]["rmse"], totals["weight_norm"]],
                         [float(evaluated["test_rmse"]), float(evaluated["weight_norm"])])
        self.assertEqual(sum(totals["staleness"]["histogram"]), totals["steps"])
        for name in "metrics.csv", "trace.csv":
            with open(run.folder / name, "a") as table:
                table.write("99.5,1")
        for has_totals in True, False:
            with self.subTest(has_totals=has_totals):
                self.sspfw("report", run.folder)
                page = self.assertUnfinished(run.folder / "report.html")
                self.assertEqual("no totals" in page.text, not has_totals)
                self.assertClose([read_curve(page.chart("Loss against steps"), 0)[-1][0]], [int(rows[-1]["steps"])], 0.01)
                self.sspfw("report", run.folder, self.train(self.regression()).folder)
                self.assertEqual(column(read_page(self.folder / "report.html").table(), "status", str), ["unfinished", "completed"])
                (run.folder / UNFINISHED).unlink(missing_ok=True)

    def test_a_page_that_cannot_be_renewed_does_not_stop_the_run(self):
        process, run = self.start(self.endless())
        (run.folder / "report.html.partial").mkdir()
        self.assertIn("report.html", next(line for line in process.stderr if "the report is not being renewed" in line))
        (run.folder / "report.html.partial").rmdir()
        self.assertEnded(self.interrupt(process, run, signal.SIGTERM))


class NamedServers(Watching, Roles):
    def test_the_report_has_servers_and_queues(self):
        process, run = self.start(self.everything(executor=THREADS, train=FOREVER, eval={"every": 1000}))
        headings = [heading.text for heading in self.unfinished_page(process, run).all("h2")]
        self.assertLessEqual({"Roles and queues", "Server shared", "Server chain", "Server late"}, set(headings))
        self.assertEnded(self.interrupt(process, run, signal.SIGTERM))


class OnMpi(Watching, Cluster):
    @slow
    def test_report_and_eval(self):
        job = self.start_ranks(3, self.endless(executor={"type": "mpi", "shards": 2}, checkpoint={"every_seconds": 0.2}))
        self.assertIn("executor mpi", self.unfinished_page(job, job.run).text)
        self.until_checkpoint(job)
        self.assertRegex(self.sspfw("eval", job.run.folder).stderr, r"version \d+ in checkpoint")


class Rows(Watching):
    def test_each_row_of_metrics_reaches_the_file_at_once(self):
        # The second worker's step outlasts the test, so nothing follows the rows of the first worker's steps.
        delay = {"type": "constant", "mean": 0.001, "slowdown": [1, 1e6]}
        process, run = self.start(self.endless(workers=2, train={"epochs": None, "steps_per_worker": 3, "delay": delay}, eval={"every": 1}))
        self.until(process, lambda: column(run.metrics, "steps", int)[-3:] == [1, 2, 3])
        self.assertTrue((run.folder / "metrics.csv").read_text().endswith("\n"))
        self.assertNotIn(NEWEST, names(run))


class Weights(Watching):
    def version_used(self, result):
        return int(re.search(r"no final weights, so those of version (\d+) in ", result.stderr)[1])

    def test_eval_while_checkpoints_replace_each_other(self):
        config = self.endless(eval={"every": 1}, checkpoint={"every_seconds": 0.002}, train={**SLOW, "delay": {"type": "constant", "mean": 0.001}})
        process, run = self.start(config)
        self.until(process, (run.folder / PREVIOUS).exists)
        results = [self.sspfw("eval", run.folder) for _ in range(20)]
        losses = {int(row["version"]): float(row["test_loss"]) for row in self.interrupt(process, run, signal.SIGTERM).metrics}
        self.assertGreater(len({self.version_used(result) for result in results}), 1)
        scored = [result for result in results if self.version_used(result) in losses]
        self.assertClose([json.loads(result.stdout)["loss"] for result in scored], [losses[self.version_used(result)] for result in scored])

    def test_a_resumed_run_is_read_from_its_checkpoint_and_not_from_its_earlier_end(self):
        ended = self.train(self.endless(train={"epochs": None, "steps": 6}))
        self.assertEqual(self.sspfw("eval", ended.folder).stderr, "")
        ended.folder.rename(self.folder / f"run{self.runs + 1}")
        process, run = self.start(self.endless(checkpoint={"every_seconds": 0.1}), "--resume")
        self.until(process, lambda: UNFINISHED in names(run) and "summary.json" not in names(run))
        self.kill(process)
        newest = run.folder / (NEWEST if NEWEST in names(run) else PREVIOUS)
        expected = self.sspfw("predict", newest, "test.csv").stdout
        self.assertNotEqual(expected, self.sspfw("predict", run.folder / "model.safetensors", "test.csv").stdout)
        # A reader needs no lock, and a kill between a checkpoint's two renames leaves only the previous one.
        lock = os.open(run.folder, os.O_RDONLY)
        self.addCleanup(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in NEWEST, PREVIOUS:
            newest = newest.rename(run.folder / name)
            result = self.sspfw("predict", run.folder, "test.csv")
            self.assertEqual(result.stdout, expected)
            self.assertGreater(self.version_used(result), 6)
            self.assertIn(f" in {name} are used", result.stderr)

    def test_generate(self):
        config = {"workers": 1, "dataset": {"plugin": "text", "train": self.write("text.txt", "abc " * 200), "context": 4},
                  "model": {"plugin": "gpt", "layers": 1, "width": 8, "heads": 1}, "policy": "asgd",
                  "train": {"batch_size": 2, **FOREVER, "delay": SLOW["delay"]}, "checkpoint": {"every_seconds": 0.05}}
        process, run = self.start(config)
        self.until(process, (run.folder / NEWEST).exists)
        result = self.sspfw("generate", run.folder, "--prompt", "ab", "--length", 5)
        self.assertRegex(result.stdout, r"^ab[abc ]{5}\n?$")
        self.assertRegex(result.stderr, r"version \d+ in checkpoint")

    def test_before_the_first_checkpoint(self):
        for checkpoint, advice in ({"every_seconds": 500}, "`checkpoint.every_seconds` is 500"), ({"enabled": False}, "`checkpoint.enabled` is false"):
            process, run = self.start(self.endless(checkpoint=checkpoint))
            for command in ["eval"], ["predict", "test.csv"], ["generate"]:
                message = self.sspfw(command[0], run.folder, *command[1:], status=2).stderr
                self.assertIn("has no weights yet", message)
                self.assertIn(advice, message)
            self.interrupt(process, run, signal.SIGTERM)


class Progress(Watching):
    def test_a_resumed_run_shows_the_scores_of_its_last_evaluation(self):
        config = self.endless(checkpoint={"every_seconds": 0.05}, eval={"every": 1000}, train={"epochs": None, "steps": 1000})
        ended = self.train(config)
        rmse = float(ended.metrics[-1]["test_rmse"])
        ended.folder.rename(self.folder / f"run{self.runs + 1}")
        process, run = self.start(self.endless(eval={"every": 1000}, train={**SLOW, "delay": {"type": "constant", "mean": 0.1}}), "--resume")
        self.assertIn(f"test RMSE {rmse:#.4g}", next(line for line in process.stderr if "samples/s" in line))
        self.assertEqual(run.metrics[-1]["steps"], "1000")
