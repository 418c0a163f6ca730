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
    """Every role takes its servers and queues in one order, and only the first role puts, so none can deadlock."""
    draw = random.Random(seed)
    policies = {name: draw.choice([each for each in POLICIES.values() if each["plugin"] != "losp"]) for name in "ab"}
    waits = any(policy["plugin"] in ("ssp", "sync_avg", "diloco") for policy in policies.values())
    model = {"plugin": "stopping", "inputs": 3, "outputs": 1}

    def use(name, may_push):
        kinds = ["pull", "learn", "learn"] + ["learn_alone"] * (policies[name]["plugin"] in ("model_server", "easgd"))
        kind = draw.choice(kinds) if may_push else "pull"
        return [act(kind, name), *draw.choice([[], [act("pull", start=1)], [act("save", start=draw.randrange(9))]])]

    def ending():
        return draw.choice([[], [], [act("leave", start=draw.randrange(30))], [act("stop", start=draw.randrange(20, 60))]])

    capacity = draw.randint(1, 5)
    return {"seed": seed, "servers": {name: server(policy, 0.02, model=model) for name, policy in policies.items()},
            "queues": {"q": {"capacity": capacity, "when_full": draw.choice(["wait", "drop_oldest"])}},
            "roles": {"first": role(draw.randint(1, 3), *use("a", not waits), act("put", "q", count=draw.randint(1, 7)), *ending()),
                      "second": role(draw.randint(1, 3), act("learn", "a"), *use("b", True),
                                     act("take", "q", count=draw.randint(0, capacity), most=6), *ending())},
            "train": {**draw.choice([{"steps": 150}, {"steps_per_worker": 35}, {"seconds": 0.15, "steps": 400}]),
                      "delay": {"type": "exponential", "mean": 1e-4}},
            "eval": {"every": draw.choice([7, "update", "auto"])}}


class Mixes(Roles):
    env = {"STOPPING_MODEL": str(BUILD / "plugins/linear.so")}

    def in_stretches(self, config, stops):
        self.runs += 1
        run, path = Run(self.folder / f"run{self.runs}"), self.write("config.yaml", config)
        for stop in [*stops, 0]:
            done = self.sspfw("run", path, "--out", run.folder, "--resume", status=None, env={**self.env, "STOPPING_PASS": str(stop)})
            self.assertIn(done.returncode, (0, 128 + signal.SIGTERM), done.stderr)
        self.assertIn(run.summary["status"], ("completed", "converged"))
        return run

    def test_each_mix(self):
        for seed in range(MIXES):
            with self.subTest(seed):
                stops = random.Random(seed).choices(range(1, 25), k=5)
                config = {**mix(seed), "executor": {**SLOW_SIM, "serialize": seed % 2 == 0}}
                whole, stopped = self.in_stretches(config, []), self.in_stretches(config, stops)
                self.assertSameWeights(whole, stopped)
                for name in "trace.csv", "metrics.csv", "summary.json":
                    self.assertSameFile(whole, stopped, name)
                self.assertReplaysAll(stopped, env=self.env)
                self.assertReplaysAll(self.in_stretches({**config, "executor": THREADS}, stops), env=self.env)
