"""Named servers, roles and queues, in one process."""
import json
import math
import signal

from harness import BUILD, Run
from problems import POLICIES, column, linear_rows, wait_until
from roles import SERIALIZED, SLOW_SIM, THREADS, Roles, act, role, server, weights_of

EXECUTORS = [THREADS, "sim", SERIALIZED]


class Servers(Roles):
    def test_of_several_pushes_on_one_version_exactly_one_wins(self):
        for executor in EXECUTORS:
            with self.subTest(executor):
                run = self.train({"servers": {"chain": server("model_server")}, "executor": executor,
                                  "roles": {"rival": role(5, act("claim", "chain"))}, "train": {"steps_per_worker": 40}})
                winners = [row for row in run.trace if row["verdict"] == "accepted"]
                self.assertEqual(column(winners, "base_version", int), list(range(len(winners))))
                self.assertEqual({row["base_version"] for row in run.trace}, {row["base_version"] for row in winners})
                self.assertGreater(len(run.trace), len(winners))
                self.assertEqual(weights_of(run, "chain"), [int(winners[-1]["worker"]) + 1] * 4)
                # A worker learns each verdict in its next step, so it never hears of its last.
                last = {row["worker"]: row for row in run.trace}.values()
                reported = run.summary["metrics"]["accepted"]
                self.assertEqual(round(reported["mean"] * reported["count"]),
                                 len(winners) - sum(row["verdict"] == "accepted" for row in last))

    def test_each_server_follows_its_own_schedule(self):
        halving, falling = {"type": "step", "every": 4, "factor": 0.5}, {"type": "linear"}
        for executor in EXECUTORS:
            with self.subTest(executor):
                run = self.train({"servers": {"a": self.from_zeros(lr=1, schedule=halving),
                                              "b": self.from_zeros(lr=0.25, schedule=falling)},
                                  "roles": {"both": role(1, act("constant", "a"), act("constant", "b")),
                                            "one": role(1, act("constant", "a"))},
                                  "train": {"steps_per_worker": 10}, "executor": executor})
                self.assertClose(weights_of(run, "a"), [-sum(0.5 ** (t // 4) for t in range(20))] * 4)
                self.assertClose(weights_of(run, "b"), [-sum(0.25 * (1 - t / 10) for t in range(10))] * 4)
                for row in run.metrics:
                    self.assertClose([float(row["a.lr"]), float(row["b.lr"])],
                                     [0.5 ** (int(row["a.version"]) // 4), 0.25 * (1 - int(row["b.version"]) / 10)])
                self.assertEqual(column(run.trace, "server", str).count("b"), 10)
                self.assertEqual([entry["pushes"]["accepted"] for entry in run.summary["servers"].values()], [20, 10])
                self.assertFalse((run.folder / "model.safetensors").exists())

    def test_a_round_counts_only_those_that_push(self):
        for executor in EXECUTORS:
            with self.subTest(executor):
                run = self.train({"servers": {"shared": self.from_zeros("sync_avg", 1)}, "executor": executor,
                                  "roles": {"reader": role(4, act("pull", "shared")),
                                            "learner": role(3, act("constant", "shared"))},
                                  "train": {"steps_per_worker": 7}})
                self.assertEqual(weights_of(run, "shared"), [-7 * (1 + 2 + 3) / 3] * 4)
                per_worker = run.summary["servers"]["shared"]["staleness"]["per_worker"]
                self.assertEqual([entry["worker"] for entry in per_worker], [4, 5, 6])

    def test_a_last_short_push_holds_nobody_up_at_another_server(self):
        rounds = {"plugin": "sync_avg", "local_steps": 3}
        both = [act("constant", "a"), act("constant", "b")]
        run = self.train({"servers": {"a": server("sync_avg"), "b": server(rounds)}, "train": {"steps_per_worker": 9},
                          "roles": {"early": role(1, *both, act("leave", start=3)), "late": role(1, *both)}})
        self.assertEqual([entry["steps"] for entry in run.summary["servers"].values()], [4 + 9, 3 + 9])

    def test_a_pull_moves_weights_only_if_they_are_newer(self):
        run = self.train({"servers": {"model": server()}, "executor": {"type": "sim", "slowdown": [1, 10]},
                          "roles": {"reader": role(1, act("pull")), "learner": role(1, act("constant"), act("leave", start=2))},
                          "eval": {"every": 7},
                          "train": {"steps_per_worker": 50}})
        pulls, metrics = run.summary["servers"]["model"]["pulls"], run.summary["metrics"]
        self.assertEqual(pulls, {"renewed": 3, "unchanged": 49})  # each worker pulls once as it starts
        self.assertEqual((metrics["seen_version"]["last"], round(metrics["renewed"]["mean"] * 50)), (3, 3))
        self.assertEqual(run.summary["status"], "completed")
        self.assertEqual({row["seen_version"] for row in run.metrics}, {"0", "1", "2", "3"})  # the latest, and no mean

    def test_every_policy_but_losp_trains_a_workers_gradients(self):
        for name, policy in POLICIES.items():
            with self.subTest(name):
                config = {"servers": {"model": server(policy, 0.05 if name == "grad_server" else 0.1)}, "executor": SERIALIZED,
                          "roles": {"learner": role(3, act("learn"))}, "train": {"steps": 3001}}
                if name == "losp":
                    self.refused(config, "`losp`", "only the built-in worker")
                    continue
                run = self.train(config)
                self.assertClose(run.weights, [1, 1, 1, 0], 0.02)  # it learns the sum of its inputs
                self.assertEqual(sum(column(run.trace, "steps", int)), 3001)

    def test_an_optimizer_of_its_own_matches_the_policys(self):
        adam = {"plugin": "adam", "lr": 0.05}
        runs = [self.train({"servers": {"model": server("model_server", optimizer=adam)}, "train": {"steps": 30},
                            "roles": {"learner": role(1, act(kind))}}) for kind in ("learn", "learn_alone")]
        self.assertEqual(runs[0].weights, runs[1].weights)
        self.assertLess(runs[1].summary["metrics"]["error"]["last"], float(runs[1].metrics[0]["error"]) / 4)

    def test_a_worker_stops_the_run_and_chooses_the_weights(self):
        run = self.train({"servers": {"model": self.from_zeros(lr=1)}, "executor": "sim", "train": {"steps": 10**9},
                          "roles": {"learner": role(1, act("constant")),
                                    "judge": role(1, act("pull"), act("save", start=20), act("stop", start=30))}})
        version = run.summary["servers"]["model"]["version"]
        self.assertEqual((run.summary["status"], run.weights), ("converged", [-version] * 4))
        self.assertTrue(15 < version < 22 and 28 < len(run.trace) < 40)
        self.assertIn(f"kept       version {version} of {len(run.trace)}", run.stderr)

    def test_the_worker_that_stops_has_the_last_word_on_the_weights(self):
        for start in range(3, 9):
            run = self.train({"servers": {"model": server("model_server")}, "executor": SLOW_SIM, "train": {"steps": 999},
                              "roles": {"other": role(2, act("learn_alone"), act("save", start=start)),
                                        "judge": role(1, act("claim"), act("save", start=3), act("stop", start=3))}})
            self.assertEqual(run.weights, [1] * 4)

    def test_a_stop_does_not_wait_behind_a_take(self):
        run = self.train({"model": server()["model"], "queues": {"q": {}}, "train": {"steps": 99}, "executor": "sim",
                          "roles": {"idle": role(2, act("take", "q")), "judge": role(1, act("take", "q"), act("stop"))}})
        self.assertEqual(run.summary["status"], "converged")

    def test_local_steps_save_round_trips(self):
        run = self.train({"model": server()["model"], "policy": {"plugin": "diloco", "local_steps": 50}, "train": {"steps": 1000},
                          "executor": {"type": "sim", "latency": 0.05}, "roles": {"learner": role(2, act("learn"))}})
        # Ten rounds of 50 ms of steps, a report and a push; the first pull; and the way to leave.
        self.assertAlmostEqual(run.summary["train_seconds"], 10 * (0.05 + 2 * 0.1) + 0.1 + 0.05, 3)
        self.assertEqual(run.summary["metrics"]["error"]["count"], 1000)

    def test_a_schedule_needs_its_length_if_readers_share_the_budget(self):
        self.refused({"servers": {"model": server(schedule="linear")}, "train": {"steps": 99},
                      "roles": {"reader": role(4, act("pull")), "learner": role(1, act("learn"))}}, "needs `steps`")

    def test_servers_with_one_model_start_differently_whatever_their_order(self):
        def first(names):
            run = self.train({"servers": {name: server() for name in names}, "train": {"steps": 1},
                              "roles": {"reader": role(1, *(act("pull", name) for name in names))}})
            return weights_of(run, "a"), weights_of(run, "b")
        self.assertEqual(first("ab"), first("ba"))
        self.assertNotEqual(*first("ab"))


class OneEngine(Roles):
    def test_the_ordinary_config_is_one_server_and_one_role(self):
        plain = self.network(executor="sim", policy="ssp")
        named = {key: value for key, value in plain.items() if key not in ("workers", "model", "policy", "optimizer")}
        named["servers"] = {"model": {key: plain[key] for key in ("model", "policy", "optimizer")}}
        first, second = self.train(plain), self.train({**named, "roles": {"trainer": {"count": 4}}})
        for name in "model.safetensors", "trace.csv":
            self.assertSameFile(first, second, name)
        self.assertEqual(first.summary["staleness"], second.summary["servers"]["model"]["staleness"])

    def test_a_plugin_watches_built_in_workers_and_ends_with_them(self):
        config = self.regression(policy="sync_avg", executor="sim")
        alone = self.train(config)
        del config["workers"]
        watched = self.train({**config, "roles": {"watcher": role(1, act("pull")), "trainer": {"count": 3}}})
        self.assertEqual((watched.weights, watched.summary["status"]), (alone.weights, "completed"))
        self.assertGreater(watched.summary["metrics"]["seen_version"]["last"], 8)

    def test_a_plugin_cannot_overrule_early_stopping(self):
        config = self.regression(train={"early_stopping": {}}, executor="sim")
        del config["workers"]
        run = self.train({**config, "roles": {"watcher": role(1, act("pull"), act("save")), "trainer": {}}}, status=1)
        self.assertIn("`train.early_stopping` or `eval.target` chooses", run.stderr)

    def test_a_plugin_reads_the_dataset_and_the_result_predicts(self):
        config = self.regression(linear_rows(200), test=linear_rows(40, 1), train={"epochs": None, "steps": 600})
        del config["workers"]
        run = self.train({**config, "roles": {"learner": role(2, act("learn"))}})
        self.assertClose(run.weights, [2, -1, 0.5, 1], 0.08)
        self.assertAlmostEqual(json.loads(self.sspfw("eval", run.folder).stdout)["loss"], run.summary["test"]["loss"])


class Queues(Roles):
    def run_queue(self, producer, consumer, executor, **queue):
        return self.train({"model": server()["model"], "queues": {"q": queue}, "train": {"steps_per_worker": 30},
                           "roles": {"producer": producer, "consumer": consumer}, "executor": executor})

    def test_a_full_queue_makes_a_worker_wait_and_loses_nothing(self):
        for executor in EXECUTORS:
            with self.subTest(executor):
                run = self.run_queue(role(2, act("put", "q", count=5), act("leave", start=7)),
                                 role(1, act("take", "q", count=3)), executor, capacity=3)
                self.assertEqual(run.summary["queues"]["q"], {"put": 80, "taken": 80, "dropped": 0, "left": 0})
                metrics = run.summary["metrics"]
                self.assertEqual((metrics["serial"]["mean"], metrics["out_of_order"]["mean"]), (19.5, 0))

    def test_dropping_keeps_the_newest_and_is_counted(self):
        run = self.run_queue(role(1, act("put", "q", count=3)), role(1, act("take", "q", count=0, most=9)),
                         {"type": "sim", "slowdown": [1, 100]}, capacity=4, when_full="drop_oldest")
        self.assertEqual(run.summary["queues"]["q"], {"put": 90, "taken": 4, "dropped": 86, "left": 0})
        self.assertEqual(run.summary["metrics"]["serial"], {"count": 4, "mean": 87.5, "last": 89})
        self.assertIn("q: 90 records put, 4 taken, 86 dropped", run.stderr)

    def test_producers_go_on_when_the_consumer_has_left(self):
        run = self.run_queue(role(2, act("put", "q")), role(1, act("take", "q"), act("leave")), THREADS, capacity=4)
        self.assertEqual(run.summary["queues"]["q"], {"put": 60, "taken": 1, "dropped": 55, "left": 4})

    def test_a_deadlock_names_the_queues(self):
        run = self.train({"model": server()["model"], "queues": {"p": {}, "q": {}}, "train": {"steps": 9},
                          "roles": {"a": role(2, act("take", "p"), act("put", "q")),
                                    "b": role(1, act("take", "q"), act("put", "p"))}}, status=1)
        self.assertIn("queue `p` keeps workers 0 and 1 (`a`) waiting for records; queue `q` keeps worker 2", run.stderr)


class Repeating(Roles):
    def test_sim_repeats_with_and_without_serializing(self):
        first, second = (self.train(self.everything(executor={**SLOW_SIM, "serialize": serialize})) for serialize in (False, True))
        self.assertSameWeights(first, second)
        for name in "trace.csv", "metrics.csv":
            self.assertSameFile(first, second, name)
        self.assertEqual(first.summary["steps"], 200)
        self.assertGreater(first.summary["queues"]["lossy"]["dropped"], 0)
        self.assertGreater(first.summary["servers"]["chain"]["pushes"]["rejected"], 0)

    def test_a_threaded_run_replays(self):
        for budget in {"steps": 2000}, {"seconds": 0.05}, {"steps_per_worker": 101}:
            with self.subTest(budget):
                self.assertReplaysAll(self.train(self.everything(executor=THREADS, train=budget)))

    def segments(self, config, stops, run=None):
        """Runs once for each of `stops`, with a signal in that forward pass of the server `shared`. 0 is no signal."""
        self.runs += 1
        run = run or Run(self.folder / f"run{self.runs}")
        shared = config["servers"]["shared"]
        shared = {**shared, "model": {**shared["model"], "plugin": "stopping"}}
        path = self.write("config.yaml", {**config, "servers": {**config["servers"], "shared": shared}})
        self.env = {"STOPPING_MODEL": str(BUILD / "plugins/net.so")}
        for stop in stops:
            run.stderr = self.sspfw("run", path, "--out", run.folder, "--resume", env={**self.env, "STOPPING_PASS": str(stop)},
                                    status=128 + signal.SIGTERM if stop else 0).stderr
        return run

    def test_a_resumed_sim_ends_as_one_that_was_not_stopped(self):
        for serialize in False, True:
            config = self.everything(executor={**SLOW_SIM, "serialize": serialize})
            whole, stopped = self.segments(config, [0]), self.segments(config, [1, 2, 3, 5, 7, 4, 9, 11, 6, 13, 0])
            self.assertSameWeights(whole, stopped)
            for name in "trace.csv", "metrics.csv", "summary.json":
                self.assertSameFile(whole, stopped, name)

    def test_a_resumed_run_replays_whatever_has_changed(self):
        config = self.everything(executor=THREADS)
        run = self.segments(config, [3, 8, 5])
        self.segments({**config, "executor": SLOW_SIM}, [6, 0], run)
        self.assertEqual(run.summary["steps"], 200)
        self.segments({**config, "train": {"steps": 400}}, [9], run)
        config["roles"]["sampler"]["count"] = 5
        self.segments({**config, "train": {"steps": 400}}, [0], run)
        self.assertEqual((run.summary["steps"], run.summary["roles"]["sampler"]["count"]), (400, 5))
        self.assertReplaysAll(run, env=self.env)

    def test_kept_memory_comes_back_by_name_and_takes_of_any_size_resume(self):
        self.train({"model": server()["model"], "queues": {"small": {"capacity": 4}, "large": {}}, "train": {"steps_per_worker": 5},
                    "roles": {"producer": role(1, act("put", "small", count=3), act("put", "large", count=8)),
                              "consumer": role(1, act("take", "small", count=3, most=4), act("take", "large", count=8))}})
        self.sspfw("run", "config1.yaml", "--out", "run1", "--resume", "--set", "train.steps_per_worker=9",
                   env={"PUPPET_KEEPS_IN_REVERSE": "1"})
        metrics = Run(self.folder / "run1").summary["metrics"]
        self.assertEqual(metrics["serial"]["last"], 8 * 11 - 1)

    def test_resuming_refuses_other_acts_and_queues(self):
        run = self.train(self.everything())
        for change in "queues.tight.capacity=4", "roles.learner.worker.acts.2.count=1", "servers.late.policy=asgd":
            result = self.sspfw("run", self.folder / "config1.yaml", "--out", run.folder, "--resume", "--set", change, status=2)
            self.assertIn(f"cannot resume: `{change.split('=')[0]}", result.stderr)


class Metrics(Roles):
    def test_a_row_has_the_mean_since_the_row_before(self):
        run = self.train({"model": server()["model"], "queues": {"q": {}}, "executor": "sim", "eval": {"every": 22},
                          "roles": {"producer": role(1, act("put", "q")), "consumer": role(1, act("take", "q"))},
                          "train": {"steps_per_worker": 22}})
        # The consumer sees record n in its step n + 1.
        self.assertEqual(column(run.metrics, "serial"), [sum(range(10)) / 10, sum(range(10, 21)) / 11])
        self.assertEqual(column(run.metrics, "error", str), ["", ""])
        self.assertIn("serial", (run.folder / "report.html").read_text())

    def test_a_row_with_no_new_push_keeps_the_training_loss(self):
        run = self.train({"model": server()["model"], "executor": "sim", "eval": {"every": 5}, "train": {"steps_per_worker": 20},
                          "roles": {"learner": role(1, act("learn"), act("leave")), "reader": role(1, act("pull"))}})
        self.assertClose(column(run.metrics, "train_loss"), [float(run.trace[0]["loss"])] * 5)

    def test_they_reach_the_progress_line(self):
        log = self.folder / "log"
        with open(log, "w") as messages:
            process, _ = self.start(self.everything(train={"seconds": 600}, output={"trace": False}, eval={}), stderr=messages)
            wait_until(lambda: "left" in log.read_text())
        self.assertRegex(log.read_text(), r"steps/s  seen_version \d")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 130)


class Mistakes(Roles):
    def simple(self, **changes):
        return {"servers": {"actor": server()}, "roles": {"agent": role(2, act("learn", "actor"))},
                "train": {"steps": 50}, **changes}

    def test_what_the_config_lacks_is_an_error_at_the_start(self):
        self.refused(self.simple(roles={"agent": role(1, act("learn", "critic"))}),
                     "config1.yaml:", "role `agent` needs a server named `critic`", "only `actor`")
        self.refused(self.simple(roles={"agent": role(1, act("put", "experience"))}), "a queue named `experience`")
        self.refused(self.simple(roles={"agent": role(1, act("claim", "actor"))}), "`asgd` takes gradients")

    def test_configs_that_make_no_sense(self):
        unsized = {"actor": server(model="linear")}
        for changes, fragment in [({"policy": "asgd"}, "each server has its own `policy`"),
                                  ({"workers": 2}, "its own `count`"),
                                  ({"servers": {}}, "`servers` needs at least one"),
                                  ({"servers": {"../up": server()}}, "cannot be a name"),
                                  ({"servers": {"checkpoint": server()}}, "cannot be named"),
                                  ({"servers": {"actor": {**server(), "polcy": "ssp"}}}, "did you mean `policy`"),
                                  ({"servers": unsized}, "needs `inputs` and `outputs`"),
                                  ({"servers": ["actor"]}, "`name: value` pairs"),
                                  ({"roles": {"agent": {"count": 2}}}, "needs a `worker` plugin, or the config a `dataset`"),
                                  ({"roles": {"agent": {"worker": "mlp"}}}, "wrong kind"),
                                  ({"train": {"epochs": 2}}, "is for the built-in worker"),
                                  ({"train": {}}, "needs a budget")]:
            with self.subTest(fragment):
                self.refused(self.simple(**changes), ".yaml:", fragment)
        self.refused(self.regression(model={"plugin": "linear", "inputs": 4}), "the dataset has 3 inputs")

    def faulty(self, fault):
        return {"model": server()["model"], "queues": {"records": {}}, "train": {"steps": 100},
                "roles": {"first": role(1, act("put", "records"), act("leave")),
                          "agent": {"count": 2, "worker": {"plugin": "faulty_worker", "fault": fault}}}}

    def test_mistakes_in_create(self):
        for fault, fragment in {"unlike": "worker 1 of role `agent` opens other", "other_size": "records of 3 bytes",
                                "own_column": "metric `lr`", "bad_name": "metric `=1+1`", "twice_opened": "twice",
                                "early_pull": "`pull` may be called only in `step`"}.items():
            with self.subTest(fault):
                self.refused(self.faulty(fault), fragment)

    def test_mistakes_in_a_step(self):
        for fault, fragment in {"undeclared_push": "SSPFW_WILL_PUSH_GRADIENTS", "too_many_rows": "with 3 rows",
                                "no_forward": "no `forward`", "two_pushes": "after a push", "undeclared_put": "SSPFW_WILL_PUT",
                                "greedy_take": "the `capacity` is 64", "no_dataset": "needs a `dataset`",
                                "late_keep": "cannot keep `late`", "gives_up": "the simulator is gone"}.items():
            with self.subTest(fault):
                run = self.train(self.faulty(fault), status=1)
                self.assertRegex(run.stderr, f"worker `faulty_worker` failed: .*{fragment}")
                self.assertEqual(run.summary["status"], "failed")

    def test_gradients_that_are_not_finite_never_reach_the_weights(self):
        run = self.train(self.faulty("not_finite"), status=1)
        self.assertEqual((run.summary["status"], run.summary["version"]), ("diverged", 0))
        self.assertTrue(all(map(math.isfinite, run.weights)))

    def test_results_are_not_replaced_and_prediction_says_what_it_lacks(self):
        self.write("out/actor.safetensors", "precious")
        path = self.write("config.yaml", self.simple())
        self.assertIn("already has actor.safetensors", self.sspfw("run", path, "--out", "out", status=2).stderr)
        self.sspfw("run", path, "--out", "out", "--force")
        self.assertIn("on no dataset", self.sspfw("predict", "out/actor.safetensors", path, status=2).stderr)
        self.assertIn("actor.safetensors", self.sspfw("predict", "out", path, status=2).stderr)
        self.sspfw("run", "out/config.yaml", "--out", "again")
        self.sspfw("run", self.write("plain.yaml", self.regression()), "--out", "out", "--force")
        self.assertFalse((self.folder / "out/actor.safetensors").exists())
