"""`sspfw sweep`. Expected statistics are worked out here, from the runs' own files."""
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, SOURCE, SSPFW, Case, Run, read_csv
from test_report import HOSTILE, read_axis, read_page

T_95 = {1: 12.7062047, 2: 4.3026527}  # scipy.stats.t.ppf(0.975, degrees)
BASE = {"name": "study", "workers": 3, "model": "linear", "policy": "asgd", "executor": "sim", "eval": {"every": 5},
        "dataset": {"plugin": "synthetic", "rows": 200, "features": 4, "noise": 0.1, "test_fraction": 0.2, "seed": 1},
        "train": {"steps": 150, "batch_size": 4, "delay": {"type": "exponential", "mean": 0.01}}}
# Real delays, so that it waits and does not compute.
ENDLESS = {"name": "endless", "executor": "threads", "train.steps": 10 ** 9, "train.seconds": 200}


class SweepCase(Case):
    @property
    def out(self):
        return self.folder / "runs/study-sweep"

    def config(self, section, **settings):
        return self.write("sweep.yaml", {**BASE, **settings, "sweep": section})

    def sweep(self, section, *arguments, status=0, **settings):
        return self.sspfw("sweep", self.config(section, **settings), *arguments, status=status)

    def results(self):
        return {row["combination"]: row for row in read_csv(self.out / "results.csv")}

    def runs_of(self, label):
        return [Run(self.out / row["folder"]) for row in read_csv(self.out / "runs.csv") if row["combination"] == label]

    def mtimes(self):
        return {path: path.stat().st_mtime_ns for path in self.out.glob("runs/*/*/summary.json")}


