"""Each policy against its rule in Python, and its guarantees under many orders of messages."""
import math
import random
import statistics
from collections import Counter

import rules
from harness import simulated_only
from problems import POLICIES, TRIGGER, Training, column, linear_rows

THREADS = {"executor": {"type": "threads", "threads": 3}, "train": {"delay": {"type": "exponential", "mean": 1e-4}}}
SIM = {"executor": {"type": "sim", "step_time": 1e-4, "latency": 4e-4},
       "train": {"delay": {"type": "lognormal", "mean": 1e-3, "slowdown": [1, 1, 3]}}}
VARIANTS = [
    {"plugin": "sync_avg", "local_steps": 1},
    {"plugin": "sync_avg", "local_steps": 5, "local_lr": 0.05},
    {"plugin": "grad_server", "reduce_batch": 5, "reduce": "mean", "secondary_batch": 3},
    {"plugin": "dc_asgd", "lambda": 0.5, "adaptive": True, "decay": 0.8},
    {"plugin": "losp", "local_steps": 4, "local_lr": 0.03, "compensation": 0.01},
    {"plugin": "losp", "local_steps": 4, "compensation": 0},
    {"plugin": "easgd", "local_steps": 2, "alpha": 0.5},
    {"plugin": "diloco", "local_steps": 5, "outer": {"plugin": "sgd", "lr": 1}},
]


class Rules(Training):
    def check_rule(self, policy, setting, rows=None, model="linear", **train):
        """The 25 rows give worker 0 three batches a pass and the others two, so those leave early."""
        config = self.regression(rows, model=model, policy=policy, executor=setting["executor"],
                                 optimizer={"plugin": "sgd", "lr": 0.02, "momentum": 0.5},
                                 schedule={"type": "exponential", "every": 20, "factor": 0.5},
                                 train={**setting["train"], **train})
        run = self.train(config)
        server = rules.Server(config, self.rows, lambda steps: 0.5 ** (steps / 20))
        self.assertEqual([(int(row["version"]), row["verdict"]) for row in run.trace], server.follow(run.trace))
        self.assertClose(run.weights[:4], server.weights, 2e-5)
        self.assertEqual(run.summary["version"], len(server.versions) - 1)
        self.assertEqual(run.summary["status"], "completed")
        return run

    def test_every_policy_follows_its_rule(self):
        for setting in THREADS, SIM:
            for policy in [*POLICIES.values(), *VARIANTS]:
                with self.subTest(policy=policy, executor=setting["executor"]):
                    run = self.check_rule(policy, setting)
                    self.assertEqual([worker["steps"] for worker in run.summary["staleness"]["per_worker"]], [12, 8, 8])

    def test_one_bad_gradient_is_counted_and_dropped(self):
        rows = linear_rows(100)
        rows[40][0] = TRIGGER
        for fault, setting, train in [("nan", THREADS, {}), ("nan", SIM, {"clip_norm": 2}),
                                    ("infinity", SIM, {"clip_norm": 2})]:
            for policy in POLICIES.values():
                with self.subTest(policy=policy, fault=fault, train=train):
                    run = self.check_rule(policy, setting, rows, {"plugin": "faulty_model", "fault": fault}, epochs=1,
                                      **train)
                    self.assertEqual(run.summary["invalid_steps"], 1)
                    self.assertIn("1 of 27 steps gave a NaN or an infinity", run.stderr)

    @simulated_only
    def test_a_push_with_no_finite_step_is_still_a_turn(self):
        rows = linear_rows(108)
        for index in range(25, 85, 3):  # the third to the seventh batch of worker 1
            rows[index][0] = TRIGGER
        for policy in POLICIES.values():
            with self.subTest(policy=policy):
                run = self.check_rule(policy, SIM, rows, "faulty_model", epochs=1)
                self.assertEqual(run.summary["invalid_steps"], 5)
                self.assertGreater(run.summary["pushes"]["invalid"], 0)

    def test_buffers_become_the_mean_of_those_pushed(self):
        run = self.train(self.regression(model="faulty_model", policy="sync_avg", train={"steps_per_worker": 2}))
        self.assertClose(run.tensors["latest"][1], [statistics.mean(row[3] for row in self.rows[12:15])])

    def test_a_bad_step_reaches_no_buffer(self):
        rows = linear_rows(24)
        rows[14][0] = TRIGGER  # in the second batch of worker 2
        for steps, finite_rows in (1, [12, 13]), (2, [12, 13, 2]):
            run = self.train(self.regression(rows, model="faulty_model", train={"epochs": 1},
                                             policy={"plugin": "sync_avg", "local_steps": steps}))
            self.assertClose(run.tensors["latest"][1], [statistics.mean(rows[index][3] for index in finite_rows)])


