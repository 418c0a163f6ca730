"""Runs that go wrong: each ends, says why, and leaves what it can."""
import math
import re
import resource
import signal

from problems import FOREVER, POLICIES, TRIGGER, Training, linear_rows, mean_squared_error

EXECUTORS = "threads", "sim"


def faulty(act, version=5):
    return {"plugin": "faulty_policy", "act": act, "from": version}


class Faults(Training):
    def failed(self, config, status, *fragments):
        run = self.train(config, status=1)
        self.assertEqual(run.summary["status"], status)
        for fragment in fragments:
            self.assertIn(fragment, run.stderr)
            self.assertIn(fragment, run.summary["message"])
        self.assertTrue(all(map(math.isfinite, run.weights)))
        return run

    def test_a_worker_that_leaves_at_once_holds_nobody(self):
        rows = [[a, b, c, y + 100 * (index % 3 > 0)] for index, (a, b, c, y) in enumerate(linear_rows(24))]
        for executor in EXECUTORS:
            for policy in [*POLICIES.values(), {"plugin": "ssp", "staleness": 0}]:
                with self.subTest(policy=policy, executor=executor):
                    run = self.train(self.regression(rows, policy=policy, executor=executor, train={"tolerance": 100},
                                                     optimizer={"plugin": "sgd", "lr": 1e-4}))
                    self.assertEqual([worker["steps"] for worker in run.summary["staleness"]["per_worker"]], [1, 8, 8])

    def test_fewer_rows_than_workers(self):
        self.refused(self.regression(workers=26), "cannot split 25 training rows among 26 workers", "partition: full")
        self.assertEqual(self.train(self.regression(workers=25)).summary["steps"], 100)

    def test_a_deadlock_names_who_waits(self):
        for executor in "sim", {"type": "threads", "threads": 1}, {"type": "threads", "threads": 4}:
            for delay in None, {"type": "constant", "mean": 1e-4}:
                self.failed(self.regression(workers=6, policy=faulty("hold", 0), executor=executor,
                                            train={"delay": delay}),
                            "failed", "deadlock", "`faulty_policy` leaves workers 1, 3 and 5 waiting")

    def test_a_starved_worker_is_named(self):
        config = self.regression(policy={"plugin": "ssp_reject", "staleness": 3}, train={"epochs": None, "steps": 300},
                                 executor={"type": "sim", "slowdown": [1, 8, 1]})
        self.assertRegex(self.train(config, "--quiet").stderr,
                         "^warning: .* worker 1 were rejected, so its rows went unused")
        self.assertEqual(self.train(config, "--quiet", "--set", "policy.staleness=30").stderr, "")

    def test_divergence_leaves_finite_weights_and_a_hint(self):
        for executor in EXECUTORS:
            for policy in POLICIES.values():
                with self.subTest(policy=policy, executor=executor):
                    self.failed(self.regression(policy=policy, executor=executor, train={"epochs": None, **FOREVER},
                                                optimizer={"plugin": "sgd", "lr": 50}), "diverged", "optimizer.lr = 50")

    def test_a_loss_that_explodes_and_stays_finite_gets_a_warning(self):
        config = self.regression(executor="sim", optimizer={"plugin": "sgd", "lr": 2})
        self.assertRegex(self.train(config).stderr, "warning: the training loss grew .* optimizer.lr = 2")
        self.assertNotIn("warning", self.train(self.regression(executor="sim")).stderr)

    def test_weights_spoilt_by_the_last_push_are_not_saved(self):
        run = self.failed(self.regression(policy=faulty("poison", 27)), "diverged", "no longer finite")
        self.assertLess(run.summary["version"], 28)

    def test_a_plugin_that_fails_in_mid_run(self):
        rows = linear_rows(100)
        rows[70][0] = TRIGGER
        for executor in EXECUTORS:
            run = self.failed(self.regression(rows, model={"plugin": "faulty_model", "fault": "fail"},
                                              policy="sync_avg",
                                              executor=executor), "failed", "faulty_model",
                              "this batch has the trigger")
            self.assertEqual(run.summary["version"], 5)
            run = self.failed(self.regression(policy=faulty("fail"), executor=executor), "failed", "faulty_policy",
                              "gave up")
            self.assertEqual(len(run.trace), 5)
            self.failed({"workers": 2, "dataset": {"plugin": "blocks", "unreadable": 4}, "model": "linear",
                         "executor": executor,
                         "train": {"batch_size": 1, "epochs": 1}}, "failed", "blocks", "this row is unreadable")

    def test_a_policy_may_end_the_run(self):
        for executor in EXECUTORS:
            summary = self.train(self.regression(policy=faulty("stop"), executor=executor,
                                                 train={"epochs": 999})).summary
            self.assertEqual(summary["status"], "converged")
            self.assertIn(summary["steps"], (6, 7, 8))

    def test_a_signal_leaves_the_results_so_far(self):
        test = linear_rows(5, seed=1)
        for executor in EXECUTORS:
            for signum, policy in (signal.SIGINT, "asgd"), (signal.SIGTERM, "sync_avg"), (signal.SIGINT, "losp"):
                with self.subTest(executor=executor, policy=policy):
                    run = self.interrupted(self.regression(test=test, executor=executor, policy=policy,
                                                           eval={"every": 500},
                                                           train={"epochs": None, **FOREVER},
                                                           output={"trace_limit": 900}), signum)
                    self.assertEqual(len(run.trace), min(900, sum(run.summary["pushes"].values())))
                    self.assertLess(mean_squared_error(run.weights, test), 0.2)
                    self.assertEqual(int(run.metrics[-1]["version"]), run.summary["version"])
                    self.assertTrue((run.folder / "report.html").exists())

    def test_a_signal_does_not_wait_for_an_injected_delay(self):
        delay = {"type": "constant", "mean": 1e5, "slowdown": [0, 1, 1]}
        run = self.interrupted(self.regression(policy="ssp", train={"delay": delay}, eval={"every": 4}), signal.SIGINT)
        self.assertIn(run.summary["steps"], (4, 5, 6))

    def test_a_full_disk_is_an_error_and_no_short_file_passes_for_whole(self):
        config = self.network(executor="sim", model={"plugin": "mlp", "hidden": [800]}, train={"epochs": 10},
                              optimizer={"plugin": "sgd", "lr": 1e-4})
        whole = self.train(config)
        sizes = {path.name: path.stat().st_size for path in whole.folder.iterdir()}
        for limit in [1, *(size - 20 for size in sizes.values())]:
            with self.subTest(limit=limit, sizes=sizes):
                run = self.train(config, status=1,
                                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
                self.assertRegex(run.stderr, f"error: .*{re.escape(str(run.folder))}.*File too large")
                remaining = {path.name for path in run.folder.iterdir()}
                self.assertLessEqual(remaining, sizes.keys())
                for name in remaining & {"config.yaml", "model.safetensors", "report.html"}:
                    self.assertLess((run.folder / name).stat().st_size, limit)
                if "summary.json" in remaining and run.summary["status"] != "failed":
                    for name in "model.safetensors", "trace.csv", "metrics.csv":
                        self.assertSameFile(run, whole, name)

    def test_a_thousand_workers_equal_one_with_all_their_rows(self):
        for model in ["linear", {"plugin": "mlp", "hidden": [8]},
                      {"plugin": "mlp", "hidden": [8], "kernels": "openblas"}]:
            config = {"dataset": {"plugin": "synthetic", "rows": 2000}, "model": model, "policy": "sync_avg",
                      "optimizer": {"plugin": "sgd", "lr": 0.05}, "train": {"batch_size": 2000, "epochs": 4}}
            with self.subTest(model=model):
                many = self.train({**config, "workers": 1000, "executor": {"type": "threads", "threads": 4}})
                self.assertEqual((many.summary["steps"], many.summary["version"]), (4000, 4))
                self.assertClose(many.weights, self.train({**config, "workers": 1}).weights)

    def test_more_threads_than_openblas_has_buffers(self):
        config = self.network(workers=200, model={"plugin": "mlp", "hidden": [64], "kernels": "openblas"},
                              policy="sync_avg", train={"partition": "full", "epochs": 1, "batch_size": 32})
        self.assertSameFile(self.train({**config, "executor": {"type": "threads", "threads": 200}}),
                            self.train({**config, "executor": "sim"}))
