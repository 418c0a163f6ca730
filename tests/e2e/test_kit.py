"""`sspfw plugin new`: each kind's folder builds and trains as it stands, and nothing is ever overwritten."""
import math
import os
import resource
import shlex
import shutil
import subprocess

from harness import BUILD, SOURCE, SSPFW, Case, Run
from problems import POLICIES

STRICT = "CFLAGS=-O2 -std=c11 -Wall -Wextra -Wpedantic -Werror"


class KitCase(Case):
    def command(self, *command_line, folder, **env):
        """Runs with nothing in the environment but PATH and `env`."""
        result = subprocess.run(command_line, cwd=self.folder / folder, capture_output=True, text=True, timeout=600,
                              env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": "/absent", **env})
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def start(self, kind, *flags):
        self.sspfw("plugin", "new", kind, "my-own_1", *flags)
        self.command("make", STRICT, folder="my-own_1")

    def run_config(self, *assignments):
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        self.sspfw("run", "my-own_1/config.yaml", "--out", out, *(f"--set={assignment}" for assignment in assignments))
        return Run(out)

    def last(self, run, column):
        return float(run.metrics[-1][column])


class Templates(KitCase):
    def test_a_project_that_is_stale_or_has_moved(self):
        self.sspfw("plugin", "new", "model", "mine")
        self.command("make", folder="mine")
        self.assertNotIn("newer", self.sspfw("run", "mine/config.yaml", "--out", "mine/runs/first").stderr)
        os.utime(self.folder / "mine/mine.so", (0, 0))
        self.assertIn("mine.c is newer than its plugin", self.sspfw("plugin", "check", "mine/config.yaml").stderr)
        before = self.sspfw("predict", "mine/runs/first", "mine/new.csv").stdout
        (self.folder / "mine").rename(self.folder / "moved")
        self.assertEqual(self.sspfw("predict", "moved/runs/first", "moved/new.csv").stdout, before)
        self.assertIn("correct their paths", self.sspfw("replay", "moved/runs/first", status=2).stderr)
        self.write("moved/mine.so", (self.folder / "moved/mine.so").read_bytes() + b"another")
        self.assertIn("SSPFW_PLUGIN_PATH", self.sspfw("predict", "moved/runs/first", "moved/new.csv", status=2).stderr)

    def test_the_printed_commands_lead_to_predictions(self):
        advice = self.sspfw("plugin", "new", "model", "mine").stdout
        commands = [shlex.split(line) for line in advice.splitlines() if line.startswith("    ")]
        self.assertEqual(commands[:2], [["cd", "mine"], ["make"]])
        printed = [self.command(*command_line, folder="mine") for command_line in commands[1:]]
        points = [line.split(",") for line in (self.folder / "mine/new.csv").read_text().split()[1:]]
        self.assertEqual(printed[-1].split()[1:],
                         ["inside" if float(x) ** 2 + float(y) ** 2 < 1 else "outside" for x, y in points])

    def test_the_model_learns_under_every_policy(self):
        self.start("model")
        for policy in POLICIES:
            with self.subTest(policy):
                self.assertGreater(self.last(self.run_config(f"policy={policy}", "executor=sim"), "test_accuracy"), 0.85)

    def test_the_model_learns_a_regression(self):
        self.start("model")
        run = self.run_config("dataset={plugin: synthetic, features: 3, degree: 2, test_fraction: 0.2}")
        self.assertLess(self.last(run, "test_loss"), float(run.metrics[0]["test_loss"]) / 10)

    def test_the_hand_written_model_trains_as_the_graph_does(self):
        self.start("model")
        self.assertIn("#include <sspfw/graph.h>", (self.folder / "my-own_1/my-own_1.c").read_text())
        first = self.run_config("train.epochs=1")
        go_on = "train.epochs=3", f"train.init={first.folder}/model.safetensors", "optimizer={plugin: sgd, lr: 0.1}"
        graph = self.run_config(*go_on)
        shutil.rmtree(self.folder / "my-own_1")
        self.start("model", "--hand-written")
        self.assertEqual([path.name for path in self.folder.glob("my-own_1/*.c")], ["my-own_1.c"])
        self.assertIn(".backward = backward", (self.folder / "my-own_1/my-own_1.c").read_text())
        self.sspfw("plugin", "check", "my-own_1/config.yaml")
        self.assertClose(self.run_config(*go_on).weights, graph.weights)
        self.assertGreater(self.last(self.run_config(), "test_accuracy"), 0.85)

    def test_the_dataset_can_be_learnt(self):
        self.start("dataset")
        self.assertGreater(self.last(self.run_config(), "test_accuracy"), 0.97)

    def test_the_policy_reaches_the_noise_and_keeps_its_limit(self):
        self.start("policy")
        run = self.run_config()
        self.assertLess(self.last(run, "test_loss"), 1.2 * 0.1 ** 2)
        verdicts = {(int(push["version"]) - int(push["base_version"]) <= 20, push["verdict"]) for push in run.trace}
        self.assertEqual(verdicts, {(True, "accepted"), (False, "rejected")})

    def test_the_optimizer_is_momentum_at_a_lower_rate(self):
        self.start("optimizer")
        self.assertLess(self.last(self.run_config(), "test_loss"), 1.2 * 0.1 ** 2)
        self.assertClose(self.run_config("train.epochs=1").weights,
                         self.run_config("train.epochs=1", "optimizer={plugin: sgd, lr: 0.0003, momentum: 0.9}").weights)

    def test_the_worker_teaches_its_model_the_sine(self):
        self.start("worker")
        run = self.run_config()
        tensors = {name: values for name, (_, values) in run.tensors.items()}
        for x in -2, -0.5, 1, 2.5:
            hidden = [math.tanh(weight * x + bias) for weight, bias in zip(tensors["0.weight"], tensors["0.bias"])]
            output = sum(weight * unit for weight, unit in zip(tensors["2.weight"], hidden)) + tensors["2.bias"][0]
            self.assertAlmostEqual(output, math.sin(x), delta=0.1)
        self.assertLess(self.last(run, "mean_miss"), 0.1)


class Headers(KitCase):
    def test_an_installed_program_names_its_own_headers_and_is_called_by_name(self):
        prefix = self.folder / "it's $5 #1"
        shutil.copytree(SOURCE / "include", prefix / "include")
        shutil.copytree(BUILD / "plugins", prefix / "lib/sspfw", ignore=shutil.ignore_patterns("*.o", "*.a", ".deps"))
        (prefix / "bin").mkdir()
        shutil.copy(SSPFW, prefix / "bin")
        advice = self.command("sspfw", "plugin", "new", "policy", "mine", folder=".",
                              PATH=f"{prefix}/bin:{os.environ['PATH']}")
        self.assertIn("\n    sspfw run config.yaml\n", advice)
        self.assertIn(f"-I{prefix}/include", shlex.split(self.command("make", folder="mine")))

    def test_pkg_config_comes_first_and_a_variable_replaces_both(self):
        self.sspfw("plugin", "new", "policy", "mine")
        self.write("pc/sspfw.pc", "Name: sspfw\nDescription: x\nVersion: 1\nCflags: -I/known\n")
        for flags, expected in ([], ["-I/known", f"-I{SOURCE}/include"]), (["SSPFW_CFLAGS=-I/given"], ["-I/given"]):
            printed = self.command("make", "-n", *flags, folder="mine", PKG_CONFIG_LIBDIR=str(self.folder / "pc"))
            self.assertEqual([word for word in shlex.split(printed) if word.startswith("-I")], expected)


class Refusals(Case):
    def test_a_bad_kind_or_name_makes_nothing(self):
        self.assertIn("model, dataset, policy, optimizer, worker",
                      self.sspfw("plugin", "new", "modle", "mine", status=2).stderr)
        for name in "", ".", "../up", "a/b", "a b", "1st", "mine.c", "x" * 65:
            self.assertIn("cannot be a plugin's name", self.sspfw("plugin", "new", "model", name, status=2).stderr)
        self.assertIn("new KIND NAME", self.sspfw("plugin", "new", "model", status=2).stderr)
        for operands in ("new", "policy", "mine"), ("list",):
            self.assertIn("plugin new model NAME", self.sspfw("plugin", *operands, "--hand-written", status=2).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_what_is_there_stays(self):
        existing = [self.write("folder/Makefile", "mine"), self.write("file", "mine")]
        (self.folder / "link").symlink_to("nowhere")
        before = sorted(self.folder.rglob("*"))
        for name in "folder", "file", "link":
            self.assertIn("already here", self.sspfw("plugin", "new", "model", name, status=2).stderr)
        self.assertEqual(sorted(self.folder.rglob("*")), before)
        self.assertEqual([path.read_text() for path in existing], ["mine", "mine"])

    def test_a_failed_write_leaves_no_folder(self):
        result = self.sspfw("plugin", "new", "model", "mine", status=1,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
        self.assertIn("cannot write", result.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])
