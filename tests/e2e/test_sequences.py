"""Sequences: the host's losses and scores over positions, the datasets `text` and `tokens`, and `generate`."""
import csv
import gzip
import io
import json
import math
import os
import pty
import random
import struct
import subprocess

from cluster import Cluster, on_shards, slow
from harness import SOURCE, SSPFW, TEST_PLUGINS, Case, read_tensors, write_tensors
from roles import act, role

IGNORE = -1
VERSE = "the cat sat on the mat,\nthe rat — é — ate the hat.\n" * 3


def windows(tokens, context, stride):
    return [(tokens[start:start + context], tokens[start + 1:start + context + 1])
            for start in range(0, len(tokens) - context, stride)]


def numbered(text, letters):
    return [letters.index(letter) for letter in text]


def position_loss(logits, target, loss):
    """Returns the loss of one position, and its gradient."""
    if loss == "logistic":
        chance = 1 / (1 + math.exp(-logits[0]))
        return -math.log(chance if target else 1 - chance), [chance - target]
    if loss == "mse":
        misses = [logit - (index == target) for index, logit in enumerate(logits)]
        return sum(miss * miss for miss in misses) / len(logits), [2 * miss / len(logits) for miss in misses]
    highest = max(logits)
    log_sum = highest + math.log(sum(math.exp(logit - highest) for logit in logits))
    return log_sum - logits[target], [math.exp(logit - log_sum) - (index == target) for index, logit in enumerate(logits)]


class TwoTokens:
    """The test plugin `two_tokens`, in double precision."""

    def __init__(self, tensors, loss="cross_entropy"):
        self.shape, self.loss = tensors["last"][0], loss
        self.tables = [list(tensors[name][1]) for name in ("last", "before")]

    @classmethod
    def random(cls, vocabulary, width, loss="cross_entropy", spread=1):
        pick = random.Random(1)
        return cls({name: ([vocabulary, width], [pick.gauss(0, spread) for _ in range(vocabulary * width)])
                    for name in ("last", "before")}, loss)

    def save(self, path):
        write_tensors(path, {"last": (self.shape, self.tables[0]), "before": (self.shape, self.tables[1])})
        return path

    def used(self, inputs):
        return [(table, token * self.shape[1]) for table, token in zip(self.tables, reversed(inputs))]

    def logits(self, inputs):
        used = self.used(inputs)
        return [sum(table[first + index] for table, first in used) for index in range(self.shape[1])]

    def likeliest(self, inputs):
        logits = self.logits(inputs)
        return int(logits[0] > 0) if self.loss == "logistic" else logits.index(max(logits))

    @staticmethod
    def counted(rows):
        return [(inputs[:len(inputs) - len(targets) + position + 1], target)
                for inputs, targets in rows for position, target in enumerate(targets) if target != IGNORE]

    def scores(self, rows):
        counted = self.counted(rows)
        return [sum(position_loss(self.logits(inputs), target, self.loss)[0] for inputs, target in counted) / len(counted),
                sum(self.likeliest(inputs) == target for inputs, target in counted) / len(counted)]

    def train(self, rows, batch_size):
        """One epoch of SGD at a rate of 1."""
        for start in range(0, len(rows), batch_size):
            counted = self.counted(rows[start:start + batch_size])
            gradients = [position_loss(self.logits(inputs), target, self.loss)[1] for inputs, target in counted]
            for (inputs, _), gradient in zip(counted, gradients):
                for table, first in self.used(inputs):
                    for index, slope in enumerate(gradient):
                        table[first + index] -= slope / len(counted)


