"""The model `torch`, against plain PyTorch. Each start of Python costs seconds, so a test makes few runs and checks much."""
import json
import os
import shutil
import signal
import subprocess
import sys
import unittest
from collections import Counter

from cluster import Cluster, descendants, is_alive, proc_file
from harness import FASHION, SANITIZED, SOURCE, Run, read_csv, torch_python
from problems import TIMEOUT, Training, linear_rows, merged, wait_until

FIXTURES = SOURCE / "tests/fixtures/torch"
SEED, RATE, DECAY = 7, 0.02, 0.1
ROWS, TEST_ROWS = linear_rows(13), linear_rows(5, seed=1)  # the last batch of four has one row

slow = unittest.skipIf(SANITIZED, "too slow under a sanitizer")


class Reference:
    """Calls the functions of reference.py, all in one process."""
    process = None

    @classmethod
    def call(cls, *request):
        if not cls.process:
            cls.process = subprocess.Popen([torch_python(), "-B", FIXTURES / "reference.py"], stdin=subprocess.PIPE,
                                           stdout=subprocess.PIPE, encoding="utf-8")
            unittest.addModuleCleanup(cls.process.communicate)
        print(json.dumps(request), file=cls.process.stdin, flush=True)
        return json.loads(cls.process.stdout.readline())


class Torch(Training):
    def setUp(self):
        super().setUp()
        self.python = torch_python()
        for name in "modules.py", "parts.py":
            self.write(f"project/{name}", (FIXTURES / name).read_bytes())
        self.table("train.csv", ROWS)
        self.table("test.csv", TEST_ROWS)

    def config(self, name, model=None, **changes):
        return merged({"seed": SEED, "workers": 1, "policy": "asgd",
                       "dataset": {"plugin": "csv", "train": self.folder / "train.csv", "test": self.folder / "test.csv",
                                   "task": "regression", "standardize": False},
                       "model": {"plugin": "torch", "module": f"project/modules.py:{name}", "python": self.python,
                                 **(model or {})},
                       "optimizer": {"plugin": "sgd", "lr": RATE, "weight_decay": DECAY},
                       "train": {"batch_size": 4, "epochs": 2, "shuffle": False}, "eval": {"every": 3}}, changes)

    def assertTensors(self, run, expected):
        found = run.tensors
        self.assertEqual(sorted(found), sorted(expected))
        for name, (shape, values) in expected.items():
            with self.subTest(name):
                self.assertEqual(found[name][0], shape)
                self.assertClose(found[name][1], values, 1e-4)

    def assertAssortedAsInPyTorch(self, run, loss="mse_loss", **args):
        batches = [([row[:3] for row in ROWS[at:at + 4]], [row[3] for row in ROWS[at:at + 4]]) for at in range(0, len(ROWS), 4)]
        self.assertTensors(run, Reference.call("train", "Assorted", args, SEED, 2 * batches, loss, RATE, DECAY))

    def processes_here(self):
        """Returns the processes that were started in the scratch folder."""
        found = []
        for process in filter(str.isdigit, os.listdir("/proc")):
            try:
                found += [process] * os.readlink(f"/proc/{process}/cwd").startswith(str(self.folder))
            except OSError:
                continue
        return found


