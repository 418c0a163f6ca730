"""What a run may replace in its folder, and what it must leave alone."""
import os
import signal
import subprocess

from harness import SSPFW, Run, read_tensors
from problems import FOREVER, TIMEOUT, Training, wait_until

RESULT_NAMES = ["config.yaml", "model.safetensors", "metrics.csv", "trace.csv", "events.bin", "summary.json", "report.html",
                "checkpoint.safetensors", "checkpoint.previous.safetensors", "summary.json.partial"]
SLOW = {"epochs": None, **FOREVER, "delay": {"type": "constant", "mean": 0.002}}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


class Replacing(Training):
    def run_into(self, out, config, *flags, **options):
        return self.sspfw("run", self.write("mine.yaml", config), "--out", out, *flags, **options).stderr

    def assertRefused(self, out, config, flags, fragment):
        before = contents(self.folder / out)
        self.assertIn(fragment, self.run_into(out, config, *flags, status=2))
        self.assertEqual(contents(self.folder / out), before)

    def test_a_users_file_with_a_results_name_needs_force(self):
        for name in RESULT_NAMES:
            for flags in [], ["--resume"]:
                with self.subTest(name=name, flags=flags):
                    out = f"{name}{len(flags)}"
                    self.write(f"{out}/{name}", "precious")
                    self.assertRefused(out, self.regression(), flags, "--force")

    def test_not_even_force_replaces_an_input(self):
        config = self.regression()
        for name in RESULT_NAMES:
            with self.subTest(name=name):
                data = self.write(f"{name}.out/{name}", (self.folder / "train.csv").read_bytes())
                (self.folder / f"{name}.link").symlink_to(data)
                for path in data, self.folder / f"{name}.link":
                    self.assertRefused(data.parent, {**config, "dataset": {**config["dataset"], "train": path}}, ["--force"],
                                       f"would replace {path}")

    def test_force_spares_the_first_weights_of_a_server_that_the_new_run_lacks(self):
        config = self.regression()
        train = {key: value for key, value in config["train"].items() if key != "init"}
        old = self.train({"dataset": config["dataset"], "train": train, "servers": {"actor": {"model": "linear"}}})
        self.assertRefused(old.folder, {**config, "train": {**train, "init": old.folder / "actor.safetensors"}}, ["--force"],
                           "would replace")

    def test_a_users_config_is_not_taken_for_an_attempt(self):
        self.write("project/metrics.csv", "time,steps\n")
        config = self.write("project/config.yaml", self.regression(train={"init": None}))
        before = contents(config.parent)
        self.sspfw("run", config, "--out", config.parent, "--resume", status=2)
        self.assertEqual(contents(config.parent), before)

    def test_only_an_unfinished_attempt_of_the_same_run_starts_again(self):
        config = self.regression(checkpoint={"enabled": False}, executor="sim")
        run = self.train(config)
        weights = run.weights
        self.assertRefused(run.folder, config, ["--resume"], "neither a checkpoint nor an unfinished attempt")
        (run.folder / "summary.json").unlink()
        self.assertRefused(run.folder, {**config, "seed": 9}, ["--resume"], "neither a checkpoint nor an unfinished attempt")
        self.write(run.folder / "model.safetensors.partial", "cut short")
        self.assertIn("starts from the beginning", self.run_into(run.folder, config, "--resume"))
        self.assertEqual((run.weights, list(run.folder.glob("*.partial"))), (weights, []))

    def test_finished_results_are_not_rolled_back_to_an_older_checkpoint(self):
        config = self.regression(executor="sim")
        run = self.train(config)
        longer = ["--resume", "--set", "train.epochs=8"]
        self.run_into(run.folder, config, *longer, "--set", "checkpoint.enabled=false")
        self.assertRefused(run.folder, config, ["--resume"], "finished after 56 steps")
        self.assertRefused(run.folder, config, longer, "remove summary.json")
        (run.folder / "summary.json").unlink()
        self.run_into(run.folder, config, "--resume")
        self.assertEqual(run.summary["steps"], 28)

    def test_a_budget_of_any_kind_must_go_past_finished_results(self):
        for key, unit in ("rounds", 10), ("seconds", 0.01):
            with self.subTest(key):
                config = self.regression(executor="sim", train={"epochs": None, key: unit})
                run = self.train(config)
                self.run_into(run.folder, config, "--resume", "--set", f"train.{key}={4 * unit}", "--set", "checkpoint.enabled=false")
                self.assertRefused(run.folder, config, ["--resume", "--set", f"train.{key}={2 * unit}"], "give a larger budget")
                steps = run.summary["steps"]
                self.run_into(run.folder, config, "--resume", "--set", f"train.{key}={8 * unit}")
                self.assertGreater(run.summary["steps"], steps)

    def test_a_refused_resume_keeps_even_a_damaged_checkpoint(self):
        config = self.regression(executor="sim")
        run = self.train(config)
        self.run_into(run.folder, config, "--resume", "--set", "train.epochs=8")
        self.write(run.folder / "checkpoint.safetensors", "damaged")
        self.assertRefused(run.folder, {**config, "seed": 9}, ["--resume"], "`seed`")
        self.assertRefused(run.folder, config, ["--resume"], "finished after 56 steps")

    def test_a_resume_that_dies_leaves_the_old_results(self):
        config = self.regression(train={"delay": SLOW["delay"]})
        run = self.train(config)
        before = contents(run.folder)
        for period, summary in (60, "summary.json"), (0.01, "summary.previous.json"):
            process = subprocess.Popen([SSPFW, "run", "config1.yaml", "--out", run.folder, "--resume", "--set", "train.epochs=999999",
                                        "--set", f"checkpoint.every_seconds={period}"], cwd=self.folder, stderr=subprocess.PIPE)
            with process:
                wait_until(lambda: b"resuming" in process.stderr.readline())
                wait_until((run.folder / summary).exists)
                process.kill()
            self.assertEqual((run.folder / summary).read_bytes(), before["summary.json"])
            self.assertEqual((run.folder / "model.safetensors").read_bytes(), before["model.safetensors"])
        self.write(run.folder / "report.html.partial", "cut short")
        self.run_into(run.folder, config, "--resume")
        self.assertEqual(set(contents(run.folder)), {*before, "checkpoint.previous.safetensors"})

    def test_a_run_follows_its_folder_when_that_is_renamed(self):
        process, run = self.start(self.regression(seed=1, train=SLOW))
        moved = Run(run.folder.rename(self.folder / "moved"))
        self.run_into(run.folder, self.regression(seed=2))
        other = contents(run.folder)
        self.assertIn(f"results    {moved.folder}", self.interrupt(process, moved, signal.SIGTERM).stderr)
        self.assertEqual((moved.summary["seed"], contents(run.folder)), (1, other))
        self.assertEqual(set(contents(moved.folder)), set(other))

    def test_closed_standard_streams(self):
        config = self.regression(executor="sim", name="same")
        run = self.train(config)
        closed = self.train(config, preexec_fn=lambda: os.closerange(0, 3))
        for name in "metrics.csv", "trace.csv", "events.bin":
            self.assertSameFile(run, closed, name)
        self.assertIn("standard output", self.sspfw("eval", run.folder, "train.csv", status=1, preexec_fn=lambda: os.close(1)).stderr)


class Signals(Training):
    def test_each_signal_that_ends_a_job_saves_it(self):
        for signum in signal.SIGHUP, signal.SIGUSR2, signal.SIGXCPU:
            process, run = self.start(self.regression(train=SLOW), preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
            self.interrupt(process, run, signum)
            self.assertEqual(set(read_tensors(run.folder / "model.safetensors")[0]), {"weight", "bias"})
            self.assertTrue((run.folder / "checkpoint.safetensors").exists())

    def test_under_nohup_a_hangup_is_ignored(self):
        config = self.regression(train={**SLOW, "steps": 300})
        process, run = self.start(config, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=TIMEOUT)
        self.assertEqual((process.returncode, run.summary["steps"]), (0, 300))
