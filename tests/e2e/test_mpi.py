"""The mpi executor under mpirun. A replay uses one unsharded server, so it also checks the result of the shards."""
import shutil
import signal

from cluster import MPIRUN, Cluster, on_shards, signal_rank, slow
from harness import BUILD, SSPFW, Run
from problems import FOREVER, POLICIES, TRIGGER, column, linear_rows, merged

ENDLESS = {"epochs": None, **FOREVER}
OFTEN = {"every_seconds": 0.02}
JITTER = {"delay": {"type": "exponential", "mean": 1e-3}}

# Even a third of this model's weights is too large to travel in one message with its header.
WIDE = {"plugin": "net", "layers": [{"type": "linear", "out": 1500}, "batch_norm", "relu", "linear"]}
SMALL_STEPS = {"plugin": "adam", "lr": 1e-4}


class Results(Cluster):
    def test_a_config_runs_unchanged(self):
        config = self.network(policy="sync_avg")
        del config["workers"]
        run = self.on_ranks(5, config)
        self.assertEqual([run.summary[key] for key in ("executor", "workers", "status")], ["mpi", 4, "completed"])
        self.assertEqual(run.stderr.count("4 workers and 1 server on 5 ranks"), 1)
        self.assertEqual(run.stderr.count("results "), 1)
        self.assertSameFile(run, self.train({**config, "workers": 4}))
        for row in run.trace:
            self.assertTrue(0 <= float(row["started"]) <= float(row["finished"]) <= float(row["time"]), row)

    def test_any_number_of_workers_on_a_rank(self):
        for ranks, workers in (3, 7), (5, 2):
            config = self.network(policy="sync_avg", workers=workers)
            self.assertSameFile(self.on_ranks(ranks, config), self.train(config))

    @slow
    def test_every_policy_replays_through_checkpoints(self):
        for index, policy in enumerate(POLICIES.values()):
            shards = 1 + (index + 1) % 3
            with self.subTest(policy=policy, shards=shards):
                self.assertReplays(self.on_ranks(shards + 2, self.network(
                    policy=policy, executor=on_shards(shards), train=JITTER, checkpoint=OFTEN, schedule="cosine")))

    def test_large_and_compressed_pushes(self):
        for shards, policy, compression in (3, "losp", "none"), (2, "asgd", "bf16"), (2, "asgd", {"type": "topk", "fraction": 0.4}):
            with self.subTest(policy=policy, compression=compression):
                self.assertReplays(self.on_ranks(shards + 2, self.network(
                    model=WIDE, optimizer=SMALL_STEPS, policy=POLICIES[policy], compression=compression, checkpoint=OFTEN,
                    executor=on_shards(shards))))

    @slow
    def test_sparse_rows(self):
        self.write("rows.svm", "".join(f"{i % 2} " + " ".join(f"{40 * j + i * j % 37 + 1}:0.1" for j in range(1 + i % 60)) + "\n"
                                       for i in range(240)))
        for shards, policy, compression in (1, "asgd", "none"), (3, "grad_server", "none"), (2, "ssp", "bf16"):
            with self.subTest(policy=policy):
                self.assertReplays(self.on_ranks(shards + 2, self.network(
                    dataset={"plugin": "libsvm", "train": "rows.svm"}, model="fm", policy=POLICIES[policy], train=JITTER,
                    optimizer="adagrad", compression=compression, executor=on_shards(shards), checkpoint=OFTEN)))