class Results(Torch):
    @slow
    def test_a_loss_for_each_row_takes_the_rows_weights(self):
        self.write("train.csv", "a,b,c,share,y\n" + "".join(f"{a},{b},{c},{row % 3},{y}\n" for row, (a, b, c, y) in enumerate(ROWS)))
        self.write("squares.py", "def squares(output, target):\n    return (output - target) ** 2\n")
        config = self.config("", {"module": "torch.nn:Linear", "args": {"in_features": 3, "out_features": 1}})
        config["dataset"].update(weight="share", test=None)
        self.assertClose(self.train(config, "--set", "model.loss=squares.py:squares").weights, self.train(config).weights)
        self.assertIn("must return a loss for each row", self.train(config, "--set", "model.loss=torch.nn:MSELoss", status=1).stderr)

    @slow
    def test_it_trains_and_predicts_as_pytorch_does_and_follows_its_files(self):
        for name in "torch.py", "random.py":
            self.write(name, "raise SystemExit('the working directory was searched')")
        config = self.config("Assorted", {"module": "modules.py:Assorted", "loss": "modules.py:huber"})
        self.sspfw("run", self.write("project/config.yaml", config), "--out", "project/runs/first")
        self.assertAssortedAsInPyTorch(Run(self.folder / "project/runs/first"), "huber")

        run = Run((self.folder / "project").rename(self.folder / "moved: é") / "runs/first")
        expected = Reference.call("load_and_call", "Assorted", {}, run.tensors, [row[:3] for row in TEST_ROWS], True)
        result = self.sspfw("predict", run.folder, "test.csv")
        self.assertClose(list(map(float, result.stdout.splitlines()[1:])), expected)
        self.assertIn("a line from the module\nbytes from the module\n", result.stderr)
        self.assertNotIn("warning", result.stderr)

        self.write("moved: é/parts.py", (FIXTURES / "parts.py").read_text() + "# changed\n")
        result = self.sspfw("eval", run.folder, "--set", "model.module='moved: é/modules.py:Assorted'",
                            "--set", "model.device=cpu:0")
        self.assertIn("parts.py has changed since this model was trained", result.stderr)
        self.assertNotIn("modules.py has changed", result.stderr)
        self.assertClose([json.loads(result.stdout)["loss"]], [run.summary["test"]["loss"]])

    @slow
    def test_a_device_gets_copies_of_only_the_weights_that_changed(self):
        # PyTorch takes cpu:0 for another device than cpu.
        self.assertAssortedAsInPyTorch(self.train(self.config("counting_copies", {"device": "cpu:0"})))
        copies = Counter((self.folder / "copies").read_text().split())
        self.assertEqual(copies["frozen.weight"], 2)  # one for training, and one for evaluation
        self.assertGreaterEqual(copies["conv.weight"], 8)

    @slow
    def test_a_module_in_double_precision(self):
        self.assertAssortedAsInPyTorch(self.train(self.config("Assorted", {"args": {"double": True}})), double=True)

    @slow
    def test_a_transformer_learns_tokens_and_generates(self):
        text, context = "a rose is a rose is a rose, so I see; a rose arose", 6
        letters = sorted(set(text))
        tokens, args = list(map(letters.index, text)), {"vocabulary": len(letters), "context": context}
        run = self.train(self.config("Language", {"args": args}, train={"batch_size": 8, "epochs": 5},
                                     dataset={"plugin": "text", "train": self.write("text", text), "context": context,
                                              "test_fraction": 0}))
        batch = [[tokens[at + shift:at + shift + context] for at in range(0, 8 * context, context)] for shift in (0, 1)]
        expected = Reference.call("train", "Language", args, SEED, 5 * [batch], "cross_entropy", RATE, DECAY)
        del expected["mask"]  # it has infinities
        self.assertTensors(run, expected)

        tokens = tokens[:context]
        for _ in range(4):
            logits = Reference.call("load_and_call", "Language", args, run.tensors, [tokens[-context:]], False)[0][-1]
            tokens.append(logits.index(max(logits)))
        generated = self.sspfw("generate", run.folder, "--prompt", text[:context], "--length", 4, "--temperature", 0).stdout
        self.assertEqual(generated.rstrip("\n"), "".join(letters[token] for token in tokens))

    @slow
    def test_plugin_check_finds_no_fault_in_the_model(self):
        config = self.config("Noisy", {"loss": "torch.nn:MSELoss"})
        found = self.sspfw("plugin", "check", self.write("config.yaml", config), "--timeout", TIMEOUT, status=None).stdout
        verdicts = [line.split()[0] for line in found.splitlines() if "model `torch`" in line]
        self.assertEqual(set(verdicts), {"ok"}, found)
        self.assertIn("model `torch`: gradients", found)

    @slow
    def test_a_sweep_leaves_no_process(self):
        config = self.config("Assorted", workers=3, executor="sim", sweep={"grid": {"policy": ["ssp", "diloco"]}})
        self.sspfw("sweep", self.write("config.yaml", config), "--out", "study")
        self.assertEqual([run["status"] for run in read_csv(self.folder / "study/runs.csv")], 2 * ["completed"])
        self.assertEqual(self.processes_here(), [])

    @slow
    @unittest.skipUnless(FASHION.is_dir(), "needs Debian's dataset-fashion-mnist")
    def test_the_example_learns(self):
        changes = f"model.python={self.python}", "model.args.width=4", "train.steps=80", "optimizer.lr=0.01", "executor=sim"
        self.sspfw("run", SOURCE / "examples/torch/convnet.yaml", "--out", "run", *(f"--set={change}" for change in changes))
        self.assertGreater(Run(self.folder / "run").summary["test"]["accuracy"], 0.6)  # guessing scores 10%


@slow
class OnRanks(Torch, Cluster):
    def test_it_trains_as_pytorch_does(self):
        self.assertAssortedAsInPyTorch(self.on_ranks(2, self.config("Assorted", executor="mpi")))


