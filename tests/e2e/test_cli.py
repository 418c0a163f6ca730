"""The command line, the run folder, and what the user sees meanwhile."""
import os
import pty
import signal

from harness import Run
from problems import FOREVER, Training

SLOW = {"epochs": None, "delay": {"type": "constant", "mean": 0.005}, **FOREVER}
PROGRESS = r"\d+%  \S+ samples/s  loss \S+  test RMSE \S+  .* left"


class Usage(Training):
    def test_help_and_version(self):
        overview = self.sspfw("--help").stdout
        self.assertEqual(self.sspfw(status=2).stderr, overview)
        for command in "run", "check", "eval", "predict", "replay", "sweep", "report", "plugin":
            self.assertIn(f"sspfw {command} ", overview)
            self.assertTrue(self.sspfw(command, "--help").stdout.startswith(f"sspfw {command} "))
        self.assertRegex(self.sspfw("--version").stdout, r"^sspfw \d+\.\d+")

    def test_mistakes(self):
        for arguments, problem in [("rnu a", "did you mean `run`?"), ("run", "usage: sspfw run CONFIG"),
                               ("run a b", "usage: sspfw run CONFIG"), ("run a --froce", "did you mean `--force`?"),
                               ("run a --out", "--out needs a value"), ("run a --out --force", "--out needs a value"),
                               ("run a --force=no", "--force takes no value"), ("check a --out b", "no flag `--out`"),
                               ("replay a --until -1", "needs a whole number"),
                               ("generate a --prompt ---", "--prompt=TEXT if that starts with `--`"),
                               ("run -- --help", "--help: No such file")]:
            result = self.sspfw(*arguments.split(), status=2)
            self.assertIn(problem, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_check_prints_a_config_that_gives_the_same_run(self):
        config = self.network(executor="sim")
        printed = self.sspfw("check", self.write("job.yaml", config)).stdout
        self.assertIn("96 training rows and 24 test rows", printed)
        self.assertIn("96 steps planned", printed)
        self.assertRegex(printed, r"# total +55\n")  # 36 and 7 in the linear layers, 12 in batch norm
        self.assertEqual([path.name for path in self.folder.iterdir()], ["job.yaml"])
        self.assertSameFile(self.train(printed), self.train(config))

    def test_a_runs_own_config_repeats_it_from_anywhere(self):
        first = self.train(self.regression(executor="sim", train={"shuffle": True}), "--set", "seed=7",
                           "--set=optimizer.lr=0.03")
        self.sspfw("run", self.write("far/away.yaml", (first.folder / "config.yaml").read_text()), "--out=again")
        for name in "model.safetensors", "config.yaml", "trace.csv":
            self.assertSameFile(first, Run(self.folder / "again"), name)
        self.assertEqual(first.summary["seed"], 7)


class Folders(Training):
    def test_default_folders_are_new_and_stay_under_runs(self):
        self.write("job.yaml", self.regression())
        self.assertIn("runs/job\n", self.sspfw("run", "job.yaml").stderr)
        self.assertIn("runs/job-2\n", self.sspfw("run", "job.yaml").stderr)
        self.sspfw("run", "job.yaml", "--set", "name=../out side")
        self.assertEqual(len(list(self.folder.glob("runs/*/summary.json"))), 3)

    def test_results_are_replaced_only_with_force(self):
        run = self.train(self.regression())
        notes = self.write("run1/notes.txt", "mine")
        arguments = "run", "config1.yaml", "--out", "run1", "--set", "train.epochs=1", "--set", "output.trace=false"
        self.assertIn("--force", self.sspfw(*arguments, status=2).stderr)
        self.assertEqual(run.summary["steps"], 28)
        self.sspfw(*arguments, "--force")
        self.assertEqual((run.summary["steps"], notes.read_text()), (7, "mine"))
        self.assertFalse((run.folder / "trace.csv").exists())

    def test_force_spares_what_the_run_reads_and_what_a_bad_config_would_lose(self):
        run = self.train(self.regression())
        for arguments in ["run1/config.yaml"], ["config1.yaml", "--set", "train.init=run1/model.safetensors"]:
            self.assertIn("which this run reads",
                          self.sspfw("run", *arguments, "--out", "run1", "--force", status=2).stderr)
        self.sspfw("run", "config1.yaml", "--set", "workers=99", "--out", "run1", "--force", status=2)
        self.assertEqual(run.summary["steps"], 28)

    def test_two_runs_cannot_share_a_folder(self):
        process, run = self.start(self.regression(train=SLOW))
        result = self.sspfw("run", "config1.yaml", "--set", "train.steps=1", "--out", run.folder, "--force", status=2)
        self.assertIn("another run is writing to", result.stderr)
        self.interrupt(process, run, signal.SIGTERM)


class Messages(Training):
    def test_a_run_ends_with_a_short_summary_on_stderr(self):
        result = self.sspfw("run", self.write("job.yaml", self.network(executor="sim")), "--out", "here")
        self.assertEqual(result.stdout, "")
        for pattern in (r"completed +96 steps .* virtual", r"test +RMSE", r"staleness +mean 2\.9", r" 3 +9\d\.\d% #+\n",
                        r"results +here\n"):
            self.assertRegex(result.stderr, pattern)
        self.assertEqual(self.train(self.network(), "--quiet").stderr, "")

    def test_a_pipe_gets_plain_lines(self):
        process, run = self.start(self.network(train=SLOW, eval={"every": 4}), encoding=None)
        line = next(line for line in process.stderr if b"test RMSE" in line)
        self.assertRegex(line.decode(), f"^ *{PROGRESS}\n$")
        process.stderr.close()  # and the run outlives its reader
        process.send_signal(signal.SIGINT)
        self.assertEqual((process.wait(), run.summary["status"]), (130, "interrupted"))

    def test_a_terminal_gets_one_line_redrawn(self):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        process, run = self.start(self.network(train=SLOW, eval={"every": 4}), stderr=slave)
        os.close(slave)
        output = ""
        while output.count("test RMSE") < 2:
            output += os.read(master, 4096).decode()
        self.assertRegex(output, f"\r *{PROGRESS}\033\\[K\r *\\d+%")
        self.interrupt(process, run, signal.SIGINT)
