"""Which rows each worker trains on, and how often: partitions, shared budgets, and resuming with other workers."""
import itertools
import math

from harness import BUILD, Run, simulated_only
from problems import POLICIES, Training, column, merged
from roles import act, role, server

ROWS = 100
SIM = {"type": "sim", "slowdown": [1, 1.3, 2.9]}


class Counting(Training):
    def counting(self, labels=lambda row: row % 3, stratify=False, **changes):
        """Returns a config under which the saved weights are the visits to each row."""
        data = self.table("rows.csv", [[row, f"class{labels(row)}"] for row in range(ROWS)], "row,label")
        return merged({"workers": 3, "dataset": {"plugin": "csv", "train": data, "standardize": False, "stratify": stratify},
                       "model": "row_counter", "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": 1}, "executor": SIM,
                       "train": {"batch_size": 4, "epochs": 3}}, changes)


@simulated_only
class OtherWorkers(Counting):
    def resume(self, run, config, stop=0):
        environment = {"STOPPING_MODEL": str(BUILD / "tests/plugins/row_counter.so"), "STOPPING_PASS": str(stop)}
        path = self.write("config.yaml", {**config, "model": "stopping"})
        self.sspfw("run", path, "--out", run.folder, "--resume", status=143 if stop else 0, env=environment)
        return environment

    def test_every_row_is_visited_once_in_each_epoch(self):
        partitions = ["split", "random", {"type": "dirichlet", "alpha": 2}]
        histories = [[(3, 11), (5, 0)], [(3, 47), (2, 0)], [(4, 9), (7, 5), (7, 6), (2, 21), (3, 0)], [(1, 25), (30, 0)],
                     [(2, 1), (7, 9), (7, 0)]]  # the last changes its workers before any push
        for number, (partition, shuffle, history) in enumerate(itertools.product(partitions, [True, False], histories)):
            with self.subTest(partition=partition, shuffle=shuffle, history=history):
                run = Run(self.folder / f"run{number}")
                for workers, stop in history:
                    environment = self.resume(run, self.counting(workers=workers, train={"partition": partition, "shuffle": shuffle}), stop)
                self.assertEqual(run.weights, [3] * ROWS)
                replay = self.sspfw("replay", run.folder, "--out", "again", "--force", env=environment)
                self.assertIn("the weights are identical", replay.stderr)

    def test_more_epochs_after_the_change(self):
        run = Run(self.folder / "run")
        self.resume(run, self.counting(), 30)
        self.resume(run, self.counting(workers=5))
        self.resume(run, self.counting(workers=5, train={"epochs": 5}))
        self.assertEqual(run.weights, [5] * ROWS)

    def test_under_a_budget_of_steps_the_epoch_is_finished_first(self):
        run, train = Run(self.folder / "run"), {"epochs": None, "batch_size": 1, "steps": ROWS}
        self.resume(run, self.counting(workers=4, executor="sim", train=train), 40)
        self.resume(run, self.counting(workers=1, train=train))
        self.assertEqual(run.weights, [1] * ROWS)


class Partitions(Counting):
    def test_split_warns_of_a_pattern_in_the_classes_and_random_cures_it(self):
        self.assertIn("`partition: random`", self.train(self.counting()).stderr)
        for changes in {"workers": 2}, {"train": {"partition": "random"}}, {"labels": lambda row: row // 34}:
            run = self.train(self.counting(**changes))
            self.assertNotIn("different classes", run.stderr)
            self.assertEqual(run.weights, [3] * ROWS)

    def test_random_shares_depend_on_the_seed(self):
        """With one step in all, the visited rows are the share of worker 0."""
        train = {"partition": "random", "batch_size": 50, "steps": 1}
        shares = [self.train(self.counting(workers=2, seed=seed, train=train)).weights for seed in (1, 1, 2)]
        self.assertEqual([sum(share) for share in shares], [50] * 3)
        self.assertEqual(shares[0], shares[1])
        self.assertNotIn(shares[0], (shares[2], [1, 0] * 50))

    def test_early_stopping_holds_out_its_share_of_each_class(self):
        for seed in range(6):
            config = self.counting(lambda row: int(row < 10), True, seed=seed, train={"epochs": 1, "early_stopping": {"fraction": 0.2}})
            visits = self.train(config).weights
            self.assertEqual((visits[:10].count(0), visits[10:].count(0)), (2, 18))

    def test_the_weight_norm_leaves_out_padding(self):
        run = self.train(self.counting())
        self.assertClose([run.summary["weight_norm"], column(run.metrics, "weight_norm")[-1]], [math.sqrt(9 * ROWS)] * 2, 1e-8)


class SharedBudget(Training):
    def test_no_policy_shuts_a_worker_out(self):
        for policy, executor, steps in itertools.product(POLICIES.values(), ["sim", "threads"], [8, 19]):
            with self.subTest(policy=policy, executor=executor, steps=steps):
                long_pushes = {key: 10 for key in policy if key in ("local_steps", "secondary_batch")}
                run = self.train(self.regression(workers=8, policy={**policy, **long_pushes}, executor=executor,
                                                 train={"epochs": None, "steps": steps}))
                taken = [worker["steps"] for worker in run.summary["staleness"]["per_worker"]]
                self.assertEqual((sum(taken), min(taken) > 0), (steps, True))

    def test_a_larger_budget_reaches_every_worker(self):
        self.train(self.regression(workers=8, policy={"plugin": "losp", "local_steps": 10}, executor="sim",
                                   train={"epochs": None, "steps": 16}))
        self.sspfw("run", "config1.yaml", "--out", "run1", "--resume", "--set", "train.steps=40")
        self.assertEqual([worker["steps"] for worker in Run(self.folder / "run1").summary["staleness"]["per_worker"]], [5] * 8)

    def test_plugin_workers_too(self):
        run = self.train({"servers": {"model": server({"plugin": "sync_avg", "local_steps": 10})}, "executor": "sim",
                          "roles": {"learner": role(6, act("learn"))}, "train": {"steps": 18}})
        self.assertEqual([worker["steps"] for worker in run.summary["servers"]["model"]["staleness"]["per_worker"]], [3] * 6)
