"""`sspfw predict` as another program uses it: answers to rows as they come, kept columns, large models and --set."""
import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import math
import select
import socket
import struct
import subprocess

from harness import SSPFW, write_tensors
from problems import START, TIMEOUT, Training, column, linear_rows, predict

ZERO_RATE = {"plugin": "sgd", "lr": 0}


class Serving(Training):
    def table_model(self):
        """Returns the folder of a run whose weights are START."""
        return self.train(self.regression(optimizer=ZERO_RATE, workers=1)).folder

    def libsvm_model(self):
        """Returns the folder of a run that predicts 10 * x1 + 100 * x2 + 0.5."""
        write_tensors(self.folder / "start.safetensors", {"weight": ([1, 3], [0, 10, 100]), "bias": ([1], [0.5])})
        return self.train({"dataset": {"plugin": "libsvm", "train": self.write("train.svm", "0.5 1:1\n1.5 2:1\n")},
                           "model": "linear", "optimizer": ZERO_RATE, "workers": 1,
                           "train": {"steps": 1, "batch_size": 1, "init": "start.safetensors"}}).folder

    def serve(self, *arguments, stdin=subprocess.PIPE):
        server = subprocess.Popen([SSPFW, "predict", *arguments], stdin=stdin, stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE, bufsize=0)
        self.addCleanup(server.__exit__, None, None, None)
        self.addCleanup(server.kill)
        return server

    def answer(self, server):
        self.assertTrue(select.select([server.stdout], [], [], TIMEOUT)[0], "there is no answer")
        return server.stdout.readline().decode().rstrip("\n")

    def converse(self, server, *exchanges):
        """Writes each request, and requires its answers before it writes the next."""
        for request, *answers in exchanges:
            server.stdin.write(request if isinstance(request, bytes) else request.encode())
            self.assertEqual([self.answer(server) for _ in answers], answers, request)

    def finish(self, server, status=0):
        rest, messages = server.communicate(timeout=TIMEOUT)
        self.assertEqual((server.returncode, rest), (status, b""), messages)
        return messages.decode()