class Endings(Cluster):
    @slow
    def test_budgets_and_early_stopping(self):
        for train, status in (({"epochs": None, "steps": 101}, "completed"), ({**ENDLESS, "seconds": 0.05}, "completed"),
                              ({"epochs": 900, "early_stopping": {"patience": 2}}, "converged")):
            with self.subTest(train=train):
                run = self.on_ranks(4, self.regression(policy="ssp", executor=on_shards(2), train=train))
                self.assertEqual(run.summary["status"], status)
                self.assertReplays(run)
                if train.get("steps") == 101:
                    self.assertEqual(run.summary["steps"], 101)

    def assertFails(self, config, status, *fragments):
        run = self.on_ranks(5, {"executor": on_shards(2), **config}, status=1)
        self.assertEqual((run.summary["status"], run.stderr.count("error: ")), (status, 1), run.stderr)
        for fragment in fragments:
            self.assertIn(fragment, run.stderr)
        return run

    @slow
    def test_divergence(self):
        self.assertReplays(self.assertFails(self.regression(train=ENDLESS, optimizer={"plugin": "sgd", "lr": 50}),
                                            "diverged", "optimizer.lr = 50"), status=1)

    @slow
    def test_a_deadlock(self):
        self.assertFails(self.regression(workers=6, policy={"plugin": "faulty_policy", "act": "hold", "from": 0}),
                         "failed", "deadlock", "workers 1, 3 and 5 waiting")

    def test_a_plugin_that_fails_on_one_rank(self):
        rows = linear_rows(100)
        rows[70][0] = TRIGGER
        self.assertFails(self.regression(rows, model={"plugin": "faulty_model", "fault": "fail"}, policy="sync_avg"),
                         "failed", "rank 3: ", "this batch has the trigger")


@slow
class Refusals(Cluster):
    def assertRefused(self, job, fragment):
        run = self.finish(job, 2)
        self.assertIn(fragment, run.stderr)
        self.assertEqual(run.stderr.count("error: "), 1, run.stderr)
        self.assertFalse(run.folder.exists())

    def test_jobs_that_cannot_run_on_these_ranks(self):
        for ranks, changes, fragment in ((2, {"executor": on_shards(2)}, "at least 3 ranks"),
                                         (2, {"executor": "threads"}, "must be `mpi` or `auto`"),
                                         (3, {"executor": on_shards(2), "policy": "unit_steps"}, "one shard only")):
            self.assertRefused(self.start_ranks(ranks, self.regression(**changes)), fragment)

    def test_no_launcher_or_the_wrong_one(self):
        self.refused(self.regression(executor="mpi"), "`sspfw launch` or `mpirun`")
        operands, run = self.operands(self.regression())
        self.assertRefused(self.spawn([SSPFW, "run", *operands], run, PMI_SIZE="3", OMPI_MCA_btl="self", OMPI_MCA_pml="ob1",
                                      OMPI_MCA_ess_singleton_isolated="1", OMPI_MCA_oob_tcp_if_include="lo"),
                           "started 3 ranks, and MPI sees 1")

    def start_with_odd_rank(self, config, before=(), after=()):
        """Starts three ranks, the last with `before` and `after` around its command line."""
        operands, run = self.operands(config)
        command = [SSPFW, "run", *operands]
        return self.spawn([*MPIRUN, "-n", 2, *command, ":", "-n", 1, *before, *command, *after], run)

    def test_a_rank_with_another_config(self):
        self.assertRefused(self.start_with_odd_rank(self.regression(), after=["--set", "seed=9"]), "has another config")
        self.assertRefused(self.start_with_odd_rank(self.regression(), after=["--set", "sead=9"]), "rank 2: ")

    def test_a_rank_with_another_plugin(self):
        self.write("other/asgd.so", (BUILD / "plugins/asgd.so").read_bytes() + b"\0")
        self.assertRefused(self.start_with_odd_rank(self.regression(), ["env", f"SSPFW_PLUGIN_PATH={self.folder}/other"]),
                           "another build of the plugin `asgd`")

    def test_a_rank_with_other_data(self):
        config = self.regression()
        config["dataset"]["train"] = "/proc/self/cwd/train.csv"  # one path, and for each rank its own file
        self.table("other/train.csv", linear_rows(25, seed=1))
        self.assertRefused(self.start_with_odd_rank(config, ["env", "-C", "other"]), "has other data")