class EarlierRelease(SweepCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(SOURCE / "tests/data/sweep/stored", self.out, copy_function=shutil.copyfile)
        for folder in self.out, *self.out.glob("**/"):
            folder.chmod(0o755)
        self.folders = sorted(self.out.glob("runs/*"))

    def again(self, *arguments):
        return self.sspfw("sweep", SOURCE / "tests/data/sweep/sweep.yaml", *arguments).stderr

    def test_its_runs_are_kept_though_the_config_has_gained_keys(self):
        before = self.mtimes()
        self.assertIn("all runs are finished already", self.again())
        self.assertEqual(self.mtimes(), before)
        self.assertIn("2 runs to make", self.again("--set", "sweep.seeds=[3, 4]"))
        self.assertEqual(sorted(self.out.glob("runs/*")), self.folders)
        for staleness in 0, 2:
            self.assertEqual(len(self.runs_of(f"staleness={staleness}")), 2)
            for run in self.runs_of(f"staleness={staleness}"):
                self.assertIn(f"staleness: {staleness}\n", run.folder.with_suffix(".yaml").read_text())
        self.assertIn("all runs are finished already", self.again("--set", "sweep.seeds=[3, 4]"))

    def test_a_new_key_that_is_set_makes_new_runs(self):
        self.assertIn("2 runs to make", self.again("--set", "train.freeze=[bias]"))
        self.assertEqual(len(list(self.out.glob("runs/*"))), 4)

    def test_a_damaged_config_makes_a_new_run(self):
        (self.folders[0] / "seed-3.yaml").write_text("policy: [")
        self.assertIn("1 run to make", self.again())


class Results(SweepCase):
    def assert_interval(self, row, column, values):
        self.assertClose([float(row[column])], [statistics.mean(values)], 1e-7)
        if len(values) == 1:
            self.assertEqual(row[f"{column}_ci95"], "")
        else:
            margin = T_95[len(values) - 1] * statistics.stdev(values) / math.sqrt(len(values))
            self.assertClose([float(row[f"{column}_ci95"])], [margin], 1e-7)

    def test_statistics_follow_from_the_runs(self):
        policies = ["asgd", {"plugin": "ssp_reject", "staleness": 1}, "sync_avg"]
        done = self.sweep({"grid": {"policy": policies}, "seeds": 3, "target": {"loss": 0.5}}, seed=5)
        results = self.results()
        self.assertEqual(set(results), {"asgd", "ssp_reject (staleness=1)", "sync_avg"})
        for label, row in results.items():
            summaries = [run.summary for run in self.runs_of(label)]
            self.assertEqual([(s["seed"], s["policy"]) for s in summaries], [(n, label.split()[0]) for n in (5, 6, 7)])
            firsts = [next(m for m in run.metrics if float(m["test_loss"]) <= 0.5) for run in self.runs_of(label)]
            self.assertEqual((row["reached"], row["virtual_time"]), ("3", "true"))
            self.assert_interval(row, "time_to_target", [float(first["time"]) for first in firsts])
            self.assert_interval(row, "steps_to_target", [float(first["steps"]) for first in firsts])
            self.assert_interval(row, "test_loss", [s["test"]["loss"] for s in summaries])
            self.assert_interval(row, "staleness", [s["staleness"]["combined"]["mean"] for s in summaries])
            for column in ("weight_norm", "waiting_share", "rejected_share"):
                self.assert_interval(row, column, [s[column] for s in summaries])
        times = [float(row["time_to_target"]) for row in results.values()]
        self.assertEqual(times, sorted(times))
        self.assertIn("Virtual time to a test loss of 0.5", done.stdout)
        self.assertEqual(re.findall(r"^\d  (.+?)  ", done.stdout, re.M), list(results))

        page = read_page(self.out / "report.html")
        self.assertEqual([row["combination"] for row in page.table()], list(results))
        self.assertTrue(all((self.out / link.attributes["href"]).exists() for link in page.all("a")))
        plot = read_page(self.out / "plot.svg")
        across = read_axis(plot, "mid", "x1")
        self.assertClose([across(float(bar.attributes["width"][:-1])) for bar in plot.all("rect", "bar")], times, 1e-3)

    def test_misses_and_divergence_rank_below(self):
        done = self.sweep({"grid": {"optimizer.lr": [100, 1e-5, 0.01]}, "seeds": [3, 1], "target": {"loss": 0.5}})
        self.assertEqual([(label, row["reached"], row["diverged"], row["time_to_target"] != "", row["test_loss"] != "")
                          for label, row in self.results().items()],
                         [("lr=0.01", "2", "0", True, True), ("lr=1.0e-05", "0", "0", False, True),
                          ("lr=100", "0", "2", False, False)])
        self.assertRegex(done.stdout, r"lr=100 +0/2 +never .*2 diverged")
        self.assertIn("never reached", (self.out / "plot.svg").read_text())

    def test_a_fast_combination_that_misses_once_ranks_below_a_slow_one(self):
        section = {"grid": {"optimizer.lr": [0.02, 0.005]}, "seeds": 3, "target": {"loss": 0.5}}
        self.sweep(section)
        self.assertEqual(list(self.results()), ["lr=0.02", "lr=0.005"])
        missed, *others = self.runs_of("lr=0.02")
        path = missed.folder / "metrics.csv"
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
        self.assertRegex(self.sweep(section).stdout, r"\n2  lr=0.02 +2/3")
        self.assert_interval(self.results()["lr=0.02"], "time_to_target",
                             [next(float(m["time"]) for m in run.metrics if float(m["test_loss"]) <= 0.5) for run in others])

    def test_accuracy_training_loss_and_no_target(self):
        rows = "".join(f"{x / 10},{'yes' if x > 0 else 'no'}\n" for x in range(-50, 50))
        data = {"plugin": "csv", "train": self.write("data.csv", "x,y\n" + rows).name, "test_fraction": 0.3}
        no_test = {**BASE["dataset"], "test_fraction": 0}
        for target, dataset, met in (({"accuracy": 0.9}, data, lambda m: float(m["test_accuracy"]) >= 0.9),
                                     ({"loss": 0.5}, no_test, lambda m: float(m["train_loss"] or "inf") <= 0.5)):
            self.sweep({"target": target}, dataset=dataset, optimizer={"plugin": "sgd", "lr": 0.03})
            self.assert_interval(self.results()["base"], "steps_to_target",
                                 [next(float(m["steps"]) for m in self.runs_of("base")[0].metrics if met(m))])
        done = self.sweep({"grid": {"optimizer.lr": [1e-4, 0.01]}})
        self.assertIn("Final test loss", done.stdout)
        self.assertEqual([(label, row["reached"]) for label, row in self.results().items()],
                         [("lr=0.01", ""), ("lr=0.0001", "")])

    def test_cases_and_best_of(self):
        done = self.sweep({"cases": [{"policy.staleness": 7}, {"name": "alone", "workers": 1, "policy": "asgd"}],
                           "grid": {"policy": ["ssp", "ssp_reject"], "optimizer.lr": [1e-4, 0.01]},
                           "best_of": ["optimizer.lr"]}, "--set", "train.steps=60")
        best = {"staleness=7, ssp, lr=0.01", "staleness=7, ssp_reject, lr=0.01", "alone, lr=0.01"}
        results = self.results()
        self.assertEqual(set(results), best | {label.replace("0.01", "0.0001") for label in best})
        self.assertEqual({label for label, row in results.items() if row["best"] == "true"}, best)
        self.assertEqual(set(re.findall(r"^\d  (.+?)  ", done.stdout, re.M)), best)
        self.assertNotIn("lr=0.0001", (self.out / "report.html").read_text())
        alone, = self.runs_of("alone, lr=0.01")
        self.assertEqual([alone.summary[key] for key in ("workers", "policy", "steps")], [1, "asgd", 60])
        self.assertEqual([results["alone, lr=0.01"][key] for key in ("case", "policy", "optimizer.lr")],
                         ["alone", "asgd", "0.01"])
        self.assertIn("staleness: 7", (self.runs_of("staleness=7, ssp, lr=0.01")[0].folder / "config.yaml").read_text())

    def test_a_run_is_the_same_as_one_made_by_hand(self):
        self.sweep({"grid": {"optimizer.lr": [0.02]}, "seeds": [9]})
        self.sspfw("run", "sweep.yaml", "--set", "optimizer.lr=0.02", "--set", "seed=9", "--out", "by-hand")
        self.assertEqual(self.runs_of("base")[0].weights, Run(self.folder / "by-hand").weights)

    def test_seeds_count_from_a_seed_in_any_notation(self):
        for seed, first in ("1e3", 1000), ("5.0", 5), ("0x10", 16):
            self.sweep({"seeds": 2}, "--set", f"seed={seed}")
            self.assertEqual([run.summary["seed"] for run in self.runs_of("base")], [first, first + 1])
        self.assertIn("past the largest seed", self.sweep({"seeds": 2}, seed=2 ** 63 - 1, status=2).stderr)

    def test_a_null_name_is_no_name(self):
        self.sweep({"cases": [{"name": None, "workers": 1}]})
        self.assertEqual(list(self.results()), ["workers=1"])

    def test_the_target_is_on_the_test_loss_even_if_every_run_diverges(self):
        done = self.sweep({"target": {"loss": 0.5}}, optimizer={"plugin": "sgd", "lr": 100})
        self.assertRegex(done.stdout, r"(?s)^Virtual time to a test loss of 0.5.*1 diverged")

    def test_it_ends_though_its_parent_had_blocked_sigchld(self):
        subprocess.run([SSPFW, "sweep", self.config({})], cwd=self.folder, capture_output=True, check=True, timeout=60,
                       preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD]))

    def test_a_runs_log_has_its_notes_and_warnings(self):
        rows = "".join(f"{x},{2 * x}\n" for x in range(20))
        data = {"plugin": "csv", "train": self.write("data.csv", "x,y\n" + rows).name}
        plugin = shutil.copy(BUILD / "plugins/linear.so", self.folder / "mine.so")
        os.utime(plugin, (0, 0))
        self.write("mine.c", "/* Newer than its plugin, which earns a warning. */")
        done = self.sweep({}, dataset=data, model="./mine.so")
        run, = self.runs_of("base")
        log = run.folder.with_suffix(".log")
        by_hand = self.sspfw("run", "sweep.yaml", "--out", "by-hand").stderr.splitlines()
        warnings = [line for line in by_hand if line.startswith("warning: ")]
        self.assertTrue(warnings)
        self.assertLessEqual({*by_hand[:2], *warnings}, set(log.read_text().splitlines()))
        self.assertRegex(done.stderr, rf"completed; {len(warnings)} warnings? in {log.relative_to(self.folder)}")

    def test_names_stay_text(self):
        names = ["=1+1", HOSTILE, "\x1b[2J../../x"]
        done = self.sweep({"cases": [{"name": name, "workers": i + 1} for i, name in enumerate(names)]}, name="../<b>")
        out, = (self.folder / "runs").iterdir()
        self.assertEqual({row["case"] for row in read_csv(out / "results.csv")}, {"'=1+1", *names[1:]})
        self.assertNotIn("\x1b", done.stdout + done.stderr)
        self.assertEqual([e for e in read_page(out / "report.html").all() if e.tag in ("script", "img", "b")], [])
        tags = {element.tag.split("}")[1] for element in ElementTree.parse(out / "plot.svg").iter()}
        self.assertLessEqual(tags, {"svg", "style", "rect", "text", "tspan", "g", "line"})

    def test_report_takes_a_sweep(self):
        self.sweep({"grid": {"workers": [1, 2]}, "seeds": 2})
        first = (self.out / "report.html").read_text()
        (self.out / "report.html").unlink()
        self.sspfw("report", self.out)
        self.assertEqual((self.out / "report.html").read_text(), first)
        self.sspfw("report", self.out, self.runs_of("workers=1")[0].folder)
        self.assertEqual({row["run"] for row in read_page(self.folder / "report.html").table()},
                         {"study: workers=1", "study: workers=2", "seed-0"})
        record = json.loads((self.out / "sweep.json").read_text())
        self.write(self.out / "sweep.json", {**record, "folders": ["../..", "x"]})
        self.assertIn("sweep.json is damaged", self.sspfw("report", self.out, status=2).stderr)


