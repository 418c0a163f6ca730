"""Random mixes of servers, roles, queues and budgets: each must resume to the same bytes, and replay.

SSPFW_MIXES=N tries more of them.
"""
import os
import random
import signal

from harness import BUILD, Run
from problems import POLICIES
from roles import SLOW_SIM, THREADS, Roles, act, role, server

MIXES = int(os.environ.get("SSPFW_MIXES", 6))


def mix(seed):
    """Returns a random config. It cannot deadlock: all roles use the servers and queues in one order, and only the first puts."""
    rng = random.Random(seed)
    policies = {name: rng.choice([policy for policy in POLICIES.values() if policy["plugin"] != "losp"]) for name in "ab"}
    waits = any(policy["plugin"] in ("ssp", "sync_avg", "diloco") for policy in policies.values())
    model = {"plugin": "stopping", "inputs": 3, "outputs": 1}

    def use(name, may_push):
        kinds = ["pull", "learn", "learn"] + ["learn_alone"] * (policies[name]["plugin"] in ("model_server", "easgd"))
        kind = rng.choice(kinds) if may_push else "pull"
        return [act(kind, name), *rng.choice([[], [act("pull", start=1)], [act("save", start=rng.randrange(9))]])]

    def ending():
        return rng.choice([[], [], [act("leave", start=rng.randrange(30))], [act("stop", start=rng.randrange(20, 60))]])

    capacity = rng.randint(1, 5)
    return {"seed": seed, "servers": {name: server(policy, 0.02, model=model) for name, policy in policies.items()},
            "queues": {"q": {"capacity": capacity, "when_full": rng.choice(["wait", "drop_oldest"])}},
            "roles": {"first": role(rng.randint(1, 3), *use("a", not waits), act("put", "q", count=rng.randint(1, 7)), *ending()),
                      "second": role(rng.randint(1, 3), act("learn", "a"), *use("b", True),
                                     act("take", "q", count=rng.randint(0, capacity), most=6), *ending())},
            "train": {**rng.choice([{"steps": 150}, {"steps_per_worker": 35}, {"seconds": 0.15, "steps": 400}]),
                      "delay": {"type": "exponential", "mean": 1e-4}},
            "eval": {"every": rng.choice([7, "update", "auto"])}}


class Mixes(Roles):
    env = {"STOPPING_MODEL": str(BUILD / "plugins/linear.so")}
    interruptions = 0

    def in_segments(self, config, stops):
        self.runs += 1
        run, path = Run(self.folder / f"run{self.runs}"), self.write("config.yaml", config)
        for stop in [*stops, 0]:
            result = self.sspfw("run", path, "--out", run.folder, "--resume", status=None, env={**self.env, "STOPPING_PASS": str(stop)})
            self.assertIn(result.returncode, (0, 128 + signal.SIGTERM), result.stderr)
            self.interruptions += result.returncode != 0
        self.assertIn(run.summary["status"], ("completed", "converged"))
        return run

    def test_each_mix(self):
        for seed in range(MIXES):
            with self.subTest(seed):
                stops = random.Random(seed).choices(range(1, 25), k=5)
                config = {**mix(seed), "executor": {**SLOW_SIM, "serialize": seed % 2 == 0}}
                uninterrupted, stopped = self.in_segments(config, []), self.in_segments(config, stops)
                self.assertSameWeights(uninterrupted, stopped)
                for name in "trace.csv", "metrics.csv", "summary.json":
                    self.assertSameFile(uninterrupted, stopped, name)
                self.assertReplaysAll(stopped, env=self.env)
                self.assertReplaysAll(self.in_segments({**config, "executor": THREADS}, stops), env=self.env)
        # A mix may end before a stop comes, but nothing is resumed if all do.
        self.assertGreater(self.interruptions, MIXES)
