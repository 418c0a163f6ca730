"""The examples in examples/rl learn CartPole, stop with the weights that did, and can be repeated."""
import json
import math
import operator
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import unittest

from cluster import MPIRUN, Cluster
from harness import BUILD, SANITIZED, SOURCE, SSPFW, Run, read_tensors, simulated_only
from roles import Roles

RL = SOURCE / "examples/rl"
EXAMPLES = "a3c", "impala", "apex", "ars"
GOAL = 475
SEEDS = 1, 2, 3

slow = unittest.skipIf(SANITIZED, "too slow under a sanitizer")


def advance(state, action):
    """A step of CartPole, from the two equations of motion solved together."""
    position, velocity, angle, spin = state
    mass, lever, inertia = 1.1, 0.1 * 0.5, 0.1 * 0.5 ** 2 * 4 / 3
    coupling, torque = lever * math.cos(angle), lever * 9.8 * math.sin(angle)
    force = (10 if action else -10) + lever * spin ** 2 * math.sin(angle)
    determinant = mass * inertia - coupling ** 2
    rates = velocity, (inertia * force - coupling * torque) / determinant, spin, (mass * torque - coupling * force) / determinant
    return [part + 0.02 * rate for part, rate in zip(state, rates)]


def has_fallen(state):
    return abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12)


def read_layers(path):
    """Returns a list for each layer, with (weights, bias) for each of its outputs."""
    tensors, _ = read_tensors(path)
    layers = []
    for name in sorted(name for name in tensors if name.endswith("weight")):
        (outputs, inputs), weights = tensors[name]
        _, biases = tensors.get(name.replace("weight", "bias"), (None, [0] * outputs))
        layers.append([(weights[i * inputs:(i + 1) * inputs], biases[i]) for i in range(outputs)])
    return layers


def greedy_action(layers, values):
    for layer in layers:
        scores = [sum(map(operator.mul, weights, values), bias) for weights, bias in layer]
        values = [score if score > 0 else 0 for score in scores]
    return scores[1] > scores[0]


def mean_return(path, episodes):
    layers, rng, total = read_layers(path), random.Random(0), 0
    for _ in range(episodes):
        state = [rng.uniform(-0.05, 0.05) for _ in range(4)]
        for _ in range(500):
            state, total = advance(state, greedy_action(layers, state)), total + 1
            if has_fallen(state):
                break
    return total / episodes


class Examples(Roles):
    def operands_for(self, name, *assignments):
        self.runs += 1
        run = Run(self.folder / f"run{self.runs}")
        return ["run", RL / f"{name}.yaml", "--out", run.folder, *(f"--set={assignment}" for assignment in assignments)], run

    def example(self, name, *assignments):
        operands, run = self.operands_for(name, *assignments)
        run.stderr = self.sspfw(*operands).stderr
        return run

    def converged(self, run_with):
        """Returns the first run that converges, since a few seeds do not."""
        for seed in SEEDS:
            run = run_with(f"seed={seed}")
            if run.summary["status"] == "converged":
                self.assertGreaterEqual(run.summary["metrics"]["greedy_return"]["last"], GOAL)
                return run
        self.fail(f"no seed converges:\n{run.stderr}")