@simulated_only
class Orders(Training):
    """Heavy-tailed delays under `sim` give each seed its own order of messages."""

    def orders(self, make_policy, seeds=12, **train):
        for seed in range(seeds):
            rng = random.Random(seed)
            workers = rng.randint(2, 9)
            delay = {"type": "lognormal", "mean": 1e-3, "sigma": 2,
                     "slowdown": [rng.choice([1, 1, 8]) for _ in range(3)]}
            self.config = self.regression(
                linear_rows(4 * workers + rng.randrange(workers)), seed=seed, workers=workers,
                policy=make_policy(rng),
                optimizer={"plugin": "sgd", "lr": 0.002}, train={"batch_size": 2, "delay": delay, **train},
                executor={"type": "sim", "step_time": 1e-6, "latency": rng.choice([0, 1e-4, 1e-2])})
            run = self.train(self.config)
            self.assertEqual(run.summary["status"], "completed")
            self.pushes = [{key: int(row[key]) for key in ("worker", "steps", "base_version", "version")}
                           for row in run.trace]
            self.own_pushes = [[push for push in self.pushes if push["worker"] == index] for index in range(workers)]
            yield run

    def test_ssp_holds_a_worker_just_as_long_as_it_must(self):
        held = 0
        for _ in self.orders(lambda rng: {"plugin": "ssp", "staleness": rng.randint(0, 3)}, seeds=25):
            bound = self.config["policy"]["staleness"]
            for own_pushes in self.own_pushes:
                for clock, (before, push) in enumerate(zip(own_pushes, own_pushes[1:]), 1):
                    needed = [other[:max(0, clock - bound)][-1:] for other in self.own_pushes]
                    earliest = max(earlier["version"] + 1 for earlier in sum(needed, [before]))
                    held += earliest > before["version"] + 1
                    self.assertGreaterEqual(push["base_version"], earliest, self.config)
                    if all(len(other) >= clock - bound for other in self.own_pushes):  # no departure to wait for
                        self.assertEqual(push["base_version"], earliest, self.config)
        self.assertGreater(held, 100)

    def test_rounds_have_one_push_of_each_remaining_worker(self):
        for name, lag in ("sync_avg", 0), ("diloco", 0), ("losp", 1):
            for run in self.orders(lambda rng: {"plugin": name, "local_steps": rng.randint(1, 5)}):
                local_steps = self.config["policy"]["local_steps"]
                self.assertEqual(run.summary["version"], max(map(len, self.own_pushes)))
                for own_pushes in self.own_pushes:
                    self.assertEqual([(push["version"], push["base_version"]) for push in own_pushes],
                                     [(turn, max(0, turn - lag)) for turn in range(len(own_pushes))], self.config)
                    self.assertTrue(all((1 if lag else local_steps) <= push["steps"] <= local_steps for push in own_pushes[:-1]))

    def test_model_server_has_one_winner_for_each_version(self):
        for run in self.orders(lambda rng: {"plugin": "model_server", "local_steps": rng.randint(1, 3)}):
            winners = [int(row["base_version"]) for row in run.trace if row["verdict"] == "accepted"]
            self.assertEqual(winners, list(range(run.summary["version"])))
            self.assertEqual(set(winners), {push["base_version"] for push in self.pushes})

    def test_policies_that_hold_nobody_answer_with_the_newest_version(self):
        for name in POLICIES.keys() - rules.ROUNDS - {"ssp"}:
            for _ in self.orders(lambda _: POLICIES[name], seeds=2):
                newest = Counter()
                for push, following in zip(self.pushes, self.pushes[1:]):
                    self.assertEqual(push["base_version"], newest[push["worker"]], self.config)
                    newest[push["worker"]] = following["version"]

    def test_a_shared_budget_is_spent_exactly(self):
        for policy in POLICIES.values():
            for steps in 1, 37:
                for run in self.orders(lambda _: policy, seeds=3, steps=steps, epochs=None):
                    self.assertEqual(sum(push["steps"] for push in self.pushes), steps, self.config)
                    self.assertEqual(run.summary["steps"], steps)

    def test_staleness_statistics(self):
        for run in self.orders(lambda _: POLICIES["ssp_reject"], seeds=4):
            staleness, trace = run.summary["staleness"], run.trace
            for reported, pushes in zip([staleness["combined"], *staleness["per_worker"]], [self.pushes, *self.own_pushes],
                                       strict=True):
                stalenesses = [push["version"] - push["base_version"] for push in pushes]
                self.assertClose([reported[key] for key in ("mean", "median", "std", "max", "pct_over_bound")],
                                 [statistics.mean(stalenesses), statistics.median(stalenesses), statistics.pstdev(stalenesses), max(stalenesses),
                                  100 * statistics.mean(value > 2 for value in stalenesses)], 1e-9)
            counts = Counter(push["version"] - push["base_version"] for push in self.pushes)
            self.assertEqual(staleness["histogram"], [counts[value] for value in range(max(counts) + 1)])
            self.assertEqual(staleness["bound"], 2)
            verdicts = column(trace, "verdict", str)
            self.assertEqual(run.summary["pushes"],
                             {key: verdicts.count(key) for key in ("accepted", "rejected", "invalid")})
            self.assertTrue(math.isclose(run.summary["rejected_share"], verdicts.count("rejected") / len(trace)))