class Continuing(SweepCase):
    def test_only_what_is_new_or_changed_runs(self):
        self.sweep({"grid": {"optimizer.lr": [0.01, 100]}})
        first = self.mtimes()
        wider = {"grid": {"policy": ["asgd"], "optimizer.lr": [0.02, 100, 0.01]}, "seeds": 2, "target": {"loss": 1}}
        self.assertIn("4 runs to make", self.sweep(wider).stderr)
        second = self.mtimes()
        self.assertEqual((len(second), {path: second[path] for path in first}), (6, first))
        self.assertEqual(self.sweep(wider, "--quiet").stderr, "")
        self.assertEqual(self.mtimes(), second)
        self.assertIn("1 run to make", self.sweep({}, "--set", "train.batch_size=5").stderr)
        self.sweep({"grid": {"optimizer.lr": [0.01, 100]}}, "--force")
        self.assertTrue(all(self.mtimes()[path] > mtime for path, mtime in first.items()))

    def test_a_failed_or_damaged_run_is_tried_again(self):
        self.sweep({"seeds": 3})
        blocked, damaged, _ = self.runs_of("base")
        blocked.folder.rename(self.folder / "moved")
        blocked.folder.write_text("in the way")
        (damaged.folder / "summary.json").write_text("{")
        done = self.sweep({"seeds": 3}, status=1)
        self.assertIn("1 of 3 runs failed", done.stderr)
        self.assertRegex(done.stderr, "warning: base, seed 1 runs again, and replaces .*summary.json:1: the file is damaged")
        rows = read_csv(self.out / "runs.csv")
        self.assertEqual([row["status"] for row in rows], ["failed", "completed", "completed"])
        self.assertIn("is not a folder", rows[0]["message"])
        blocked.folder.unlink()
        self.assertIn("1 run to make", self.sweep({"seeds": 3}).stderr)

    def test_other_results_are_not_replaced(self):
        self.sweep({})
        self.assertIn("holds the sweep `study`", self.sweep({}, "--out", self.out, name="other", status=2).stderr)
        self.sweep({}, "--out", self.out, "--force", name="other")
        self.assertIn("folder of a run", self.sweep({}, "--out", self.runs_of("base")[0].folder, status=2).stderr)
        mine = self.write("mine/results.csv", "mine")
        self.assertIn("already has a results.csv", self.sweep({}, "--out", mine.parent, status=2).stderr)
        self.assertEqual(mine.read_text(), "mine")

    def test_what_it_reads_is_never_replaced(self):
        data = self.write("mine/runs.csv", "x,y\n" + "".join(f"{x},{x / 2}\n" for x in range(20)))
        config = self.write("mine/sweep.json", {**BASE, "sweep": {"seeds": 1}})
        self.sweep({})
        weights = self.runs_of("base")[0].folder / "model.safetensors"
        reads_data = self.write("data.yaml", {**BASE, "sweep": {"grid": {"dataset": [{"plugin": "csv", "train": data}]}}})
        reads_weights = self.config({"cases": [{"name": "cold"}, {"name": "warm", "train.init": weights}]})
        for path, arguments in ((data, [reads_data, "--out", "mine"]), (config, [config, "--out", "mine"]),
                                (weights, [reads_weights])):
            with self.subTest(path.name):
                before = path.read_bytes()
                self.assertIn(f"would replace {path},", self.sspfw("sweep", *arguments, "--force", status=2).stderr)
                self.assertEqual(path.read_bytes(), before)
        self.assertIn("1 run to make", self.sspfw("sweep", reads_weights).stderr)