class Pipes(Serving):
    def test_each_row_of_a_table_is_answered_before_the_next_is_sent(self):
        server = self.serve(self.table_model(), "/dev/stdin", "--keep", "id")
        self.converse(server, ("id,c,b,a\n", "id,prediction"),
                      ("r1,1,0,0\n", "r1,1.125"),
                      ("r2,0,4,0\r\n", "r2,-0.875"),
                      ("r3,0,0,2\n\n# no row\n,,,\n", "r3,1.125"),
                      ("r4,0,0,0\nr5,2,0,0\nr6,3", "r4,0.125", "r5,2.125"),
                      (',0,0\n', "r6,3.125"),
                      ('"r\n',), ('7",0,0,0\n', '"r', '7",0.125'),
                      ("r8,x,0,0\n",))
        self.assertIn("/dev/stdin:13: column `c`: `x` is not a number", self.finish(server, status=2))

    def test_other_forms_of_a_table(self):
        folder = self.table_model()
        for exchanges in ([("2,0,5\n", "prediction", "6.125"), ("0,0,1\n", "1.125")],
                          [("\ufeffa;b;c\r\n", "prediction"), ("0;0;1,5\r\n", "1.625")],
                          [("\ufeffa\tb\tc\n".encode("utf-16-le"), "prediction"), ("0\t0\t1\n".encode("utf-16-le"), "1.125")],
                          [("\nParcels of today\na,b,c\n", "prediction"), ("0,0,1\n", "1.125")]):
            server = self.serve(folder, "/dev/stdin")
            self.converse(server, *exchanges)
            self.finish(server)

    def test_each_libsvm_row_is_answered_before_the_next_is_sent(self):
        server = self.serve(self.libsvm_model(), "/dev/stdin")
        self.converse(server, ("0\n", "prediction", "0.5"), ("1:1\n# no row\n\n", "10.5"),
                      ("1 2:2 9:1\r\n1:", "200.5"), ("3\n", "30.5"))
        self.assertEqual(self.finish(server).count("ignored 1 value"), 1)

    def test_a_socket_as_the_standard_input(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            server = self.serve(self.libsvm_model(), "/dev/stdin", stdin=theirs)
            ours.sendall(b"2:1\n")
            self.assertEqual([self.answer(server), self.answer(server)], ["prediction", "100.5"])
        self.finish(server)

    def test_a_whole_file_through_a_pipe_even_if_compressed(self):
        folder, rows = self.table_model(), linear_rows(9000, seed=2)
        text = self.table("new.csv", rows).read_bytes().rstrip()
        for compress in bytes, gzip.compress, bz2.compress, lzma.compress:
            output = self.serve(folder, "/dev/stdin").communicate(compress(text), timeout=TIMEOUT)[0]
            self.assertClose(column(csv.DictReader(io.StringIO(output.decode())), "prediction"),
                             [predict(START, row) for row in rows])


class KeptColumns(Serving):
    def kept(self, folder, path, *columns):
        flags = [word for name in columns for word in ("--keep", name)]
        return list(csv.reader(io.StringIO(self.sspfw("predict", folder, path, *flags).stdout)))

    def test_cells_come_first_and_stay_text(self):
        cells = [("007", "007"), ("1.50", "1.50"), ("", ""), ("NA", "NA"), ('say "é",\nthen', 'say "é",\nthen'),
                 ("=1+1", "'=1+1"), ("@SUM(A1)", "'@SUM(A1)"), ("-1", "-1"), ("18446744073709551616", "18446744073709551616")] * 70
        rows = [[row, 0, '"' + cell.replace('"', '""') + '"', 0] for row, (cell, _) in enumerate(cells)]
        actual = self.kept(self.table_model(), self.table("new.csv", rows, "c,b,=User ID,a"), "=user_id", "c", "1")
        self.assertEqual(actual, [["'=user_id", "c", "1", "prediction"],
                                  *([shown, str(row), str(row), str(row + 0.125)] for row, (_, shown) in enumerate(cells))])

    def test_without_a_header_the_names_are_those_of_training(self):
        self.assertEqual(self.kept(self.table_model(), self.write("new.csv", "2,0,5,9\n"), "y", "a")[1], ["9", "2", "6.125"])

    def test_what_cannot_be_kept(self):
        table, twice = self.table_model(), self.table("twice.csv", [[1, 2, 3, 4, 5]], "id,a,b,c,id")
        for folder, path, name, problem in [
                (table, "train.csv", "id", "no column `id` to keep; give one of `a`, `b`, `c`, `y`, or a position from 1 to 4"),
                (table, "train.csv", "5", "no column `5`"),
                (table, twice, "id", "has 2 columns named `id`; give --keep a position"),
                (self.libsvm_model(), "train.svm", "1", "dataset `libsvm` has no columns for --keep")]:
            result = self.sspfw("predict", folder, path, "--keep", name, status=2)
            self.assertIn(problem, result.stderr)
            self.assertEqual(result.stdout, "")


class ManyFiles(Serving):
    def test_each_file_is_matched_by_its_own_header(self):
        model = self.table_model()
        (self.folder / "logs").mkdir()
        self.table("logs/1.csv", [[row, 0, 0, row, row + 2.125] for row in range(700)], "id,a,b,c,y")
        self.write("logs/2.csv", "id,a,b,c,y\n")
        (self.folder / "logs/3.csv.gz").write_bytes(gzip.compress(b""))
        self.write("logs/4.csv", "y;c;b;a;id\n702,1250;700;0;0;700\n")
        self.write("logs/_SUCCESS", "done")
        for path in "logs", "logs/*":
            output = self.sspfw("predict", model, path, "--keep", "id").stdout
            self.assertEqual(output.split(), ["id,prediction", *(f"{row},{row + 0.125}" for row in range(701))])
        scores = json.loads(self.sspfw("eval", model, "logs").stdout)
        self.assertEqual(scores["rows"], 701)
        self.assertClose([scores["rmse"]], [2])

    def test_messages_name_the_file(self):
        model = self.table_model()
        (self.folder / "logs").mkdir()
        self.assertIn("error: logs: this folder has no files", self.sspfw("predict", model, "logs", status=2).stderr)
        (self.folder / "logs/0.gz").write_bytes(gzip.compress(b""))
        (self.folder / "logs/1.gz").write_bytes(gzip.compress(b""))
        self.assertIn("logs: every file is empty", self.sspfw("predict", model, "logs", status=2).stderr)
        self.write("logs/2.csv", "id,a,b,c\n1,1,1,1\n2,,1,1\n")
        self.write("logs/3.csv", "a,b,c\n1,,1\n")
        self.assertIn("logs: filled 2 missing cells from the training rows, the first on line 3 of logs/2.csv",
                      self.sspfw("predict", model, "logs").stderr)
        self.assertIn("logs/3.csv has no column `id`", self.sspfw("predict", model, "logs", "--keep", "id", status=2).stderr)


class LargeModels(Serving):
    FEATURES = 270001  # so that every table has more than 1 MiB, and ends within a block
    ROWS = [{0: 1, 1023: 2}, {1024: -1, 341: 1, 100000: 0.5}, {}, {FEATURES - 1: 3, 0: 1}, {200000: 1, 1: 1}, {5: 1}]

    def line(self, row):
        return "0 " + " ".join(f"{index}:{value}" for index, value in row.items()) + "\n"

    def large_model(self, model):
        """Returns the weights file of a model of three classes, and notes where its tensors start."""
        train = self.write("train.svm", "".join(str(number % 3) + self.line(row)[1:] for number, row in enumerate(self.ROWS)))
        path = self.train({"dataset": {"plugin": "libsvm", "train": train}, "model": model, "workers": 1,
                           "optimizer": {"plugin": "sgd", "lr": 0.3}, "checkpoint": {"enabled": False},
                           "train": {"epochs": 2, "batch_size": 3}}).folder / "model.safetensors"
        self.raw = path.read_bytes()
        size, = struct.unpack_from("<Q", self.raw)
        self.starts = {name: 8 + size + entry["data_offsets"][0]
                       for name, entry in json.loads(self.raw[8:8 + size]).items() if name != "__metadata__"}
        return path

    def stored(self, name, element):
        return struct.unpack_from("<f", self.raw, self.starts[name] + 4 * element)[0]

    def linear(self, row, output):
        return self.stored("bias", output) + sum(value * self.stored("weight", output * self.FEATURES + index)
                                                 for index, value in row.items())

    def fm(self, row, output):
        terms = [value * self.stored("factors", 3 * index + output) for index, value in row.items()]
        return self.linear(row, output) + sum(a * b for a, b in itertools.combinations(terms, 2))

    def bag(self, row, output):
        return sum(value * self.stored("bag.weight", 3 * index + output) for index, value in row.items())

    def test_only_the_rows_in_use_are_read(self):
        """A NaN in the row of feature 200,000 goes unnoticed until a row has that feature."""
        for model, logit, table, element in [("linear", self.linear, "weight", self.FEATURES + 200000),
                                             ({"plugin": "fm", "factors": 1, "init_std": 0.5}, self.fm, "factors", 600000),
                                             ("embedding_bag", self.bag, "bag.weight", 600001)]:
            path, rows = self.large_model(model), self.ROWS[:4]
            with open(path, "r+b") as file:
                file.seek(self.starts[table] + 4 * element)
                file.write(struct.pack("<f", math.nan))
            output = self.sspfw("predict", path, self.write("new.svm", "".join(map(self.line, rows))), "--probabilities")
            self.assertClose(column(csv.DictReader(io.StringIO(output.stdout)), "probability_1"),
                             [math.exp(logit(row, 1)) / sum(math.exp(logit(row, each)) for each in range(3)) for row in rows])
            self.assertIn(f"`{table}` holds a NaN", self.sspfw("predict", path, "train.svm", status=2).stderr)

    def test_a_file_that_is_replaced_or_written_over_while_in_use(self):
        path = self.large_model("linear")
        header, *answers = self.sspfw("predict", path, "train.svm", "--probabilities").stdout.splitlines()
        for by_rename in True, False:
            path.write_bytes(self.raw)
            server = self.serve(path, "/dev/stdin", "--probabilities")
            self.converse(server, (self.line(self.ROWS[0]), header, answers[0]))
            if by_rename:
                self.write("other", "nothing").rename(path)
                self.converse(server, (self.line(self.ROWS[4]), answers[4]))
                self.finish(server)
            else:
                path.write_bytes(b"")
                self.converse(server, (self.line(self.ROWS[4]),))
                self.assertIn("was changed while it was in use", self.finish(server, status=1))


class ChangedOptions(Serving):
    def test_a_path_or_a_device_may_change_and_nothing_else(self):
        script, train = self.write("first/net.py", ""), self.write("train.svm", "0.5 1:1\n1.5 2:1\n")
        folder = self.train({"dataset": {"plugin": "libsvm", "train": train}, "workers": 1, "train": {"batch_size": 1, "steps": 2},
                             "model": {"plugin": "embedding_bag", "script": script}}).folder
        expected = {command: self.sspfw(command, folder, train).stdout for command in ("predict", "eval")}
        script.parent.rename(self.folder / "second")
        moved = "--set", "model.script=second/net.py"
        for command, output in expected.items():
            self.assertIn(f"there is no script {script}\nFor a trained model, `--set KEY=VALUE` changes `model.script`, "
                          "`model.device`", self.sspfw(command, folder, train, status=2).stderr)
            self.assertEqual(self.sspfw(command, folder, train, *moved, "--set", "model.device=other").stdout, output)
        self.assertIn("no such device", self.sspfw("generate", folder, *moved, "--set", "model.device=absent", status=2).stderr)
        for key in "model.count", "model.plugin", "model", "dataset.dense", "device":
            self.assertIn(f"cannot change `{key}` once a model is trained; for model `embedding_bag` it can change `model.script`",
                          self.sspfw("predict", folder, train, *moved, "--set", f"{key}=1", status=2).stderr)