class Interruptions(Cluster):
    def stopped(self, ranks, config, rank=0, signum=signal.SIGTERM):
        job = self.until_checkpoint(self.start_ranks(ranks, config))
        signal_rank(job, rank, signum)
        run = self.finish(job, 128 + signum)
        self.assertEqual(run.summary["status"], "interrupted")
        return run

    @slow
    def test_sync_avg_resumes_to_the_same_bytes_anywhere(self):
        config = self.delayed(workers=3, model=WIDE, optimizer=SMALL_STEPS, executor=on_shards(2))
        uninterrupted, stopped = self.undisturbed(config), self.stopped(4, config, rank=3, signum=signal.SIGUSR1)
        self.assertLess(stopped.summary["steps"], 900)
        del config["train"]["delay"]
        for ranks, executor in (4, on_shards(2)), (2, "mpi"), (6, on_shards(3)), (0, "threads"):
            with self.subTest(ranks=ranks):
                run = Run(shutil.copytree(stopped.folder, self.folder / f"copy{ranks}"))
                if ranks:
                    self.on_ranks(ranks, {**config, "executor": executor}, resume=run)
                else:
                    self.sspfw("run", *self.operands({**config, "executor": executor}, run)[0], "--resume")
                self.assertSameFile(run, uninterrupted)
                self.assertEqual(column(run.trace, "version"), column(uninterrupted.trace, "version"))

    @slow
    def test_ranks_that_cannot_see_the_checkpoint_read_the_data_as_it_says(self):
        first = self.train({"dataset": {"plugin": "csv", "train": self.table("old.csv", linear_rows(20))}, "model": "linear",
                            "workers": 1, "train": {"epochs": 1}})
        config = {"dataset": {"plugin": "csv", "train": self.table("new.csv", linear_rows(24, 1))}, "model": "linear",
                  "workers": 2, "train": {"epochs": 1, "init": str(first.folder / "model.safetensors")}}
        run, whole = self.train(config), self.train(merged(config, {"train": {"epochs": 3}}))
        command = [SSPFW, "run", self.write("longer.yaml", {**config, "train": {"epochs": 3}}), "--resume", "--out"]
        self.finish(self.spawn([*MPIRUN, "-n", 1, *command, run.folder, ":", "-n", 2, *command, "unseen"], run))
        self.assertSameFile(run, whole)

    @slow
    def test_resumed_asynchronous_runs_replay(self):
        for shards, name, workers in (1, "asgd", 3), (2, "losp", 3), (2, "grad_server", 3), (2, "easgd", 2):
            with self.subTest(policy=name):
                config = self.delayed(workers=3, policy=POLICIES[name], executor=on_shards(shards))
                run = self.stopped(shards + 2, config)
                del config["train"]["delay"]
                self.on_ranks(5, {**config, "workers": workers, "executor": on_shards(3 - shards)}, resume=run)
                self.assertEqual(run.summary["steps"], 900)
                self.assertReplays(run)

    @slow
    def test_a_long_step_is_not_silence(self):
        config = self.network(workers=1, model={"plugin": "idle_model", "seconds": 2}, executor=on_shards(1, timeout=1),
                              train={"epochs": None, "steps": 1})
        self.assertEqual(self.on_ranks(2, config).summary["steps"], 1)

    @slow
    def test_a_rank_that_is_slow_to_start_is_not_silent(self):
        operands, run = self.operands(self.network(executor=on_shards(1, timeout=0.7)))
        late = 'mkdir late; mkfifo "late/$0"; (sleep 2.5; cat "$0" >"late/$0") & exec "$1" run "late/$0"'
        job = self.spawn([*MPIRUN, "-n", 1, SSPFW, "run", *operands, ":", "-n", 1, "sh", "-c", late, operands[0].name, SSPFW], run)
        self.assertEqual(self.finish(job).summary["status"], "completed")

    def test_a_stopped_worker_is_named_and_the_run_is_saved(self):
        config = self.delayed(policy="ssp", executor=on_shards(1, timeout=1), checkpoint={"every_seconds": 1e6}, eval={"every": 10})
        job = self.start_ranks(3, config)
        self.until(job, lambda: (job.run.folder / "metrics.csv").exists() and len(job.run.metrics) > 1)
        signal_rank(job, 2, signal.SIGSTOP)
        run = self.finish(job, 1)
        self.assertRegex(run.stderr, r"rank 2 \(worker 1, on \S+\) has been silent")
        version = run.summary["version"]
        del config["train"]["delay"]
        self.assertIn(f"resuming at version {version},", self.on_ranks(3, {**config, "executor": "mpi"}, resume=run).stderr)
        self.assertEqual(run.summary["steps"], 600)
        self.assertReplays(run)

    def test_a_stopped_leader_is_named(self):
        job = self.until_checkpoint(self.start_ranks(2, self.delayed(executor=on_shards(1, timeout=1))))
        signal_rank(job, 0, signal.SIGSTOP)
        self.assertIn("rank 0, the leading server, has been silent", self.finish(job, 1).stderr)
