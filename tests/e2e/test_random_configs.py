"""Random configs for the built-in worker: each is refused by name before training, or else resumes and replays.

They combine models, data, encodings, the cache, weighted rows, first weights, frozen tensors, policies, churn and
executors. SSPFW_MIXES=N tries more of them, and SSPFW_FIRST_MIX=N starts at another seed.
"""
import os
import random
import re
import signal
from collections import Counter

from cluster import MPIRUN, Cluster
from harness import BUILD, SANITIZED, SSPFW, Run, simulated_only
from problems import POLICIES
from served import Serving, needs_zeromq

MIXES, FIRST_MIX = int(os.environ.get("SSPFW_MIXES", 6)), int(os.environ.get("SSPFW_FIRST_MIX", 0))
INTERRUPTED = 128 + signal.SIGTERM
SYNCHRONOUS = "sync_avg", "diloco", "fedavg", "scaffold"
FEDERATED = [{"plugin": "fedavg", "clients": 3, "local_steps": 2}, {"plugin": "fedavg", "mu": 0.1, "weights": "equal"},
             {"plugin": "fedavg", "clients": 2, "local_steps": 3, "deadline": 0.0065},
             {"plugin": "scaffold", "clients": 2, "local_steps": 3},
             {"plugin": "fedbuff", "concurrency": 3, "buffer": 2, "local_steps": 2},
             {"plugin": "fedasync", "concurrency": 2, "local_steps": 2}]
LAYERS = [{"type": "linear", "out": 6}, "batch_norm", "gelu", {"type": "dropout", "p": 0.25}, "linear"]
MODELS = {"linear": {}, "mlp": {"hidden": [5]}, "net": {"layers": LAYERS}, "fm": {"factors": 3},
          "deepfm": {"factors": 3, "hidden": [4]}, "gpt": {"layers": 1, "heads": 2, "width": 8, "dropout": 0.1}}
CLICKS = {"plugin": "csv", "train": "clicks.csv", "target": "click", "test_fraction": 0.2}

# Each dataset, with the models that suit it.
DATASETS = [({**CLICKS, "ignore": "user"}, ["linear", "mlp", "net"]),
            ({**CLICKS, "encode": "sparse"}, ["linear", "fm", "deepfm"]),
            ({**CLICKS, "target": "price", "task": "regression", "encode": "sparse"}, ["linear", "fm", "deepfm"]),
            ({"plugin": "libsvm", "train": "rows.svm", "test_fraction": 0.2}, ["linear", "fm"]),
            ({"plugin": "text", "train": "words.txt", "context": 6, "test_fraction": 0.2}, ["gpt"])]


def mix(seed):
    """Returns a config, whose model is `stopping`, and the name of the model that this stands in for."""
    rng = random.Random(seed)

    def sometimes(share, **keys):
        return keys if rng.random() < share else {}

    dataset, suited = rng.choice(DATASETS)
    model = rng.choice(suited if rng.random() < 0.95 else sorted(MODELS))
    dataset = {**dataset, **sometimes(0.4 * (dataset["plugin"] != "text"), cache="cache"),
               **sometimes(0.3 * (dataset["plugin"] == "csv"), weight="views")}
    policy = rng.choice(rng.choice([FEDERATED, list(POLICIES.values())]))
    budgets = [{"steps": 90}, {"rounds": 9}, {"steps": 70, "rounds": 30}, *[{"epochs": 2}] * (policy not in FEDERATED)]
    has_classes = dataset["plugin"] != "text" and "task" not in dataset
    partitions = ["random", "full", *[{"type": "dirichlet", "alpha": 2}, {"type": "classes", "each": 1}] * has_classes]
    train = {"batch_size": rng.choice([3, 8]), **rng.choice(budgets), **sometimes(0.5, partition=rng.choice(partitions)),
             **sometimes(0.3, init="first/model.safetensors"), **sometimes(0.3, freeze="*bias"),
             **sometimes(0.2, groups=[{"match": "*", "lr_factor": 0.5}]), **sometimes(0.2, clip_norm=0.5),
             **sometimes(0.2 * has_classes, class_weights="balanced"), **sometimes(0.15, early_stopping={"patience": 50})}
    optimizer = rng.choice([{"plugin": "sgd"}, {"plugin": "sgd", "momentum": 0.5}, {"plugin": "adagrad"}, {"plugin": "adam"}])
    simulator = {"type": "sim", "latency": 3e-4, "bandwidth": 1e7, "slowdown": [1, 1, 2], **sometimes(0.5, serialize=True),
                 **sometimes(0.3, churn={"online": 0.03, "offline": 0.01}), **sometimes(0.2, shards=2),
                 **sometimes(0.2, server_time=1e-4)}
    return {"seed": seed, "workers": rng.randint(3, 5), "dataset": dataset, "model": {"plugin": "stopping", **MODELS[model]},
            "policy": policy, "optimizer": {**optimizer, "lr": 0.01}, "train": train, "executor": simulator,
            "eval": {"every": rng.choice([20, "auto"])}, **sometimes(0.3, schedule="cosine"),
            **sometimes(0.25, compression=rng.choice(["bf16", {"type": "topk", "fraction": 0.3}]))}, model