class Learning(Examples):
    def test_the_cartpole_of_these_tests_follows_gymnasium(self):
        episodes = json.loads((SOURCE / "tests/fixtures/rl/cartpole.json").read_text())
        self.assertEqual(len(episodes), 6)
        for episode in episodes:
            state = episode["start"]
            for leg in episode["legs"]:
                for action in leg["actions"]:
                    self.assertFalse(has_fallen(state))
                    state = advance(state, action == "1")
                self.assertClose(state, leg["state"], 1e-12)
                state = leg["state"]
            self.assertEqual(has_fallen(state), episode["fell"])

    @simulated_only
    def test_each_converges_and_saves_weights_that_balance_the_pole(self):
        for name in ["a3c", "ars"] if SANITIZED else EXAMPLES:
            with self.subTest(name):
                run = self.converged(lambda seed: self.example(name, seed, "executor=sim"))
                self.assertNotIn("warning", run.stderr)
                self.assertGreaterEqual(mean_return(run.folder / "actor.safetensors", 100), GOAL)
                # Each greedy evaluation has a row to itself.
                greedy = run.summary["metrics"]["greedy_return"]
                rows = [float(row["greedy_return"]) for row in run.metrics if row["greedy_return"]]
                self.assertClose([len(rows), rows[-1]], [greedy["count"], greedy["last"]])

    def test_a_policy_that_has_learned_nothing_does_not_stop_the_run(self):
        run = self.example("a3c", "executor=sim", "servers.actor.optimizer.lr=0", "train.steps=500")
        self.assertEqual(run.summary["status"], "completed")
        actual = run.summary["metrics"]["greedy_return"]["last"]
        self.assertLess(actual, GOAL)
        self.assertClose([actual], [mean_return(run.folder / "actor.safetensors", 100)], 0.2)

    @slow
    def test_impala_publishes_every_round_with_any_number_of_learners(self):
        for learners in 1, 2, 3:
            with self.subTest(learners):
                run = self.converged(lambda seed: self.example("impala", seed, "executor=sim",
                                                               f"roles.learner.count={learners}"))
                servers = run.summary["servers"]
                self.assertGreaterEqual(servers["actor"]["version"], servers["policy"]["version"] - 1)

    def test_configs_that_cannot_work_are_refused(self):
        for name, assignment, fragment in [("a3c", "servers.actor.model.outputs=3", "`inputs: 4, outputs: 2`"),
                                           ("a3c", "servers.critic.model.inputs=5", "`inputs: 4, outputs: 1`"),
                                           ("impala", "servers.policy.model.hidden=8", "the same model"),
                                           ("ars", "roles.manager.worker.best=17", "more than `directions`"),
                                           ("ars", "roles.manager.count=2", "`count: 1`")]:
            with self.subTest(assignment):
                self.assertIn(fragment, self.sspfw(*self.operands_for(name, assignment)[0], status=2).stderr)

    @slow
    def test_a_copy_builds_and_runs_as_its_config_says(self):
        copy = shutil.copytree(RL, self.folder / "copy", copy_function=shutil.copyfile)
        copy.chmod(0o755)
        for name in EXAMPLES:
            with self.subTest(name):
                config = (copy / f"{name}.yaml").read_text()
                command = re.search(r"^# +cc (.*)", config, re.M)[1]
                command = command.replace("$(pkg-config --cflags sspfw)", shlex.quote(f"-I{SOURCE}/include"))
                subprocess.run(shlex.split(f"{os.environ.get('CC', 'cc')} {command}"), cwd=copy, check=True)
                path = self.write(f"copy/{name}.yaml", config.replace(f"plugin: {name},", f"plugin: ./{name}.so,"))
                self.sspfw("run", path, "--out", name, "--set=train.steps=100")
                self.assertIn(f"{name}.so", (self.folder / name / "config.yaml").read_text())


class Repeating(Examples):
    SHORT = "train.steps=600" if SANITIZED else "train.steps=3000"

    def assertSameRun(self, first, second):
        self.assertSameWeights(first, second)
        for name in "trace.csv", "metrics.csv":
            self.assertSameFile(first, second, name)

    @simulated_only
    def test_sim_gives_the_same_bytes_twice(self):
        for name in "a3c", "impala":
            with self.subTest(name):
                self.assertSameRun(*(self.example(name, "executor=sim", *[self.SHORT] * SANITIZED) for _ in range(2)))

    def test_a_threaded_run_replays(self):
        for name in EXAMPLES:
            with self.subTest(name):
                self.assertReplaysAll(self.example(name, "executor={type: threads, threads: 2}", self.SHORT))

    def in_segments(self, name, stops):
        """Runs once for each of `stops`, with a signal in that forward pass of the actor. 0 is no signal."""
        config = (RL / f"{name}.yaml").read_text().replace("judge_every: 5}", "judge_every: 30}")
        model = re.search(r"plugin: (mlp|linear)", config)
        path = self.write("config.yaml", config.replace(model[0], "plugin: stopping", 1))
        run = Run(self.folder / f"{name}{len(stops)}")
        for stop in stops:
            self.sspfw("run", path, "--out", run.folder, "--resume", "--set=executor=sim", f"--set={self.SHORT}",
                       env={"STOPPING_MODEL": str(BUILD / f"plugins/{model[1]}.so"), "STOPPING_PASS": str(stop)},
                       status=128 + signal.SIGTERM if stop else 0)
        return run

    @simulated_only
    def test_a_resumed_sim_ends_as_one_that_was_not_stopped(self):
        for name in EXAMPLES:
            with self.subTest(name):
                self.assertSameRun(self.in_segments(name, [0]), self.in_segments(name, [1, 900, 1100, 1300, 0]))


class OnRanks(Cluster, Examples):
    def on(self, ranks, name, seed):
        operands, run = self.operands_for(name, seed)
        return self.finish(self.spawn([*MPIRUN, "-n", ranks, SSPFW, *operands], run))

    @slow
    def test_a3c_and_impala_converge(self):
        for name, ranks in ("a3c", 5), ("impala", 3):
            with self.subTest(name):
                run = self.converged(lambda seed: self.on(ranks, name, seed))
                self.assertEqual(run.summary["executor"], "mpi")
                self.assertReplaysAll(run)
