"""Resuming: a stopped run ends as an uninterrupted one does, and only some of its config may change in between."""
import itertools
import json
import random
import resource
import signal
import struct
import subprocess
import sys

from harness import BUILD, SOURCE, Run, simulated_only
from problems import FOREVER, TIMEOUT, POLICIES, Training, column, linear_rows, merged

RESULTS = ["model.safetensors", "trace.csv", "metrics.csv", "summary.json"]
NEWEST, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"
OPTIMIZERS = [{"plugin": "sgd", "lr": 0.002, "momentum": 0.9, "nesterov": True}, {"plugin": "adam"}, {"plugin": "adamw"},
              {"plugin": "rmsprop", "lr": 0.001, "momentum": 0.5}, {"plugin": "adagrad"}, {"plugin": "ftrl", "l1": 0.01}]
# Slow enough that most stops find messages on their way, in both directions.
SIM = {"type": "sim", "latency": 7e-4, "bandwidth": 1e6, "slowdown": [1, 1, 2]}
DELAY = {"type": "exponential", "mean": 1e-3}
THREADS = {"type": "threads", "threads": 2}


class Resuming(Training):
    def simulated(self, **changes):
        """Returns the config of a simulated run of 96 steps."""
        return merged(self.network(executor=SIM, train={"delay": DELAY}, schedule={"type": "cosine", "warmup": 5}), changes)

    def segment(self, config, stop=0, run=None, status=0):
        """Starts or resumes a run, which gets a signal in its forward pass number `stop`."""
        self.runs += 1
        run = run or Run(self.folder / f"run{self.runs}")
        model = config["model"] if isinstance(config["model"], dict) else {"plugin": config["model"]}
        self.env = {"STOPPING_MODEL": str(BUILD / f"plugins/{model['plugin']}.so")}
        path = self.write("config.yaml", {**config, "model": {**model, "plugin": "stopping"}})
        run.stderr = self.sspfw("run", path, "--out", run.folder, "--resume", status=128 + signal.SIGTERM if stop else status,
                                env={**self.env, "STOPPING_PASS": str(stop)}).stderr
        return run

    def in_segments(self, config, stops):
        run = None
        for stop in [*stops, 0]:
            run = self.segment(config, stop, run)
        self.assertIn("resuming at version", run.stderr)
        return run

    def assertStopsChangeNothing(self, config, stops=(2, 9, 14, 23), names=RESULTS):
        uninterrupted, stopped = self.segment(config), self.in_segments(config, stops)
        for name in names:
            self.assertSameFile(uninterrupted, stopped, name)
        return stopped

    def assertReplays(self, run, steps=None):
        """Requires that the run replays, and that its trace and metrics have no gap or repeat."""
        replayed = Run(self.folder / "replayed")
        self.assertIn("weights are identical", self.sspfw("replay", run.folder, "--out", replayed.folder, "--force", env=self.env).stderr)
        self.assertSameFile(run, replayed)
        self.assertEqual(sum(column(run.trace, "steps", int)), run.summary["steps"])
        self.assertEqual(run.summary["steps"], steps or run.summary["steps"])
        for table in run.trace, run.metrics:
            self.assertEqual(column(table, "version", int), sorted(column(table, "version", int)))
        self.assertEqual(column(run.trace, "loss", str), column(replayed.trace, "loss", str))
        self.assertEqual(column(run.metrics, "steps"), column(replayed.metrics, "steps"))
        moments = [(row["steps"], row["version"]) for row in run.metrics]
        self.assertEqual(len(moments), len(set(moments)))

    def contents(self, run):
        return {path.name: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}