class Processes(SweepCase):
    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def start(self, section, *arguments, training):
        """Returns the sweep and its children's ids, once that many endless runs are under way."""
        command = [SSPFW, "sweep", self.config(section), *arguments]
        sweep = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(sweep.communicate)
        self.addCleanup(sweep.kill)
        self.wait_for(lambda: sum("type: threads" in path.read_text() for path in self.out.glob("runs/*/*/config.yaml"))
                      >= training)
        return sweep, [int(path.name) for path in Path("/proc").glob("[0-9]*") if self.state(path.name)[1] == sweep.pid]

    def state(self, process):
        """Its state's letter, and its parent."""
        try:
            letter, parent = Path(f"/proc/{process}/stat").read_text(errors="replace").rsplit(")", 1)[1].split()[:2]
            return letter, int(parent)
        except OSError:
            return "Z", None

    def test_an_interrupt_stops_all_and_keeps_what_was_finished(self):
        section = {"cases": [{"name": "quick"}, ENDLESS], "seeds": 2}
        sweep, children = self.start(section, "--jobs", "2", training=2)
        self.assertEqual(len(children), 2)
        self.assertIn("another sweep or run is writing", self.sweep(section, status=2).stderr)
        sweep.send_signal(signal.SIGINT)
        self.assertIn("continues the sweep", sweep.communicate(timeout=60)[1])
        self.assertEqual(sweep.returncode, 130)
        self.assertEqual([self.state(child)[1] for child in children], [None, None])
        self.sspfw("report", self.out)
        self.assertEqual([row["seeds lost"] for row in read_page(self.out / "report.html").table()], ["", "2 unfinished"])
        section["cases"][1] = {**ENDLESS, "train.steps": 6}
        self.assertIn("2 runs to make, 1 at a time; 2 finished earlier", self.sweep(section).stderr)

    def test_a_schedulers_signals_stop_it_in_good_order(self):
        for number in signal.SIGUSR2, signal.SIGXCPU:
            sweep, _ = self.start({"cases": [ENDLESS]}, training=1)
            sweep.send_signal(number)
            self.assertEqual(sweep.wait(timeout=60), 128 + number)
            self.assertEqual([json.loads(path.read_text())["status"] for path in self.mtimes()], ["interrupted"])
            self.assertEqual(list(self.out.rglob("*.partial")), [])
            shutil.rmtree(self.out)

    def test_it_follows_its_folder_when_that_is_renamed(self):
        sweep, (child,) = self.start({"cases": [ENDLESS, {"name": "quick"}]}, training=1)
        moved = self.out.rename(self.folder / "moved")
        other = self.write(self.out / "results.csv", "of another sweep")
        os.kill(child, signal.SIGKILL)
        self.assertIn(f"was moved to {moved}", sweep.communicate(timeout=60)[1])
        self.assertEqual((list(self.out.iterdir()), other.read_text()), ([other], "of another sweep"))
        self.assertEqual([row["status"] for row in read_csv(moved / "runs.csv")], ["failed", "completed"])

    def test_a_killed_sweep_leaves_no_run_behind(self):
        sweep, (child,) = self.start({"cases": [ENDLESS], "seeds": 2}, training=1)
        sweep.kill()
        self.wait_for(lambda: self.state(child)[0] == "Z")

    def test_it_goes_on_past_a_killed_run(self):
        sweep, (child,) = self.start({"cases": [ENDLESS, {"name": "quick"}]}, training=1)
        os.kill(child, signal.SIGKILL)
        self.assertIn("ended by signal 9", sweep.communicate(timeout=60)[1])
        self.assertEqual(sweep.returncode, 1)
        self.assertEqual([(label, row["failed"]) for label, row in self.results().items()], [("quick", "0"), ("endless", "1")])

    def test_simulated_runs_share_the_cores(self):
        cores = int(re.search(r"^workers: (\d+)", self.sspfw("check", self.config({}, workers=None)).stdout, re.M)[1])
        self.assertIn(f"2 runs to make, {min(2, cores)} at a time", self.sweep({"seeds": 2}).stderr)


