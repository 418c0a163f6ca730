"""Partitions by class and from a file."""
import math
from collections import Counter

from harness import Run, read_csv, simulated_only, write_tensors
from problems import Training, merged


class Shares(Training):
    def config(self, partition, labels=lambda row: row % 4, rows=40, **changes):
        """Returns a config with four classes and fixed weights, under which each row has a loss of its own."""
        self.labels = [labels(row) for row in range(rows)]
        data = self.table("rows.csv", [[row, "pqrs"[label]] for row, label in enumerate(self.labels)], "row,label")
        write_tensors(self.folder / "start.safetensors", {"weight": ([4, 1], [0.02, 0, 0, 0]), "bias": ([4], [0, -4, -8, -12])})
        return merged({"workers": 3, "dataset": {"plugin": "csv", "train": data, "standardize": False}, "model": "linear",
                       "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": 0}, "executor": "sim",
                       "train": {"batch_size": 1, "epochs": 1, "shuffle": False, "init": "start.safetensors",
                                 "partition": partition}}, changes)

    def shares_of(self, run):
        """Returns each worker's rows, told by their losses."""
        def loss(row):
            logits = [0.02 * row, -4, -8, -12]
            return math.log(sum(map(math.exp, logits))) - logits[self.labels[row]]
        losses = [loss(row) for row in range(len(self.labels))]
        shares = [[] for _ in range(run.summary["workers"])]
        for push in run.trace:
            shares[int(push["worker"])].append(min(range(len(losses)), key=lambda row: abs(losses[row] - float(push["loss"]))))
        return shares

    def shares(self, *arguments, **changes):
        return self.shares_of(self.train(self.config(*arguments, **changes)))


@simulated_only
class Released(Shares):
    def test_dirichlet_keeps_the_rows_that_stored_runs_were_trained_on(self):
        held = {"early_stopping": {"fraction": 0.25}}
        self.assertEqual(self.shares({"type": "dirichlet", "alpha": 1}, rows=16, train=held), [[2, 5, 6, 9, 12, 13], [3, 8, 14], [0, 4, 10]])
        self.assertEqual(self.shares({"type": "dirichlet", "alpha": 0.01}, rows=16, workers=6),
                         [[6, 10, 14], [0], [1], [3, 7, 11, 15], [4, 5, 8, 9, 12, 13], [2]])


@simulated_only
class FewClasses(Shares):
    def test_each_worker_has_that_many_classes_and_equal_parts_of_them(self):
        for workers, each in (4, 1), (2, 2), (7, 2), (9, 3), (3, 4), (40, 1):
            with self.subTest(workers=workers, each=each):
                shares = self.shares({"type": "classes", "each": each}, workers=workers)
                self.assertEqual(sorted(sum(shares, [])), list(range(40)))
                counts = [Counter(row % 4 for row in share) for share in shares]
                self.assertEqual([len(count) for count in counts], [each] * workers)
                parts = [[count[label] for count in counts if label in count] for label in range(4)]
                for sizes in *parts, list(map(len, parts)):
                    self.assertLessEqual(max(sizes) - min(sizes), 1)

    def test_the_seed_draws_the_classes(self):
        shares = [self.shares({"type": "classes", "each": 2}, workers=8, seed=seed) for seed in (1, 1, 2)]
        pairs = [[frozenset(row % 4 for row in share) for share in one] for one in shares]
        self.assertEqual(shares[0], shares[1])
        self.assertNotEqual(pairs[0], pairs[2])
        self.assertGreater(len(set(pairs[0] + pairs[2])), 2)

    def test_a_rare_class_has_fewer_workers(self):
        shares = self.shares({"type": "classes", "each": 2}, lambda row: row % 3 if row < 39 else 3, workers=10)
        self.assertEqual(sorted(sum(shares, [])), list(range(40)))
        self.assertEqual([len({self.labels[row] for row in share}) for share in shares], [2] * 10)

    def test_what_cannot_be_dealt_is_refused(self):
        self.refused(self.config({"type": "classes", "each": 5}), "only 4 classes")
        self.refused(self.config({"type": "classes", "each": 1}), "some of the 4 classes would go to no worker")
        self.refused(self.config({"type": "classes", "each": 2}, workers=21), "rows for only 20 workers")
        self.refused(self.regression(train={"partition": {"type": "classes", "each": 1}}), "`classes` partition needs classes")