class Processes(Torch):
    @slow
    def test_two_workers_stop_at_ctrl_c_resume_in_another_folder_and_replay(self):
        config = self.config("Noisy", workers=2, executor={"type": "threads", "threads": 2}, eval={"every": 20},
                             train={"epochs": None, "steps": 10**9, "shuffle": True, "delay": {"type": "constant", "mean": 0.01}})
        process, run = self.start(config, cwd=self.folder, start_new_session=True)
        wait_until(lambda: process.poll() is not None or len(run.metrics) >= 2)
        children = descendants(process.pid)
        self.assertEqual(len(children), 2)
        for target in *children, process.pid:  # a job scheduler signals every process
            os.kill(target, signal.SIGINT)
        self.assertNotIn("KeyboardInterrupt", process.communicate(timeout=TIMEOUT)[1])
        self.assertEqual((process.returncode, run.summary["status"]), (128 + signal.SIGINT, "interrupted"))
        self.assertFalse(any(map(is_alive, children)))

        steps = list(map(str.split, (self.folder / "draws").read_text().splitlines()))
        processes, *generators = map(set, zip(*steps))
        self.assertEqual(processes, set(map(str, children)))
        self.assertEqual(list(map(len, generators)), 3 * [len(steps)])

        shutil.rmtree(self.folder / "project")
        self.write("moved/parts.py", (FIXTURES / "parts.py").read_text())
        module = self.write("moved/modules.py", (FIXTURES / "modules.py").read_text() + "# changed\n")
        budget = run.summary["steps"] + 20
        resumed = self.sspfw("run", "config1.yaml", "--out", run.folder, "--resume", f"--set=train.steps={budget}",
                             f"--set=model.module={module}:Noisy", "--set=model.device=[cpu, 'cpu:0']")
        self.assertIn(f"{module} has changed since the checkpoint was made", resumed.stderr)
        self.assertEqual(run.summary["steps"], budget)

        replayed = self.sspfw("replay", run.folder, "--out", "again")
        self.assertIn("`modules.py` has changed since the run", replayed.stderr)
        self.assertSameFile(run, Run(self.folder / "again"))

    @slow
    def test_nothing_outlives_a_kill_while_the_module_is_in_a_loop(self):
        process, _ = self.start(self.config("Faulty", {"args": {"fault": "spins"}}), cwd=self.folder)
        wait_until(lambda: process.poll() is not None or (self.folder / "spinning").exists())
        child, _ = started = descendants(process.pid)
        shared = [line for line in proc_file(child, "maps").decode().splitlines() if line.split()[1] == "rw-s"]
        self.assertTrue(shared)
        self.assertEqual([line for line in shared if not line.endswith("(deleted)")], [])  # memory with a name would stay
        process.kill()
        wait_until(lambda: not any(map(is_alive, started)))
        self.assertNoSanitizerReport(process.communicate()[1])


class Errors(Torch):
    def line_of(self, text):
        number = 1 + next(index for index, line in enumerate((FIXTURES / "modules.py").read_text().splitlines()) if text in line)
        return f"modules.py:{number}"

    def test_an_exception_is_shown_with_the_users_line(self):
        run = self.train(self.config("Faulty", {"args": {"fault": "raises"}}), status=1)
        self.assertRegex(run.stderr, r"RuntimeError: .*1x7 and 2x2")
        self.assertIn(f"{self.line_of('torch.zeros(1, 7)')}, in raises: nn.Linear(2, 2)(torch.zeros(1, 7))", run.stderr)
        self.assertEqual((run.summary["status"], run.summary["version"]), ("failed", 2))

    @slow
    def test_a_crash_is_an_error(self):
        run = self.train(self.config("Faulty", {"args": {"fault": "crashes"}}), status=1)
        self.assertIn("was ended by signal 11 (Segmentation fault)", run.stderr)
        self.assertIn("in crashes", run.stderr)
        wait_until(lambda: not self.processes_here())

    @slow
    def test_a_crash_of_a_forked_process_is_an_error(self):
        process, run = self.start(self.config("Noisy", workers=2, executor={"type": "threads", "threads": 2},
                                              train={"epochs": 10**9}), cwd=self.folder)
        wait_until(lambda: process.poll() is not None or (run.folder / "metrics.csv").exists())
        first, forked = descendants(process.pid)
        self.assertEqual(descendants(first), [forked])
        os.kill(forked, signal.SIGBUS)
        self.assertIn("was ended by signal 7", process.communicate(timeout=TIMEOUT)[1])
        wait_until(lambda: not self.processes_here())

    @slow
    def test_an_output_of_the_wrong_shape(self):
        self.refused(self.config("", {"module": "torch.nn:Linear", "args": {"in_features": 3, "out_features": 4}}),
                     "config1.yaml:", "shape [2, 4] for an input of shape [2, 3]", "need [2, 1]")

    @slow
    def test_an_input_that_the_module_cannot_take(self):
        self.refused(self.config("", {"module": "torch.nn:Linear", "args": {"in_features": 5, "out_features": 1}}),
                     "RuntimeError: ", "on an input of shape [2, 3] and type torch.float32")

    @slow
    def test_a_file_without_its_extension(self):
        self.refused(self.config("", {"module": "modules:Noisy"}), "has no package `modules`; for a file, write modules.py:Noisy")

    @slow
    def test_a_device_that_is_not_there(self):
        self.refused(self.config("Noisy", {"device": "cuda:99"}), "`device` is cuda:99", "CUDA devices here")

    def test_an_interpreter_that_is_missing_or_unfit(self):
        self.refused(self.config("Noisy", {"python": "nowhere/python"}), "nowhere/python: No such file", "set the model's `python`")
        self.refused(self.config("Noisy", {"python": "false"}), "(false) exited with status 1")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder / "venv"], check=True)
        self.refused(self.config("Noisy", {"python": "venv/bin/python"}), f"{self.folder}/venv/bin/python cannot import torch")