class Sequences(Case):
    def config(self, dataset, init=None, lr=1, loss="default", **train):
        return {"workers": 1, "dataset": dataset, "model": {"plugin": "two_tokens", "loss": loss},
                "optimizer": {"plugin": "sgd", "lr": lr},
                "train": {"epochs": 1, "batch_size": 5, "shuffle": False, "init": init, **train}}

    def text(self, content=VERSE, **options):
        return {"plugin": "text", "train": self.write("train.txt", content), "context": 7, **options}

    def tagged(self, rows, outputs, **options):
        return {"plugin": "tagged", "features": len(rows[0][0]), "outputs": outputs,
                "inputs": [value for inputs, _ in rows for value in inputs],
                "targets": [value for _, targets in rows for value in targets], **options}

    def scores(self, *arguments):
        return json.loads(self.sspfw("eval", *arguments).stdout)

    def classes(self, run):
        return json.loads(read_tensors(run.folder / "model.safetensors")[1]["sspfw"])["data"]["classes"]

    def check_training(self, dataset, model, rows, test_rows):
        """Requires the reference's weights after an epoch on `rows`, and its scores on `test_rows`."""
        run = self.train(self.config(dataset, model.save(self.folder / "first.safetensors"), loss=model.loss))
        model.train(rows, 5)
        self.assertClose(run.tensors["last"][1] + run.tensors["before"][1], model.tables[0] + model.tables[1])
        self.assertEqual(run.summary["samples"], len(rows))
        for scores in run.summary["test"], self.scores(run.folder):
            self.assertEqual(scores["rows"], len(test_rows))
            self.assertClose([scores["loss"], scores["accuracy"]], model.scores(test_rows))
            if len(rows[0][1]) > 1 and model.loss != "mse":
                self.assertClose([math.log(scores["perplexity"])], model.scores(test_rows)[:1])
            else:
                self.assertIsNone(scores.get("perplexity"))
        return run