class Mixes(Serving):
    def setUp(self):
        super().setUp()
        rng = random.Random(1)
        self.table("clicks.csv", [[f"u{rng.randrange(40)}", rng.choice("abc"), round(rng.uniform(1, 9), 2), rng.randint(1, 4),
                                   rng.choice(["yes", "no"])] for _ in range(150)], "user,page,price,views,click")
        self.write("rows.svm", "".join(rng.choice(["+1", "-1"]) + "".join(
            f" {index}:{rng.random():.2f}" for index in sorted(rng.sample(range(1, 60), 4))) + "\n" for _ in range(150)))
        self.write("words.txt", " ".join(rng.choices(["push", "pull", "step", "wait"], k=200)))
        self.counts = Counter()

    def attempt(self, run, config, stop, status=None):
        """Starts or resumes the run in one process, which gets a signal in forward pass number `stop`."""
        result = self.sspfw("run", self.write("config.yaml", config), "--out", run.folder, "--resume", status=status,
                            env={**self.env, "STOPPING_PASS": str(stop)})
        run.stderr = result.stderr
        return result.returncode

    def in_segments(self, config, stops, attempt):
        self.runs += 1
        run = Run(self.folder / f"run{self.runs}")
        for stop in [*stops, 0]:
            status = attempt(run, config, stop)
            self.assertIn(status, (0, INTERRUPTED), run.stderr)
            self.counts.update(interruptions=status != 0)
        self.assertEqual(run.summary["status"], "completed")
        replay = self.sspfw("replay", run.folder, "--out", "replayed", "--force", env=self.env)
        self.assertIn("weights are identical", replay.stderr)
        return run

    def simulated(self, config):
        """Returns the run without interruptions, or None if the config is refused."""
        self.runs += 1
        run, train = Run(self.folder / f"run{self.runs}"), config["train"]
        first = {key: config[key] for key in ("dataset", "model")}
        if "init" in train and self.sspfw("run", self.write("first.yaml", {**first, "workers": 1, "train": {"steps": 5}}),
                                          "--out", "first", "--force", env=self.env, status=None).returncode != 0:
            del train["init"]
        if self.attempt(run, config, 0) == 2:
            self.assertRegex(run.stderr, re.compile(r"^error: \S*config.yaml:\d+.*`\S+`", re.M))
            self.assertFalse(run.folder.exists())
            return None
        self.assertEqual(run.summary["status"], "completed", run.stderr)
        if "rounds" not in train and "steps" in train:
            self.assertEqual(run.summary["steps"], train["steps"])
        if "init" in train and "freeze" in train:
            before, after = Run(self.folder / "first").tensors, run.tensors
            self.assertEqual([after[name] for name in after if name.endswith("bias")],
                             [before[name] for name in after if name.endswith("bias")])
        return run

    def each_mix(self, seeds, check):
        for seed in seeds:
            config, model = mix(seed)
            with self.subTest(seed=seed, model=model, config=config):
                self.env = {"STOPPING_MODEL": str(BUILD / f"plugins/{model}.so")}
                calm = self.simulated(config)
                self.counts.update(trained=calm is not None)
                if calm:
                    check(config, calm, random.Random(seed).choices(range(2, 30), k=2))
        self.assertGreater(self.counts["trained"], 0)
        self.assertGreater(self.counts["interruptions"], 0)

    def each_mix_on(self, executor, attempt, count, offset):
        """A synchronous policy has one result, on any executor, unless time or presence decides who takes part."""
        def check(config, calm, stops):
            run = self.in_segments({**config, "executor": executor}, stops, attempt)
            policy = config["policy"]
            if policy["plugin"] in SYNCHRONOUS and "deadline" not in policy and "churn" not in config["executor"]:
                self.assertEqual(run.tensors, calm.tensors)

        self.each_mix(range(FIRST_MIX + offset, FIRST_MIX + offset + count), check)


class InOneProcess(Mixes):
    @simulated_only
    def test_the_simulator_resumes_to_the_same_bytes(self):
        def check(config, calm, stops):
            stopped = self.in_segments(config, stops, self.attempt)
            for name in "model.safetensors", "trace.csv", "metrics.csv", "summary.json":
                self.assertSameFile(calm, stopped, name)

        self.each_mix(range(FIRST_MIX, FIRST_MIX + 3 * MIXES), check)

    def test_threads(self):
        self.each_mix_on({"type": "threads", "threads": 2}, self.attempt, MIXES, 10**5)


@needs_zeromq
class Served(Mixes):
    def attempt_served(self, run, config, stop):
        """The first process leaves in pass `stop`, and the server is then interrupted."""
        served = self.served(config)
        served.folder, served.key = run.folder, run.folder / "join.key"
        server = served.serve("--resume", env=self.env)
        env = {**self.env, "STOPPING_PASS": str(stop), "STOPPING_PAUSES": "1"}
        if "listening on" in server.messages and served.work(env=env).wait() != 0:
            server.terminate()
        status, run.stderr = server.wait(), server.messages
        self.assertNoSanitizerReport("".join(program.messages for program in served.programs))
        return INTERRUPTED if status == -signal.SIGTERM else status

    def test_processes_that_leave(self):
        self.each_mix_on("serve", self.attempt_served, MIXES // 2, 2 * 10**5)


class OnRanks(Mixes, Cluster):
    def attempt_on_ranks(self, run, config, stop):
        command = [*MPIRUN, "-n", 4, SSPFW, "run", self.write("config.yaml", config), "--out", run.folder, "--resume"]
        job = self.spawn(command, run, **self.env, STOPPING_PASS=str(stop), STOPPING_PAUSES="1")
        return self.finish(job, job.wait()) and job.returncode

    def test_two_shards(self):
        if SANITIZED:
            self.skipTest("only a few MPI tests run under a sanitizer")
        self.each_mix_on({"type": "mpi", "shards": 2}, self.attempt_on_ranks, MIXES // 3, 3 * 10**5)