class SameResult(Resuming):
    @simulated_only
    def test_every_policy(self):
        for policy, serialize in itertools.product([*POLICIES.values(), {"plugin": "dc_asgd", "adaptive": True}], [False, True]):
            with self.subTest(policy=policy, serialize=serialize):
                config = self.simulated(policy=policy, executor={**SIM, "serialize": serialize})
                self.assertReplays(self.assertStopsChangeNothing(config, (5, 12, 30) if serialize else (2, 9, 14, 23)), 96)

    @simulated_only
    def test_every_optimizer_on_the_server_and_on_the_workers(self):
        for optimizer in OPTIMIZERS:
            for policy in "asgd", {**POLICIES["diloco"], "outer": optimizer}:
                with self.subTest(optimizer=optimizer, policy=policy):
                    self.assertStopsChangeNothing(self.simulated(optimizer=optimizer, policy=policy), (17, 26))

    @simulated_only
    def test_a_stop_in_each_of_the_first_passes(self):
        config = self.simulated(policy=POLICIES["losp"], eval={"every": 7})
        self.assertStopsChangeNothing(config, [1, 2, 3] * 8)

    def test_rounds_on_threads(self):
        for compression in "none", {"type": "topk", "fraction": 0.2}:
            config = self.network(policy=POLICIES["sync_avg"], executor=THREADS, compression=compression)
            self.assertStopsChangeNothing(config, names=["model.safetensors"])

    @simulated_only
    def test_compression(self):
        for compression in "bf16", {"type": "topk", "fraction": 0.2}:
            for policy in "asgd", "sync_avg", "losp":
                with self.subTest(compression=compression, policy=policy):
                    self.assertReplays(self.assertStopsChangeNothing(self.simulated(compression=compression, policy=POLICIES[policy])))

    @simulated_only
    def test_frozen_tensors_and_groups(self):
        keys = {"freeze": ["0.weight", "1.running_*"], "groups": [{"match": "*.bias", "lr_factor": 2, "weight_decay": 0.1}]}
        for policy in "dasgd", "losp", "easgd", "diloco":
            with self.subTest(policy=policy):
                self.assertReplays(self.assertStopsChangeNothing(self.simulated(policy=POLICIES[policy], train=keys), (9, 23)))

    @simulated_only
    def test_sparse_rows(self):
        rng = random.Random(1)
        self.write("rows.svm", "".join(f"{row % 2} " + " ".join(f"{index}:{rng.random():.2f}" for index in sorted(
            rng.sample(range(1, 200), rng.randint(1, 6)))) + "\n" for row in range(96)))
        variants = [{"optimizer": {"plugin": "adam", "lazy": True}}, {"optimizer": "ftrl", "compression": "bf16"},
                    {"executor": {**SIM, "serialize": True}}]
        for policy, changes in itertools.product(["ssp", "sync_avg", "grad_server"], variants):
            with self.subTest(policy=policy, changes=changes):
                self.assertStopsChangeNothing(self.simulated(
                    dataset={"plugin": "libsvm", "train": "rows.svm"}, model={"plugin": "fm", "factors": 2},
                    policy=POLICIES[policy], **changes), (6, 13, 29))

    @simulated_only
    def test_other_ways_to_end(self):
        for changes, status in [({"train": {"epochs": None, "steps": 77}}, "completed"),
                                ({"train": {"epochs": None, "seconds": 0.1}}, "completed"),
                                ({"train": {"epochs": 500, "early_stopping": {"patience": 4, "min_delta": 1}}}, "converged"),
                                ({"output": {"trace_limit": 10}, "eval": {"every": "update"}}, "completed")]:
            for policy in "grad_server", "losp":
                with self.subTest(changes=changes, policy=policy):
                    config = self.simulated(policy=POLICIES[policy], schedule="constant", **changes)
                    self.assertEqual(self.assertStopsChangeNothing(config, (9, 14, 23)).summary["status"], status)

    def test_frequent_checkpoints_while_workers_wait(self):
        often = {"every_seconds": 1e-6}
        for policy in "ssp", "sync_avg", "losp":
            config = self.network(policy=POLICIES[policy], executor=THREADS, checkpoint=often,
                                  train={"delay": {"type": "constant", "mean": 1e-3, "slowdown": [0, 0, 0, 1]}})
            run = self.segment(config)
            self.assertTrue((run.folder / PREVIOUS).exists())
            self.assertReplays(run, 96)
        config = self.simulated(policy=POLICIES["ssp"], train={"epochs": 600})
        plain, run = self.segment(config), self.segment({**config, "checkpoint": often})
        for name in RESULTS:
            self.assertSameFile(plain, run, name)

    def test_kills_at_random_moments(self):
        result = subprocess.run([sys.executable, "-B", SOURCE / "tests/soak/kill.py", "10"], capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("10 kills", result.stdout)


class Changes(Resuming):
    def test_every_policy_replays_through_every_change(self):
        for policy in POLICIES.values():
            with self.subTest(policy=policy):
                config = self.simulated(policy=policy)
                run = self.segment({**config, "executor": THREADS}, 11)
                self.segment({**config, "executor": THREADS}, 8, run)
                self.segment(config, 13, run)
                self.segment(merged(config, {"train": {"epochs": 7}, "executor": THREADS}), 0, run)
                self.segment(merged(config, {"train": {"epochs": 9}}), 10, run)
                self.segment(merged(config, {"train": {"epochs": 9}, "workers": 2}), 7, run)
                self.segment(merged(config, {"train": {"epochs": 9}, "workers": 2, "executor": THREADS}), 0, run)
                self.assertReplays(run, 9 * 16)

    def test_ftrl_replays_by_todays_rule_from_where_a_run_of_the_first_release_was_resumed(self):
        """The two rules agree until the rate first changes, which is after the stop."""
        config = self.simulated(policy="asgd", optimizer={"plugin": "ftrl", "lr": 0.1})
        run = self.in_segments({**config, "schedule": {"type": "step", "every": 40, "factor": 0.5}}, [11])
        log = run.folder / "events.bin"
        log.write_bytes(log.read_bytes().replace(b"data_revision", b"unknown_field", 1))  # that release wrote no such key
        self.assertReplays(run)

    def test_a_larger_budget(self):
        budgets = [("epochs", 2, 5, 80), ("steps_per_worker", 7, 20, 80), ("steps", 31, 83, 83)]
        for (key, first, second, steps), executor, stop in itertools.product(budgets, [SIM, THREADS], [0, 27]):
            with self.subTest(key=key, executor=executor, stop=stop):
                config = self.network(policy=POLICIES["sync_avg"], executor=executor, train={"epochs": None, key: first})
                run = self.segment(merged(config, {"train": {key: second}}), 0, self.segment(config, stop))
                self.assertEqual(run.summary["status"], "completed")
                self.assertReplays(run, steps)

    @simulated_only
    def test_all_workers_share_in_more_steps(self):
        """A larger budget must also reach the workers that had been told that no steps were left."""
        config = self.network(eval={"every": "end"}, train={"epochs": None, "steps": 20},
                              executor={"type": "sim", "latency": 0.01, "slowdown": [1, 3, 5, 7]})
        for stop in range(15, 21):
            run = self.segment(merged(config, {"train": {"steps": 100}}), 0, self.segment(config, stop))
            self.assertReplays(run, 100)
            self.assertGreater(min(worker["steps"] for worker in run.summary["staleness"]["per_worker"]), 15)

    @simulated_only
    def test_an_evaluation_that_a_stop_cut_short_is_replayed_alike(self):
        config = self.simulated(eval={"every": "epoch"})
        for stop in range(16, 23):
            run = self.segment({**config, "workers": 7}, 0, self.segment(config, stop))
            self.assertEqual(run.summary["samples"], 6 * 96)
            self.assertReplays(run)

    def test_more_seconds(self):
        config = self.network(executor=SIM, train={"epochs": None, "seconds": 0.05})
        run = self.segment(merged(config, {"train": {"seconds": 0.2}}), 0, self.segment(config))
        self.assertAlmostEqual(run.summary["train_seconds"], 0.2, delta=0.02)
        self.assertReplays(run)

    def test_two_epochs_and_two_more_are_four(self):
        for executor in SIM, THREADS:
            config = self.network(policy={"plugin": "sync_avg", "local_steps": 2}, executor=executor, train={"epochs": 4})
            run = self.segment(config, 0, self.segment(merged(config, {"train": {"epochs": 2}})))
            self.assertSameFile(run, self.segment(config))

    def test_the_schedule_keeps_its_length(self):
        config = self.network(executor=SIM, schedule={"type": "linear", "final": 0.001}, eval={"every": 8}, train={"epochs": 2})
        run = self.segment(merged(config, {"train": {"epochs": 4}}), 0, self.segment(config))
        self.assertEqual(column(run.metrics, "steps", int), list(range(8, 65, 8)))
        self.assertClose(column(run.metrics, "lr"), [0.00175, 0.0015, 0.00125] + [0.001] * 5, 1e-9)
        self.assertRegex(run.stderr, "warning: .* from step 32 on the rate is 0.001; .* --set schedule.steps=64")

    def test_a_longer_budget_after_a_table_that_ends_at_zero(self):
        for last, warns in ([32, 0], True), ([32, 0.1], False), ([64, 0], False):
            config = self.network(schedule={"type": "table", "points": [[0, 1], last]}, train={"epochs": 2})
            run = self.segment(merged(config, {"train": {"epochs": 4}}), 0, self.segment(config))
            self.assertEqual("ends at a rate of 0" in run.stderr, warns)

    @simulated_only
    def test_the_schedule_can_be_stretched_and_the_run_still_replays(self):
        config = self.network(executor=SIM, schedule="linear", eval={"every": 16}, train={"epochs": 2})
        run = self.segment(config)
        for epochs in 4, 8:
            longer = merged(config, {"train": {"epochs": epochs}, "schedule": {"type": "linear", "steps": 16 * epochs}})
            self.assertNotIn("schedule", self.segment(longer, 0, run).stderr)
        lengths = {steps: 32 if steps <= 32 else 64 if steps <= 64 else 128 for steps in range(16, 129, 16)}
        self.assertClose(column(run.metrics, "lr"), [0.002 * (1 - steps / length) for steps, length in lengths.items()], 1e-9)
        self.assertReplays(run, 128)
        self.sspfw("replay", run.folder, "--out", "first replay", env=self.env)
        self.assertIn("identical", self.sspfw("replay", "first replay", "--out", "second replay", env=self.env).stderr)

    def test_a_budget_of_seconds_that_is_already_spent(self):
        for policy, executor in itertools.product(["asgd", "fedavg", "fedbuff"], [SIM, THREADS]):
            with self.subTest(policy=policy, executor=executor["type"]):
                config = self.network(policy=policy, executor=executor, train={"epochs": None, "rounds": 3})
                run = self.segment(config)
                self.segment(merged(config, {"train": {"rounds": None, "seconds": 1e-9}}), 0, run)
                self.assertEqual(run.summary["status"], "completed")

    def test_a_completed_run_stays_as_it_is(self):
        for executor in SIM, THREADS:
            config = self.network(policy={"plugin": "grad_server", "reduce_batch": 5}, executor=executor)
            run = self.segment(config)
            before = self.contents(run)
            after = self.contents(self.segment(config, 0, run))
            for name in RESULTS:
                self.assertEqual(before[name], after[name], name)
            self.assertReplays(run, 96)

    @simulated_only
    def test_other_workers_divide_the_rest(self):
        for train, steps in [({"epochs": None, "steps_per_worker": 24}, 96), ({"epochs": None, "steps": 90}, 90),
                             ({"epochs": 2, "partition": "full"}, 128)]:
            with self.subTest(train=train):
                config = self.simulated(policy=POLICIES["ssp"], train=train)
                run = self.segment({**config, "workers": 7}, 20, self.segment(config, 30))
                self.assertIn("the checkpoint has 4 workers, and this run 7", run.stderr)
                self.assertReplays(self.segment({**config, "workers": 3}, 0, run), steps)
                self.assertEqual(len(run.summary["staleness"]["per_worker"]), 3)

    def test_what_may_not_change_is_refused_by_name(self):
        config = self.network(executor=SIM)
        run = self.train(config)
        before = self.contents(run)
        for change, fragment in [("model=linear", "`model.plugin` is linear"), ("model.layers.0.out=7", "model.layers.0.out"),
                              ("dataset.rows=121", "`dataset.rows` is 121"), ("policy=dasgd", "`policy.plugin` is dasgd"),
                              ("optimizer=adam", "`optimizer.plugin` is adam"), ("optimizer.lr=1", "optimizer.lr"),
                              ("train.clip_norm=1", "train.clip_norm"), ("train.early_stopping={}", "train.early_stopping"),
                              ("compression=bf16", "compression"), ("eval.every=3", "eval.every"), ("seed=6", "seed")]:
            with self.subTest(change=change):
                result = self.sspfw("run", "config1.yaml", "--out", run.folder, "--resume", "--set", change, status=2)
                self.assertIn(fragment, result.stderr.replace('"', ""))
                self.assertEqual(self.contents(run), before)


class Folders(Resuming):
    def test_with_no_checkpoint_it_starts_from_the_beginning(self):
        config = self.simulated()
        uninterrupted, run = self.segment(config), self.segment(config, 20)
        for name in NEWEST, "summary.json":  # as if it had been killed
            (run.folder / name).unlink()
        self.assertIn("no checkpoint", self.segment(config, 0, run).stderr)
        for name in RESULTS:
            self.assertSameFile(uninterrupted, run, name)

    def test_an_interrupted_run_with_no_checkpoint_starts_again(self):
        config = self.simulated(checkpoint={"enabled": False})
        uninterrupted, run = self.segment(config), self.segment(config, 20)
        self.assertNotIn(NEWEST, self.contents(run))
        self.assertRegex(self.segment(config, 0, run).stderr, "no checkpoint.* starts from the beginning")
        for name in RESULTS:
            self.assertSameFile(uninterrupted, run, name)

    @simulated_only
    def test_damage(self):
        config = self.simulated()
        uninterrupted = self.segment(config)
        for damage in lambda raw: b"", lambda raw: raw[:-1], lambda raw: raw[:-99] + bytes([raw[-99] ^ 1]) + raw[-98:]:
            run = self.segment(config, 20, self.segment(config, 20))
            intact = (run.folder / PREVIOUS).read_bytes()
            for name in NEWEST, PREVIOUS:
                (run.folder / name).write_bytes(damage((run.folder / name).read_bytes()))
            before = self.contents(run)
            self.assertRegex(self.segment(config, 0, run, status=2).stderr, "cannot resume from .*cut short.*--force")
            self.assertEqual(self.contents(run), before)
            (run.folder / PREVIOUS).write_bytes(intact)
            self.assertRegex(self.segment(config, 0, run).stderr, "warning.*the checkpoint before it")
            self.assertEqual((run.folder / PREVIOUS).read_bytes(), intact)
            for name in RESULTS:
                self.assertSameFile(uninterrupted, run, name)
            self.assertReplays(run)

    def test_a_full_disk_leaves_the_old_checkpoint(self):
        config = self.simulated()
        run = self.segment(config, 20)
        old = (run.folder / NEWEST).read_bytes()
        limit = len(old) // 3
        failed = self.sspfw("run", "config.yaml", "--out", run.folder, "--resume", "--set", "output.trace_limit=0", status=1,
                            env=self.env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.assertRegex(failed.stderr, f"cannot write .*{NEWEST}: File too large")
        self.assertEqual(list(run.folder.glob("*.partial")), [])
        self.assertEqual((run.folder / NEWEST).read_bytes(), old)
        self.assertSameFile(self.segment(config, 0, run), self.segment(config))

    def test_a_checkpoint_is_a_safetensors_file_with_the_weights(self):
        run = self.train(self.regression())
        raw = (run.folder / NEWEST).read_bytes()
        size, = struct.unpack_from("<Q", raw)
        header = json.loads(raw[8:8 + size])
        self.assertEqual(header.pop("__metadata__")["sspfw_checkpoint"], "1")
        edges = [edge for entry in header.values() for edge in entry["data_offsets"]]
        self.assertEqual([0, *edges[1::2]], [*edges[::2], len(raw) - 8 - size])
        start, end = header["server.model.weights"]["data_offsets"]
        floats = struct.unpack_from(f"<{(end - start) // 4}f", raw, 8 + size + start)
        self.assertEqual([value for value in floats if value], run.weights)

    def test_a_plugin_may_move_but_not_be_another(self):
        for path in "here/rule.so", "there/rule.so", "there/other.so":
            self.write(path, (BUILD / "plugins/asgd.so").read_bytes())
        run = self.train(self.simulated(policy="./here/rule.so"))
        resume = ["run", "config1.yaml", "--out", run.folder, "--resume", "--set"]
        self.assertIn("`policy.plugin`", self.sspfw(*resume, "policy=./there/other.so", status=2).stderr)
        self.assertIn("resuming", self.sspfw(*resume, "policy=./there/rule.so").stderr)

    def test_a_changed_plugin_and_a_spent_budget_get_warnings(self):
        code = (BUILD / "plugins/asgd.so").read_bytes()
        self.write("rule.so", code)
        run = self.train(self.simulated(policy="./rule.so"))
        arguments = ["run", "config1.yaml", "--out", run.folder]
        self.assertIn("--resume goes on", self.sspfw(*arguments, status=2).stderr)
        self.assertNotIn("warning", self.sspfw(*arguments, "--resume").stderr)
        self.write("rule.so", code + b"rebuilt")
        messages = self.sspfw(*arguments, "--resume", "--set", "train.epochs=1").stderr
        self.assertIn("rule.so has changed since the checkpoint", messages)
        self.assertIn("is already spent", messages)

    def test_the_folders_own_config_and_data_that_has_moved(self):
        run = self.train(self.regression(linear_rows(24), policy="sync_avg", train={"epochs": 2}))
        uninterrupted = self.train(self.regression(linear_rows(24), policy="sync_avg"))
        (self.folder / "train.csv").rename(self.folder / "moved.csv")
        self.sspfw("run", run.folder / "config.yaml", "--out", run.folder, "--resume", "--set", "train.epochs=4",
                   "--set", "dataset.train=moved.csv")
        self.assertEqual(run.weights, uninterrupted.weights)

    def test_two_runs_cannot_write_to_one_folder(self):
        process, run = self.start(self.network(train={"epochs": None, **FOREVER, "delay": DELAY}))
        self.assertIn("another run is writing", self.sspfw("run", "config1.yaml", "--out", run.folder, "--resume", status=2).stderr)
        self.assertIn("--resume", self.interrupt(process, run, signal.SIGINT).stderr)

    def test_a_worker_that_holds_the_others_up_is_named(self):
        delay = {"type": "constant", "mean": TIMEOUT, "slowdown": [0, 0, 1, 0]}
        process, run = self.start(self.network(policy="sync_avg", train={"epochs": None, "steps": 4, "delay": delay}))
        self.assertIn("waiting for worker 2 ", next((line for line in process.stderr if "warning" in line), ""))
        self.interrupt(process, run, signal.SIGTERM)