@simulated_only
class FromFile(Shares):
    OWNERS = [2, 0, 0, 1, 2, 2, 0, 2]
    SHARES = [[1, 2, 6], [3], [0, 4, 5, 7]]

    def with_file(self, content, name="owners.txt", **changes):
        self.write(name, content if isinstance(content, (str, bytes)) else "".join(f"{owner}\n" for owner in content))
        return self.config({"type": "file", "path": name}, rows=8, **changes)

    def test_files_as_people_save_them(self):
        text = "".join(f"{owner}\n" for owner in self.OWNERS)
        for content in (text, text.strip(), text.replace("\n", "\r"), "\ufeff" + text.replace("\n", " \r\n\r\n"),
                        text.encode("utf-16"), "Gerät\n".encode("cp1252") + text.encode(), text.replace("\n", ";;\n") + ";;\n",
                        "# 3 clients\n" + "".join(f"{owner:.18e}\n" for owner in self.OWNERS),
                        '"client"\n' + "".join(f'"{owner}"\n' for owner in self.OWNERS)):
            with self.subTest(content=content):
                self.assertEqual(self.shares_of(self.train(self.with_file(content))), self.SHARES)

    def test_errors_name_their_line(self):
        for line, message in [("3", "there is no worker 3"), ("-1", "there is no worker -1"), ("1e999", "there is no worker"),
                              *((bad, f"`{bad}` is not a worker's number") for bad in ("1.5", "two", "nan", "0x1", "1,2", "1 2"))]:
            self.refused(self.with_file(f"client\r\n0\r\n\r\n{line}\r\n"), f"owners.txt:4: {message}")
        self.refused(self.with_file(self.OWNERS[:5]), "owners.txt:6: the file has 5 numbers, and there are 8 training rows")
        self.refused(self.with_file(self.OWNERS * 2), "owners.txt:9: the file has 16 numbers")
        self.refused(self.with_file(["client", "NaN", *self.OWNERS[1:]]), "Line 2, `NaN`, was taken for a heading")
        self.refused(self.with_file(""), "owners.txt:1: the file has 0 numbers")
        self.refused(self.with_file(b"\x93NUMPY\x01\x00v\x00"), "owners.txt:1:", "not a text file")
        self.refused(self.with_file(self.OWNERS, workers=4), "worker 3 gets no rows: the file must have every number")
        self.refused(self.config({"type": "file", "path": "absent.txt"}), ".yaml:", "absent.txt")

    def test_held_out_rows_leave_their_workers(self):
        config = self.with_file([0, 0, 0, 0, 1, 1, 1, 1], workers=2, train={"early_stopping": {"fraction": 0.25}})
        shares = self.shares_of(self.train(config))
        self.assertEqual((len(set(sum(shares, []))), max(shares[0]) < 4, min(shares[1]) >= 4), (6, True, True))

    def test_a_resume_and_a_replay_notice_other_numbers_but_not_another_spelling_or_place(self):
        run = self.train(self.with_file(self.OWNERS))
        more = self.write("more.yaml", self.with_file(self.OWNERS[::-1], train={"epochs": 2}))
        for command in ("run", more, "--out", run.folder, "--resume"), ("replay", run.folder, "--out", "again"):
            self.assertIn("the file of `train.partition`", self.sspfw(*command, status=2).stderr)
        self.write("more.yaml", self.with_file("".join(f"{owner}.0\r\n" for owner in self.OWNERS), "moved.txt", train={"epochs": 2}))
        self.sspfw("run", more, "--out", run.folder, "--resume")
        self.assertEqual(self.shares_of(Run(run.folder)), [share * 2 for share in self.SHARES])
        self.assertIn("the weights are identical", self.sspfw("replay", run.folder, "--out", "again").stderr)


@simulated_only
class Recorded(Shares):
    def test_the_run_folder_has_the_rows_that_each_worker_trained_on(self):
        for partition in "split", "random", {"type": "dirichlet", "alpha": 0.3}, {"type": "classes", "each": 2}:
            run = self.train(self.config(partition, train={"early_stopping": {}}))
            recorded = {(int(row["worker"]), run.summary["classes"][int(row["class"])]): int(row["rows"])
                        for row in read_csv(run.folder / "worker_rows.csv")}
            self.assertEqual(recorded, Counter((worker, "pqrs"[row % 4]) for worker, share in enumerate(self.shares_of(run))
                                               for row in share))

    def test_a_regression_has_only_totals_and_undivided_rows_have_no_file(self):
        run = self.train(self.regression(executor="sim"))
        self.assertEqual((run.folder / "worker_rows.csv").read_text(), "worker,class,rows\n0,,9\n1,,8\n2,,8\n")
        self.sspfw("run", "config1.yaml", "--out", run.folder, "--resume", "--set", "workers=1", "--set", "train.epochs=5")
        self.assertFalse((run.folder / "worker_rows.csv").exists())