class Positions(Sequences):
    def rows(self, count, vocabulary, classes, length=4):
        """The first training batch is wholly ignored, and the later batches of evaluation count more positions."""
        pick = random.Random(2)
        return [([pick.randrange(vocabulary) for _ in range(length)],
                 [IGNORE if row < 5 or pick.random() > row / count else pick.randrange(classes) for _ in range(length)])
                for row in range(count)]

    def test_every_loss_skips_ignored_positions(self):
        for loss, classes, width in ("cross_entropy", 19, 19), ("mse", 3, 3), ("logistic", 2, 1):
            with self.subTest(loss):
                rows, model = self.rows(150, 6, classes), TwoTokens.random(6, width, loss)
                run = self.check_training(self.tagged(rows, classes, vocabulary=6, positions=4), model, rows, rows)
                scores = self.scores(run.folder, self.write("any", ""))
                self.assertClose([scores["loss"], scores["accuracy"]], model.scores(rows))
                self.assertEqual(scores["skipped"], sum(set(targets) == {IGNORE} for _, targets in rows))

    def test_many_classes_with_logits_far_apart(self):
        for spread in 1, 30:
            rows = self.rows(20, 3, 2111)
            self.check_training(self.tagged(rows, 2111, vocabulary=3, positions=4), TwoTokens.random(3, 2111, spread=spread), rows, rows)

    def test_floats_with_a_class_for_each_position(self):
        rows = self.rows(30, 5, 5)
        self.check_training(self.tagged(rows, 5, positions=4), TwoTokens.random(5, 5), rows, rows)

    def test_bundled_models_have_a_logistic_output_for_each_position(self):
        rows = self.rows(30, 5, 2)
        logits = [-1, 0.5, 2, 3]
        write_tensors(self.folder / "first.safetensors", {"weight": ([4, 4], [0] * 16), "bias": ([4], logits)})
        config = self.config(self.tagged(rows, 2, positions=4), "first.safetensors", lr=0)
        run = self.train({**config, "model": {"plugin": "linear", "loss": "logistic"}})
        losses = [position_loss([logit], target, "logistic")[0]
                  for _, targets in rows for logit, target in zip(logits, targets) if target != IGNORE]
        self.assertClose([run.summary["test"]["loss"]], [sum(losses) / len(losses)])

    def test_tokens_with_one_class_a_row(self):
        rows = [(inputs, [inputs[-1] % 2]) for inputs, _ in self.rows(30, 9, 2)]
        dataset = self.tagged(rows, 2, vocabulary=9)
        model = TwoTokens.random(9, 2)
        run = self.check_training(dataset, model, rows, rows)
        self.assertIsNotNone(run.summary["test"]["auc"])
        self.assertEqual(self.sspfw("predict", run.folder, self.write("any", "")).stdout.split(),
                         ["prediction"] + [str(model.likeliest(inputs)) for inputs, _ in rows])
        self.assertIn("try `sspfw predict`", self.sspfw("generate", run.folder, status=2).stderr)

    def test_logits_that_overflow_make_the_run_diverge(self):
        for huge in 3e38, -3e38:
            model = TwoTokens({name: ([2, 2], [huge] * 4) for name in ("last", "before")})
            dataset = self.tagged([([0, 1], [1, 0])], 2, vocabulary=2, positions=2)
            self.assertIn("diverged", self.train(self.config(dataset, model.save(self.folder / "huge.safetensors")), status=1).stderr)

    def test_a_token_or_a_class_out_of_range(self):
        for row, message in ((([0, 3], [0, 0]), "the token 3,"), (([-1, 0], [0, 0]), "the token -1,"),
                             (([0, 0], [0, 2]), "class number 2,"), (([0, 0], [-2, 0]), "class number -2,")):
            run = self.train(self.config(self.tagged([row], 2, vocabulary=3, positions=2)), status=None)
            self.assertRegex(run.stderr, f"error: .*{message}")
        self.assertIn("class number -1,", self.train(self.config(self.tagged([([0], [IGNORE])], 2, vocabulary=3)), status=None).stderr)

    def test_what_cannot_use_sequences_says_so(self):
        self.refused({**self.config(self.tagged([([0], [1])], 2, vocabulary=3)), "model": "idle_model"}, "accepts_tokens")
        self.refused(self.config(self.text(), partition={"type": "dirichlet", "alpha": 1}), "cannot be divided by class")
        compat, old = SOURCE / "tests/compat/1", self.folder / "old_model.so"
        subprocess.run(["cc", "-shared", "-fPIC", f"-I{compat}/include", compat / "plugins/old_model.c", "-o", old], check=True)
        self.refused({**self.config(self.tagged([([0, 1], [1, 0])], 2, positions=2)), "model": {"plugin": old}}, "build it again")

    def test_a_worker_plugin_cannot_read_sequences(self):
        config = {"dataset": self.text(), "servers": {"model": {"model": "two_tokens"}}, "train": {"steps": 5},
                  "roles": {"agent": role(1, act("learn"))}}
        self.assertRegex(self.train(config, status=1).stderr, "worker `puppet` failed: .*only the built-in worker")

    def test_plugin_check(self):
        rows = self.rows(40, 6, 5)
        for dataset in self.text(), self.tagged(rows, 5, vocabulary=6, positions=4), self.tagged(rows, 6, positions=4):
            self.sspfw("plugin", "check", self.write("check.yaml", self.config(dataset)))
        half = self.tagged([([0, 1], [1])], 2, vocabulary=2, positions=2)
        result = self.sspfw("plugin", "check", self.write("check.yaml", self.config(half)), status=1)
        self.assertIn("y[1] is left unwritten", result.stdout + result.stderr)

    def test_resume_replay_and_threads_give_the_same_weights(self):
        config = {**self.config(self.text(stride=2, test_fraction=0.2), shuffle=True, epochs=4), "workers": 3, "policy": "sync_avg"}
        whole = self.train({**config, "executor": "sim", "output": {"events": True}})
        self.assertEqual(self.train({**config, "executor": "threads"}).weights, whole.weights)
        self.sspfw("replay", whole.folder, "--out", "again")
        self.assertEqual(read_tensors(self.folder / "again/model.safetensors")[0], whole.tensors)
        path = self.write("resumed.yaml", {**config, "executor": "sim"})
        self.sspfw("run", path, "--out", "resumed", "--set", "train.epochs=2")
        self.sspfw("run", path, "--out", "resumed", "--resume")
        self.assertEqual(read_tensors(self.folder / "resumed/model.safetensors")[0], whole.tensors)

    def test_evaluation_takes_few_long_rows_at_a_time(self):
        for positions, classes in (600, 2), (50, 50000):
            dataset = self.tagged([([0] * positions, [1] * positions)] * 2, classes, vocabulary=2, positions=positions)
            config = self.config(dataset, lr=0, steps=1, batch_size=1, epochs=None)
            config["model"].update(init=0, max_rows=1)
            run = self.train(config)
            self.assertClose([run.summary["test"]["perplexity"], self.scores(run.folder, self.write("any", ""))["perplexity"]], [classes] * 2)


