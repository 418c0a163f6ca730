"""What a run records for its plots and for sweeps: step 0, the bytes sent, and the shape of its weights."""
import statistics

from cluster import Cluster, on_shards
from harness import Run, read_csv, simulated_only
from problems import START, Training, column, linear_rows, mean_squared_error

TEST = linear_rows(10, seed=1)


def initial(run):
    (row,) = read_csv(run.folder / "metrics.initial.csv")
    return row


class Records(Training):
    def config(self, **changes):
        return self.regression(test=TEST, **{"executor": "sim", "eval": {"every": 4}, **changes})

    def assertRecorded(self, run):
        row = initial(run)
        self.assertEqual(list(row), list(run.metrics[0]))
        self.assertEqual([float(row[name]) for name in ("time", "steps", "version", "bytes_sent")], [0] * 4)
        error = mean_squared_error(START, TEST)
        self.assertClose([float(row["test_loss"]), float(row["test_rmse"]) ** 2], [error, error])
        self.assertEqual(row["train_loss"], "")
        self.assertGreater(int(run.metrics[0]["steps"]), 0)
        sent = column(run.metrics, "bytes_sent")
        self.assertEqual(sent, sorted(set(sent)))
        self.assertEqual(sent[-1], sum(run.summary["bytes"].values()))


class OneProcess(Records):
    def test_step_0_and_the_bytes_on_each_executor_and_in_a_replay(self):
        for executor in "sim", "threads":
            run = self.train(self.config(executor=executor))
            self.assertRecorded(run)
        self.sspfw("replay", run.folder, "--out", "again")
        self.assertRecorded(Run(self.folder / "again"))

    @simulated_only
    def test_a_resume_keeps_step_0_and_counts_the_bytes_on(self):
        run = self.train(self.config())
        self.sspfw("run", "config1.yaml", "--out", run.folder, "--resume", "--set", "train.epochs=8", "--set", "workers=2")
        self.assertRecorded(Run(run.folder))

    @simulated_only
    def test_step_0_counts_for_no_target_and_no_early_stop(self):
        self.assertEqual(self.train(self.config(eval={"every": 4, "target": {"loss": 1e9}})).metrics[0]["steps"], "4")
        run = self.train(self.config(optimizer={"plugin": "sgd", "lr": 0}, train={"early_stopping": {"patience": 2}}))
        self.assertEqual(run.summary["early_stopping"]["steps"], 4)
        self.assertEqual(initial(run)["validation_loss"], run.metrics[0]["validation_loss"])

    @simulated_only
    def test_a_run_with_one_evaluation_gets_no_second(self):
        run = self.train(self.config())
        self.sspfw("run", "config1.yaml", "--out", run.folder, "--force", "--set", "eval.every=end")
        self.assertFalse((run.folder / "metrics.initial.csv").exists())

    @simulated_only
    def test_sparsity_and_kurtosis_are_those_of_the_saved_weights_without_buffers(self):
        run = self.train({**self.network(executor="sim"), "optimizer": {"plugin": "ftrl", "lr": 0.1, "l1": 1}})
        weights = [value for name, (_, values) in run.tensors.items() if "running" not in name and "tracked" not in name
                   for value in values]
        mean = statistics.fmean(weights)
        kurtosis = statistics.fmean((value - mean) ** 4 for value in weights) / statistics.pvariance(weights) ** 2 - 3
        sparsity = statistics.fmean(abs(value) < 1e-3 for value in weights)
        self.assertTrue(0 < sparsity < 1, sparsity)
        self.assertClose([run.summary["weight_sparsity"], run.summary["weight_kurtosis"]], [sparsity, kurtosis], 1e-8)
        equal = self.train(self.config(start=[0.1] * 4, optimizer={"plugin": "sgd", "lr": 0})).summary
        self.assertEqual((equal["weight_sparsity"], equal["weight_kurtosis"]), (0, None))


class Shards(Records, Cluster):
    def test_step_0_and_the_bytes_with_two_shards(self):
        self.assertRecorded(self.on_ranks(4, self.config(executor=on_shards(2))))
