"""A sparse model that stays on its shards gives what one server gives."""
import random
import signal

from cluster import Cluster, on_shards, signal_rank, slow
from problems import merged

FEATURES = 3001  # so that neither a table nor the last stripe ends on a block


@slow
class Spread(Cluster):
    def setUp(self):
        super().setUp()
        rng = random.Random(5)
        for name, rows in ("train", 240), ("test", 700):
            lines = []
            for _ in range(rows):
                columns = sorted({min(FEATURES, int(rng.paretovariate(0.3))) for _ in range(12)})
                lines.append(" ".join([str(sum(columns) % 3), *(f"{column}:1" for column in columns)]))
            self.write(f"{name}.svm", "\n".join(lines) + "\n")
        self.config = {"workers": 2, "dataset": {"plugin": "libsvm", "train": "train.svm", "test": "test.svm"},
                       "model": {"plugin": "linear"}, "policy": "sync_avg", "optimizer": {"plugin": "adagrad", "lr": 0.1},
                       "train": {"batch_size": 8, "epochs": 2}, "eval": {"every": 20}}

    def with_two_classes(self, **changes):
        for name in "train.svm", "test.svm":
            lines = (self.folder / name).read_text().splitlines()
            self.write(name, "".join(f"{int(line[0]) % 2}{line[1:]}\n" for line in lines))
        return merged(self.config, changes)

    def assertAsOnOneServer(self, config, shards, status=0):
        spread = self.on_ranks(shards + 1, {**config, "executor": on_shards(shards)}, status)
        whole = self.train({**config, "executor": "sim"}, status=status)
        self.assertSameFile(spread, whole)
        for key in "test", "version", "early_stopping":
            self.assertEqual(spread.summary[key], whole.summary[key])
        for column in "test_loss", "weight_norm":
            # The order to stop early takes time to reach the workers, so the cluster may have one more row.
            self.assertEqual([row[column] for row in spread.metrics][:len(whole.metrics)],
                             [row[column] for row in whole.metrics])
        return spread

    def test_a_table_that_is_not_in_the_order_of_its_file(self):
        first = self.assertAsOnOneServer(self.config, 3)
        self.assertReplays(first)
        self.assertAsOnOneServer(merged(self.config, {"train": {"init": first.folder / "model.safetensors"}}), 2)

    def test_rows_that_lie_across_blocks_and_frozen_tensors(self):
        config = self.with_two_classes(model={"plugin": "fm", "factors": 5})
        first = self.assertAsOnOneServer(config, 4)
        frozen = max(first.tensors, key=lambda name: len(first.tensors[name][1]))
        tuned = self.assertAsOnOneServer(
            merged(config, {"train": {"init": first.folder / "checkpoint.safetensors", "freeze": [frozen]}}), 3)
        self.assertEqual(tuned.tensors[frozen], first.tensors[frozen])
        self.assertNotEqual(tuned.weights, first.weights)

    def test_early_stopping_keeps_the_best_of_every_shard(self):
        config = self.with_two_classes(model={"plugin": "fm", "factors": 3},
                                       train={"epochs": 30, "early_stopping": {"patience": 2}})
        run = self.assertAsOnOneServer(config, 3)
        self.assertLess(run.summary["version"], int(run.metrics[-1]["version"]))

    def test_a_graph_with_dense_layers(self):
        rng = random.Random(6)
        rows = [(rng.randrange(300), rng.randrange(40)) for _ in range(900)]
        self.write("clicks.csv", "user,item,click\n" + "".join(f"u{a},i{b},{int(a % 5 > b % 5)}\n" for a, b in rows))
        dataset = {"plugin": "csv", "train": "clicks.csv", "encode": "sparse", "test_fraction": 0.7}
        self.assertAsOnOneServer(
            merged(self.config, {"dataset": dataset, "model": {"plugin": "deepfm", "factors": 3, "hidden": [8]}}), 3)

    def test_a_model_that_says_which_rows_it_touches(self):
        rng = random.Random(7)
        self.write("ratings.csv", "user,item,y\n" + "".join(
            f"{rng.randrange(50)},{rng.randrange(50)},{rng.random()}\n" for _ in range(900)))
        dataset = {"plugin": "csv", "train": "ratings.csv", "standardize": False, "test_fraction": 0.7}
        self.assertAsOnOneServer({**self.config, "dataset": dataset, "model": "ratings"}, 3)

    def test_a_run_that_diverges_saves_the_last_finite_weights(self):
        config = self.with_two_classes(model={"plugin": "fm"}, optimizer={"plugin": "sgd", "lr": 1e25})
        run = self.assertAsOnOneServer(config, 2, status=1)
        self.assertEqual(run.summary["status"], "diverged")

    def test_a_checkpoint_moves_between_any_numbers_of_shards(self):
        config = self.with_two_classes(model={"plugin": "fm", "factors": 5}, checkpoint={"every_seconds": 0.05},
                                       train={"epochs": 20, "delay": {"type": "constant", "mean": 0.005}})
        run = None
        for shards in 3, 2:
            steps = run.summary["steps"] if run else 0
            job = self.start_ranks(shards + 2, {**config, "executor": on_shards(shards)}, run)
            self.until(job, lambda: (job.run.folder / "metrics.csv").exists() and job.run.metrics and
                       int(job.run.metrics[-1]["steps"] or 0) > steps + 40)
            signal_rank(job, 0, signal.SIGTERM)
            run = self.finish(job, 128 + signal.SIGTERM)
        self.sspfw("run", self.write("rest.yaml", {**config, "executor": "sim"}), "--out", run.folder, "--resume")
        self.assertSameFile(run, self.undisturbed(config))


class Dense(Cluster):
    @slow
    def test_a_resume_that_makes_no_version_keeps_the_weights_of_all_shards(self):
        config = self.network(policy="sync_avg")
        calm, run = self.train(config), self.train(config)
        self.assertSameFile(self.on_ranks(3, {**config, "executor": on_shards(2)}, resume=run), calm)

    @slow
    def test_the_last_finite_weights_of_a_large_model_come_back_from_the_disk(self):
        config = {"workers": 1, "dataset": {"plugin": "synthetic", "features": 5800, "rows": 8, "test_fraction": 0},
                  "model": {"plugin": "mlp", "hidden": [5800]}, "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": 0},
                  "train": {"batch_size": 2, "steps": 1}, "checkpoint": {"enabled": False}}
        first = self.train(config, env={"TMPDIR": str(self.folder)})
        diverged = self.train(merged(config, {"optimizer": {"lr": 1e300}}), env={"TMPDIR": str(self.folder)}, status=1)
        self.assertEqual(diverged.summary["version"], 0)
        sizes = [run.summary["weight_norm"] for run in (first, diverged)]
        tails = [(run.folder / "model.safetensors").read_bytes()[-130_000_000:] for run in (first, diverged)]
        self.assertTrue(sizes[0] == sizes[1] and tails[0] == tails[1])
