"""The simulator repeats itself, keeps a policy's halves apart, and gives the times that arithmetic gives."""
import statistics

from problems import POLICIES, Training, column

DELAY = {"delay": {"type": "pareto", "mean": 2e-3, "slowdown": [1, 3]}}
FAST_LINK = {"type": "sim", "step_time": 0.01, "latency": 0, "bandwidth": 1e300}


class Repeats(Training):
    def test_the_same_bytes_twice_and_when_serialized(self):
        for policy in POLICIES.values():
            with self.subTest(policy=policy):
                config = self.network(policy=policy, train=DELAY, executor={"type": "sim", "latency": 1e-3})
                first = self.train(config)
                for other in self.train(config), self.train(config, "--set", "executor.serialize=true"):
                    for name in "model.safetensors", "trace.csv", "metrics.csv":
                        self.assertSameFile(first, other, name)

    def test_another_seed_is_another_run(self):
        first, second = (self.train(self.regression(seed=seed, train=DELAY, executor="sim")) for seed in (1, 2))
        self.assertNotEqual(column(first.trace, "worker"), column(second.trace, "worker"))

    def test_halves_that_share_a_global_fail_when_serialized(self):
        config = self.regression(workers=1, policy="shared_global", executor={"type": "sim"})
        self.assertEqual(self.train(config).summary["status"], "completed")
        self.assertIn("global is not here", self.train(config, "--set", "executor.serialize=true", status=1).stderr)


class Times(Training):
    def timed(self, policy, delay=None, steps=10, **executor):
        return self.train(self.regression(policy=policy, executor={**FAST_LINK, **executor},
                                          train={"epochs": None, "steps_per_worker": steps, "delay": delay}))

    def test_latency_is_paid_both_ways(self):
        run = self.timed("asgd", latency=0.002)
        self.assertClose(column(run.trace, "time"), [0.012 + 0.014 * (push // 3) for push in range(30)], 1e-9)
        self.assertClose(column(run.trace, "transit"), [0.002] * 30, 1e-9)
        self.assertClose([run.summary["waiting_share"]], [4 / 14])
        self.assertTrue(run.summary["virtual_time"])

    def test_a_round_lasts_as_long_as_its_slowest_worker(self):
        summary = self.timed("sync_avg", slowdown=[1, 4],
                             delay={"type": "constant", "mean": 0.005, "slowdown": [1, 1, 3]}).summary
        workers = summary["staleness"]["per_worker"]
        self.assertClose([summary["train_seconds"]], [0.45])
        self.assertClose([worker["compute_seconds"] for worker in workers], [0.15, 0.45, 0.25])
        self.assertClose([worker["wait_seconds"] for worker in workers], [0.3, 0, 0.2])

    def test_overlap_hides_the_latency(self):
        plain, overlapped = (self.timed({"plugin": name, "local_steps": 4}, steps=400, latency=0.0175).summary
                             for name in ("sync_avg", "losp"))
        self.assertClose([plain["train_seconds"], overlapped["train_seconds"]], [100 * 0.075, 100 * 0.04], 0.02)

    def test_workers_share_the_servers_bandwidth(self):
        """A million bytes a second, and 100 kB of weights. In a round, the link carries one message after another."""
        config = {"dataset": {"plugin": "synthetic", "rows": 8, "features": 25000}, "model": "linear", "workers": 4,
                  "optimizer": {"plugin": "sgd", "lr": 0}, "train": {"epochs": 5}, "policy": "sync_avg",
                  "executor": {**FAST_LINK, "bandwidth": 1e6}}
        run = self.train(config)
        self.assertClose(column(run.trace, "time")[:8], [0.11, 0.21, 0.31, 0.41, 0.62, 0.72, 0.82, 0.92], 0.003)
        self.assertClose([run.summary["server"][key] for key in ("push_seconds", "pull_seconds")], [2, 2], 0.003)

    def test_equal_workers_are_stale_by_the_number_of_the_others(self):
        self.assertEqual(self.timed("asgd").summary["staleness"]["histogram"], [1, 1, 28])

    def test_each_delay_has_its_mean_and_its_median(self):
        for delay, median in [({"type": "exponential"}, 0.6931), ({"type": "lognormal", "sigma": 0.5}, 0.8825),
                              ({"type": "pareto", "shape": 4}, 0.75 * 2**0.25)]:
            trace = self.timed("asgd", {**delay, "mean": 1}, steps=2000).trace
            delays = [float(row["finished"]) - float(row["started"]) - 0.01 for row in trace]
            self.assertClose([statistics.mean(delays), statistics.median(delays)], [1, median], 0.04)