class Ranks(Sequences, Cluster):
    @slow
    def test_shards_give_the_weights_of_one_process(self):
        config = {**self.config(self.text(stride=2, test_fraction=0.2), shuffle=True, epochs=2), "workers": 2, "policy": "sync_avg"}
        run, alone = self.on_ranks(4, {**config, "executor": on_shards(2)}), self.train(config)
        self.assertEqual((run.tensors, run.summary["test"]), (alone.tensors, alone.summary["test"]))
        self.assertReplays(run)


class Text(Sequences):
    def test_characters_of_both_files_and_a_stride(self):
        test = "a zebra ate the oats\n" * 2
        letters = sorted(set(VERSE + test))
        model = TwoTokens.random(len(letters), len(letters))
        test_rows = windows(numbered(test, letters), 7, 7)
        run = self.check_training(self.text(stride=3, test=self.write("test.txt", test)), model,
                                  windows(numbered(VERSE, letters), 7, 3), test_rows)
        self.assertEqual(self.classes(run), letters)
        predicted = list(csv.DictReader(io.StringIO(self.sspfw("predict", run.folder, "/dev/stdin", "--probabilities", input=test).stdout)))
        self.assertEqual(len(predicted), len(test))
        for index, line in enumerate(predicted):
            inputs = numbered(test[index - index % 7:index + 1], letters)
            self.assertEqual([line["row"], line["position"], line["prediction"]], [str(index // 7), str(index % 7), letters[model.likeliest(inputs)]])
            self.assertClose([float(line["probability_a"])], [math.exp(-position_loss(model.logits(inputs), letters.index("a"), "")[0])])

    def test_bytes_and_a_test_fraction_from_the_end(self):
        content = b"\xef\xbb\xbf\0\xff\r\n" + VERSE.encode()
        cut = len(content) * 3 // 4
        self.check_training(self.text(content, unit="byte", test_fraction=0.25), TwoTokens.random(256, 256),
                            windows(content[:cut], 7, 7), windows(content[cut:], 7, 7))

    def test_more_characters_than_fit_a_byte(self):
        letters = [chr(0x1f300 + index) for index in range(257)]
        tokens = random.Random(3).sample(range(257), 257)
        content = "".join(letters[token] for token in tokens)
        self.check_training(self.text(content, test="train.txt"), TwoTokens.random(257, 257), windows(tokens, 7, 7), windows(tokens, 7, 7))

    def test_the_same_text_saved_in_other_ways(self):
        expected = self.train(self.config(self.text())).tensors
        for content in "\ufeff" + VERSE, VERSE.replace("\n", "\r\n"), gzip.compress(VERSE.encode()):
            self.assertEqual(self.train(self.config(self.text(content))).tensors, expected)

    def test_files_that_cannot_be_used(self):
        for content, message in ((b"one\ntwo \xe9\n", "train.txt:2: this line is not UTF-8"), (b"a\0", "zero byte"),
                                 (VERSE.encode("utf-16"), "this is UTF-16"), (VERSE.encode() + b"\xc3", "train.txt:7:"),
                                 (gzip.compress(VERSE.encode())[:-9], "cut short"), ("", "has 0 characters"),
                                 ("1234567", "one row needs `context` + 1 = 8")):
            self.refused(self.config(self.text(content)), message)
        self.refused(self.config(self.text(test_fraction=0.01)), "for testing", "raise `test_fraction`")
        self.refused(self.config(self.text(test_fraction=0.1, test="train.txt")), "not both")

    def test_the_first_weights_keep_their_vocabulary(self):
        first, letters = self.train(self.config(self.text())), sorted(set(VERSE))
        model, known = TwoTokens(first.tensors), "the hat ate the rat on a mat\n"
        rows = windows(numbered(known, letters), 7, 7)
        new = known.replace("rat", "raZt€")
        scored = self.sspfw("eval", first.folder, self.write("new.txt", new))
        self.assertClose([json.loads(scored.stdout)["loss"]], model.scores(rows)[:1])
        run = self.train(self.config(self.text(new, unit="byte"), first.folder / "model.safetensors"))
        model.train(rows, 5)
        self.assertClose(run.tensors["last"][1], model.tables[0])
        self.assertEqual(self.classes(run), letters)
        for messages in run.stderr, scored.stderr:
            self.assertRegex(messages, "left out 2 characters .* U.005A")

    def test_a_run_from_earlier_weights_resumes_and_scores_without_them(self):
        first = self.train(self.config(self.text())).folder / "model.safetensors"
        config = self.config(self.text("the hat ate the raZt on a mat\n" * 4, test_fraction=0.25), first, epochs=2)
        whole = self.train(config)
        path = self.write("resumed.yaml", config)
        self.sspfw("run", path, "--out", "resumed", "--set", "train.epochs=1")
        first.unlink()
        self.sspfw("run", path, "--out", "resumed", "--resume", "--set", "train.init=null")
        self.assertEqual(read_tensors(self.folder / "resumed/model.safetensors")[0], whole.tensors)
        self.assertEqual(self.scores("resumed")["loss"], whole.summary["test"]["loss"])

    def test_early_stopping_holds_out_the_end_of_the_text(self):
        letters = sorted(set(VERSE))
        model, rows = TwoTokens.random(len(letters), len(letters)), windows(numbered(VERSE[:107], letters), 7, 1)
        run = self.train(self.config(self.text(VERSE[:107], stride=1, test=self.write("test.txt", VERSE)),
                                     model.save(self.folder / "first.safetensors"), early_stopping={"fraction": 0.2}))
        model.train(rows[:80], 5)
        self.assertClose([float(run.metrics[-1]["validation_loss"])], model.scores(rows[80:])[:1])

    def test_the_end_of_an_input_that_fills_no_row_is_counted(self):
        run = self.train(self.config(self.text()))
        for command, rest in ("predict", "4 characters"), ("eval", "3 characters"):
            self.assertIn(f"left out {rest} at the end", self.sspfw(command, run.folder, self.write("new.txt", "the cat sat")).stderr)

    def test_eval_notices_other_characters_in_the_training_file(self):
        run = self.train(self.config(self.text(test_fraction=0.2)))
        self.text(VERSE.replace("é", "è"))
        self.assertIn("has changed", self.sspfw("eval", run.folder, status=2).stderr)
        self.assertIn("needs 8", self.sspfw("eval", run.folder, self.write("short.txt", "the cat"), status=2).stderr)


class Tokens(Sequences):
    def tokens(self, content, **options):
        return {"plugin": "tokens", "train": self.write("train.bin", content), "context": 7, "vocabulary": 300, **options}

    def test_both_types_mapped_and_compressed(self):
        tokens = random.Random(4).choices(range(300), k=100)
        for dtype, code, change in ("uint16", "H", bytes), ("uint32", "I", bytes), ("uint16", "H", gzip.compress):
            model = TwoTokens.random(300, 300)
            dataset = self.tokens(change(struct.pack(f"<100{code}", *tokens)), dtype=dtype, stride=4, test_fraction=0.25)
            run = self.check_training(dataset, model, windows(tokens[:75], 7, 4), windows(tokens[75:], 7, 7))
            self.assertClose([self.scores(run.folder, "train.bin")["loss"]], model.scores(windows(tokens, 7, 7))[:1])
        generated = self.sspfw("generate", run.folder, "--prompt", " 5  299", "--length", 1, "--temperature", 0).stdout
        self.assertEqual(generated, f"5 299 {model.likeliest([5, 299])}\n")
        for prompt in "300", "the", "-1", "1,2":
            self.assertIn("from 0 to 299", self.sspfw("generate", run.folder, f"--prompt={prompt}", status=2).stderr)

    def test_files_that_cannot_be_used(self):
        for content, message in (b"\0" * 33, "`dtype` is wrong"), (b"\x93NUMPY" + b"\0" * 90, "tofile"), (b"", "has 0 tokens"):
            self.refused(self.config(self.tokens(content)), message)
        run = self.train(self.config(self.tokens(struct.pack("<8H", *[0] * 7, 300))), status=None)
        self.assertRegex(run.stderr, "error: .*train.bin: the token at byte 14 is 300")


class Generate(Sequences):
    def untrained(self, dataset, model):
        return self.train(self.config(dataset, model.save(self.folder / "first.safetensors"), lr=0)).folder

    def test_the_likeliest_continuation(self):
        letters = sorted(set(VERSE))
        model = TwoTokens.random(len(letters), len(letters))
        run = self.untrained(self.text(), model)
        for prompt in "", "é", "the cat", "the rat — on a mat":
            tokens = numbered(prompt or "\n", letters)
            for _ in range(20):
                tokens.append(model.likeliest(tokens))
            self.assertEqual(self.sspfw("generate", run, "--prompt", prompt, "--length", 20, "--temperature", 0).stdout,
                             prompt + "".join(letters[token] for token in tokens[-20:]))
        self.assertIn("`Z` (U+005A)", self.sspfw("generate", run, "--prompt", "aZ", status=2).stderr)
        self.assertNotIn("\x1b", self.sspfw("generate", run, "--prompt", "\x1b[2J", status=2).stderr)
        for temperature in "-1", "nan", "warm":
            self.assertIn("from 0 up", self.sspfw("generate", run, f"--temperature={temperature}", status=2).stderr)

    def test_draws_follow_the_temperature_and_the_seed(self):
        logits = [0, 1, 2]
        run = self.untrained(self.text("abc" * 9), TwoTokens({"last": ([3, 3], logits * 3), "before": ([3, 3], [0] * 9)}))
        for temperature in 0.5, 1, 4:
            text = self.sspfw("generate", run, "--length", 10000, "--temperature", temperature).stdout
            odds = [math.exp(logit / temperature) for logit in logits]
            self.assertClose([text.count(letter) / 10000 for letter in "abc"], [value / sum(odds) for value in odds], 0.02)
        texts = [self.sspfw("generate", run, "--seed", seed).stdout for seed in (1, 1, 2)]
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])

    def test_bytes_go_exactly_to_a_pipe_and_escaped_to_a_terminal(self):
        cycle = b"a\x1b[\xc3\xa9\xc2\x9b\0\xff\r\t\xe2"
        last = [0] * 256 * 256
        for byte, following in zip(cycle, cycle[1:]):
            last[byte * 256 + following] = 1
        run = self.untrained(self.text(unit="byte"), TwoTokens({"last": ([256, 256], last), "before": ([256, 256], [0] * len(last))}))
        command = [SSPFW, "generate", run, "--prompt", "éa", "--length", str(len(cycle) - 1), "--temperature", "0"]
        environment = {**os.environ, "SSPFW_PLUGIN_PATH": str(TEST_PLUGINS)}
        self.assertEqual(subprocess.check_output(command, env=environment), "é".encode() + cycle)
        screen, terminal = pty.openpty()
        subprocess.run(command, env=environment, stdout=terminal, check=True)
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(screen, 1000)
        os.close(screen)
        os.close(terminal)
        self.assertEqual(shown.decode(), "éa\\x1b[é\\xc2\\x9b\\x00\\xff\\x0d\t\\xe2\r\n")