class Refusals(SweepCase):
    def test_an_error_points_into_the_file_and_names_the_combination(self):
        text = ("dataset: synthetic\nmodel: linear\ntrain: {steps: 9}\nsweep:\n  grid:\n"
                "    optimizer.lr: [0.1, -1]\n    workers: [1, 2]\n")
        done = self.sspfw("sweep", self.write("bad.yaml", text).name, status=2)
        self.assertRegex(done.stderr, r"bad.yaml:6:25: .*\n  in the combination `lr=-1, workers=1`")
        self.assertFalse((self.folder / "runs").exists())

    def test_check_finds_mistakes_in_the_section_and_in_each_combination(self):
        for section, message in (({"gird": {}}, "did you mean `grid`"),
                                 ({"grid": {"optimizer.lr": [0.1, -1]}}, "in the combination `lr=-1`")):
            done = self.sspfw("check", self.config(section), status=2)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, "")
        self.sspfw("check", "sweep.yaml", "--set", "sweep=null")
        self.sspfw("check", self.config({"grid": {"optimizer.lr": [0.1, 1]}}))
        self.assertFalse((self.folder / "runs").exists())

    def test_nothing_runs_unless_all_is_well(self):
        missing = {"plugin": "csv", "train": "missing.csv"}
        for section, message in (
                (None, "there is no `sweep` section"),
                ({"gird": {}}, "did you mean `grid`"),
                ({"grid": [1]}, "must map keys to lists"),
                ({"grid": {"optimizer": {"lr": [1]}}}, "needs a list of one or more"),
                ({"grid": {"workers": []}}, "needs a list of one or more"),
                ({"grid": {"seed": [1]}}, "list seeds in `sweep.seeds`"),
                ({"grid": {"sweep.seeds": [1]}}, "cannot vary its own section"),
                ({"grid": {"a..b": [1]}}, "is not a key"),
                ({"grid": {"policy.staleness": [1], "policy": ["ssp"]}}, "would undo"),
                ({"grid": {"policy": ["asgd", {"plugin": "asgd"}]}}, "come to the same config"),
                ({"grid": {"dataset": [BASE["dataset"], missing]}}, "missing.csv"),
                ({"grid": {key: list(range(1000)) for key in "abcdefg"}}, "over the limits"),
                ({"cases": [3]}, "a case must be a mapping"),
                ({"cases": [{"name": [1]}]}, "must be text"),
                ({"cases": [{"name": "a"}, {"name": "a", "workers": 1}]}, "two combinations are called `a`"),
                ({"seeds": 0}, "from 1 to 1000 seeds"),
                ({"seeds": [1, 1]}, "listed twice"),
                ({"target": {"loss": 1, "accuracy": 0.5}}, "must be either"),
                ({"target": {"accuracy": 85}}, "accuracy"),
                ({"target": {"accuracy": 0.5}}, "has no accuracy"),
                ({"grid": {"optimizer.lr": [1]}, "best_of": ["lr"]}, "did you mean `optimizer.lr`")):
            with self.subTest(message):
                self.assertIn(message, self.sweep(section, status=2).stderr)
                self.assertFalse((self.folder / "runs").exists())
        for jobs in ("0", "x", "-1"):
            self.assertIn("--jobs", self.sweep({}, "--jobs", jobs, status=2).stderr)
