"""The option `cache` and `sspfw prepare`, against the same rows in memory."""
import fcntl
import gzip
import os
import random
import resource
import signal
import struct
import subprocess
import unittest

import test_parquet
import test_resume
from cluster import Cluster, slow
from harness import SANITIZED, SANITIZER, SSPFW, Case, simulated_only
from problems import TIMEOUT

BUILT = "encoding the rows"
too_slow = unittest.skipIf(SANITIZER == "thread", "too slow under a sanitizer")


def table(rows, seed=0):
    """Returns a table with gaps, rare values, weights and rows without a target."""
    generator, lines = random.Random(seed), ["size,city,user,share,kind\n"]
    for _ in range(rows):
        size = generator.gauss(0, 1)
        kind = generator.choices(["low", "middle", "high", ""], [9 * (size < 0), 4, 9 * (size > 0), 1])[0]
        lines.append(f"{size:.3f},{generator.choice(['Oslo', 'Lima', 'Pune', 'NA'])},u{int(generator.paretovariate(0.7))},"
                     f"{generator.randint(0, 3)},{kind}\n")
    return "".join(lines)


def libsvm(rows, seed=0, weighted=False):
    """Returns rows with values, rows of ones and rows with no entry."""
    generator, lines = random.Random(seed), []
    for row in range(rows):
        entries = [f" {index}:{1 if row % 2 else generator.randint(0, 8) / 4}" for index in generator.sample(range(300), row % 7)]
        lines.append(f"{generator.randint(0, 2)}{f':{row % 3}' * weighted}{''.join(entries)}\n")
    return "".join(lines)


def sorted_table(rows):
    """Returns a table of 16 bytes a row in a cache, whose four classes come one after another."""
    generator = random.Random(0)
    return "a,b,c,y\n" + "".join(rows // 2000 * "".join(
        f"{generator.gauss(label % 2, 0.6):.2f},{generator.gauss(label // 2, 0.6):.2f},{generator.random():.1f},{label}\n"
        for _ in range(500)) for label in range(4))


def config(train, plugin="csv", **options):
    return {"workers": 2, "executor": "sim", "dataset": {"plugin": plugin, "train": train, **options}, "model": "linear",
            "optimizer": {"plugin": "sgd", "lr": 0.05}, "train": {"epochs": 1, "batch_size": 16}}


def merged(base, changes):
    return {**base, **{key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
                       for key, value in changes.items()}}


def cached(plain, folder="cache"):
    return merged(plain, {"dataset": {"cache": folder}})


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


class Caching(Case):
    def prepare(self, settings, **options):
        return self.sspfw("prepare", self.write("prepare.yaml", settings), **options).stderr

    def cache_files(self, suffix="rows"):
        return sorted((self.folder / "cache").glob(f"_sspfw-*.{suffix}"))

    def assertSameModel(self, actual, expected):
        self.assertEqual((actual.weights, actual.summary["test"]), (expected.weights, expected.summary["test"]))

    def assertCacheChangesNothing(self, plain, runs=2):
        """Compares the run in memory with the one that makes the cache, and with the next."""
        expected = self.train(plain)
        about_data = [line for line in expected.stderr.splitlines() if str(plain["dataset"]["train"]) in line]
        self.assertTrue(about_data)
        for number in range(runs):
            run = self.train(cached(plain))
            self.assertEqual((BUILT in run.stderr, "rebuilding" in run.stderr), (number == 0, False))
            self.assertSameModel(run, expected)
            self.assertEqual([line for line in run.stderr.splitlines() if str(plain["dataset"]["train"]) in line], about_data)
        return expected, run


class SameRows(Caching):
    def test_tables(self):
        train, test = self.write("train.csv", table(400)), self.write("test.csv", table(50, 1))
        for options in ({"test": test}, {"test_fraction": 0.2, "stratify": True, "weight": "share"},
                        {"encode": "sparse", "min_count": 2, "test": test, "weight": "share"},
                        {"encode": "sparse", "max_categories": 8, "target": "size", "test_fraction": 0.2}):
            expected, actual = self.assertCacheChangesNothing(config(train, **options))
            self.assertEqual(*(self.sspfw("predict", run.folder, test).stdout for run in (actual, expected)))
            self.assertEqual(*(self.sspfw("eval", run.folder).stdout for run in (actual, expected)))
        self.assertEqual(len(self.cache_files()), 4)

    def test_libsvm(self):
        test = self.write("test.svm", libsvm(50, 1) + "1 " + " ".join(f"{index}:1" for index in range(400)))
        self.write("parts/0.svm.gz", gzip.compress(libsvm(200, 2, True).encode()))
        self.write("parts/1.svm", libsvm(200, 3, True))
        for train, options in ((self.write("train.svm", libsvm(400)), {"test": test}),
                               (self.folder / "parts", {"test_fraction": 0.3, "stratify": True, "hash_bits": 6, "dense": True})):
            self.assertCacheChangesNothing(config(train, "libsvm", **options))

    @unittest.skipUnless(test_parquet.HAS_DUCKDB, "this build has no DuckDB")
    @too_slow
    def test_parquet(self):
        self.assertCacheChangesNothing(config(test_parquet.FILES / "table.parquet", "parquet", ignore=["id"], test_fraction=0.2))

    def test_what_goes_by_class(self):
        plain = config(self.write("train.csv", table(400)), stratify=True)
        for train in {"class_weights": "balanced"}, {"partition": {"type": "dirichlet", "alpha": 1}}, {"early_stopping": {}}:
            self.assertSameModel(*(self.train(merged(each, {"train": train})) for each in (cached(plain), plain)))

    def test_first_weights_decide_the_encoding(self):
        later = config(self.write("later.csv", table(100, 1)))
        self.prepare(cached(later))
        first = self.train(config(self.write("train.csv", table(400))))
        self.assertCacheChangesNothing(merged(later, {"train": {"init": first.folder / "model.safetensors"}}))

    @too_slow
    def test_files_that_are_encoded_in_several_parts(self):
        wide = "".join(f"{line},{'x' * 80}\n" for line in table(3000).splitlines()[1:])
        text = "size,city,user,share,kind,note\n" + "".join(wide.replace(",u1", f",v{copy}-") for copy in range(36))
        rows = libsvm(3000, weighted=True) * 90 + "7:1 5000:1\n" * 9
        options = {"target": "kind", "ignore": ["note"], "test_fraction": 0.1, "stratify": True}
        for plain in (config(self.write("long.csv", text), **options, max_categories=50),
                      config(self.folder / "long.csv", **options, encode="sparse", min_count=2),
                      config(self.write("long.svm", rows), "libsvm", test_fraction=0.1),
                      config(self.write("long.svm.gz", gzip.compress(rows.encode(), 1)), "libsvm")):
            self.assertCacheChangesNothing(merged(plain, {"train": {"shuffle": False, "batch_size": 4096}}), runs=1)

    def test_plugin_check_finds_no_fault(self):
        for plain in config(self.write("train.csv", table(100))), config(self.write("train.svm", libsvm(100)), "libsvm"):
            report = self.sspfw("plugin", "check", self.write("check.yaml", cached(plain))).stdout
            self.assertIn("reads from several threads", report)


class Upkeep(Caching):
    def setUp(self):
        super().setUp()
        self.data = self.write("train.csv", table(400))
        self.config = cached(config(self.data))

    def test_prepare_makes_only_the_cache(self):
        self.assertIn(BUILT, self.prepare(cached(self.config, "deep/er/cache")))
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["deep", "prepare.yaml", "train.csv"])
        os.rename(self.folder / "deep/er/cache", self.folder / "cache")
        self.assertNotRegex(self.train(self.config).stderr, f"{BUILT}|rebuilding")

    def test_the_stored_format(self):
        self.prepare(cached(config(self.write("tiny.csv", "x,y\n2,no\n4,yes\n8,no\n"), standardize=False)))
        raw = self.cache_files()[0].read_bytes()
        self.assertEqual((struct.unpack_from("8sQ", raw), struct.unpack_from("2Q", raw, 40)), ((b"SSPFWROW", 1), (3, 0)))
        sections = [raw[offset:offset + size] for offset, size in struct.iter_unpack("2Q", raw[136:280])]
        self.assertEqual((sections[0], sections[5], sections[6]),
                         (struct.pack("6f", 0, 2, 1, 4, 0, 8), struct.pack("3f", 0, 1, 0), b"no\0yes\0"))

    def test_a_changed_file_is_noticed_though_its_size_and_time_are_the_same(self):
        self.train(self.config)
        before = self.data.stat()
        self.data.write_text(self.data.read_text().replace("Oslo", "Lima"))
        os.utime(self.data, ns=(before.st_atime_ns, before.st_mtime_ns))
        run = self.train(self.config)
        self.assertIn("is stale", run.stderr)
        self.assertSameModel(run, self.train(config(self.data)))
        self.assertEqual(len(self.cache_files()), 1)

    def test_a_new_file_in_the_folder_of_the_data_is_noticed_and_the_cache_there_is_not(self):
        settings = cached(config(self.write("cache/0.csv", table(50)).parent))
        self.prepare(settings)
        self.assertNotRegex(self.prepare(settings), f"{BUILT}|rebuilding")
        self.write("cache/1.csv", table(50, 1))
        self.assertRegex(self.prepare(settings), "(?s)is stale.*read 2 files")

    def test_the_seed_counts_only_if_it_draws_the_test_rows(self):
        for fraction, caches in (0, 1), (0.2, 3):
            for seed in 1, 2:
                self.prepare(merged(self.config, {"seed": seed, "dataset": {"test_fraction": fraction}}))
            self.assertEqual(len(self.cache_files()), caches)

    def test_damage_is_mended(self):
        self.prepare(self.config)
        path, = self.cache_files()
        good = path.read_bytes()
        flips = [good[:at] + bytes([good[at] ^ 2]) + good[at + 1:] for at in (0, 8, 16, 40, 140, 300, len(good) // 2, len(good) - 1)]
        for damaged in b"", good[:100], good[:-1], good + b"\0", *flips:
            before = path.stat()
            path.write_bytes(damaged)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            self.assertIn("another version" if damaged == flips[1] else "is damaged", self.prepare(self.config))
            self.assertEqual(path.read_bytes(), good)

    def test_a_half_written_cache_is_replaced_and_other_files_stay(self):
        others = {self.write(f"cache/{name}", name): name for name in ("notes.partial", "_sspfw-0000000000000000.rows")}
        self.prepare(self.config)
        path = self.cache_files()[1]
        path.rename(path.with_suffix(".partial"))
        self.assertIn(BUILT, self.prepare(self.config))
        self.assertEqual(set(path.parent.iterdir()), {path, path.with_suffix(".lock"), *others})
        self.assertEqual({other: other.read_text() for other in others}, others)

    def test_runs_that_start_at_once_wait_for_one_of_them(self):
        self.prepare(self.config)
        self.cache_files()[0].unlink()
        with open(self.cache_files("lock")[0]) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            processes = [subprocess.Popen([SSPFW, "prepare", self.folder / "prepare.yaml"], stderr=subprocess.PIPE, text=True)
                         for _ in range(3)]
            first_lines = [process.stderr.readline() for process in processes]
        rest = [process.communicate(timeout=TIMEOUT)[1] for process in processes]
        self.assertEqual([process.returncode for process in processes], [0, 0, 0])
        self.assertEqual(["waiting for another process" in line for line in first_lines], [True] * 3)
        self.assertEqual(sum(BUILT in messages for messages in rest), 1)

    def test_a_sweep_shares_it(self):
        self.sspfw("sweep", self.write("sweep.yaml", {**self.config, "sweep": {"grid": {"optimizer.lr": [0.1, 0.2]}}}),
                   "--out", "sweep")
        self.assertEqual((len(self.cache_files()), len(list(self.folder.glob("sweep/**/model.safetensors")))), (1, 2))

    def test_refusals(self):
        os.mkfifo(self.folder / "pipe")
        for settings, message in ((config(self.data), "add `cache: FOLDER`"),
                                  ({**self.config, "dataset": "synthetic"}, "`synthetic` has no option `cache`"),
                                  (cached(config("pipe")), "is a pipe"),
                                  (cached(config("absent.csv")), "absent.csv: cannot read it"),
                                  (cached(self.config, "train.csv"), "Not a directory"),
                                  (cached(config(self.write("bad.csv", "a,y\n1,2\n3,4\n5,6,7\n"))), "bad.csv:4:")):
            self.assertIn(message, self.prepare(settings, status=2))
        self.assertIn("File too large", self.prepare(self.config, status=2, preexec_fn=limit(resource.RLIMIT_FSIZE, 4096)))
        self.assertEqual(self.cache_files() + self.cache_files("partial"), [])


@too_slow
class ManyRows(Caching, test_resume.Resuming):
    """These have enough rows to be shuffled in blocks."""

    def setUp(self):
        super().setUp()
        plain = config(self.write("sorted.csv", sorted_table(700_000)), test=self.write("test.csv", sorted_table(2000)))
        self.plain = merged(plain, {"train": {"batch_size": 1000}, "optimizer": {"lr": 1}})

    def test_a_sorted_file_trains_as_well_as_in_memory(self):
        early = {"train": {"epochs": None, "steps": 60}}
        for changes in early, {}, {"train": {"early_stopping": {}}}:
            in_memory, mapped = (self.train(merged(each, changes)) for each in (self.plain, cached(self.plain)))
            self.assertNotEqual(mapped.weights, in_memory.weights)
            self.assertEqual(mapped.summary["samples"], in_memory.summary["samples"])
            self.assertAlmostEqual(mapped.summary["test"]["loss"], in_memory.summary["test"]["loss"], delta=0.01)

    @simulated_only
    def test_resume_and_replay_are_exact_after_a_rebuild(self):
        settings = cached(merged(self.plain, {"train": {"epochs": 2}, "eval": {"every": "end"}}))
        run = self.segment(settings, 400, self.segment(settings, 200))
        self.assertRegex(self.segment(merged(settings, {"dataset": {"cache": None}}), 0, run, status=2).stderr,
                         "cannot resume: `dataset.cache` is null")
        self.assertIn(BUILT, self.segment(cached(settings, "moved"), 0, run).stderr)
        self.assertSameModel(run, self.segment(settings))
        self.assertReplays(run)

    @simulated_only
    def test_other_workers_finish_the_epoch(self):
        settings = cached(self.plain)
        run = self.segment({**settings, "workers": 1}, 0, self.segment(settings, 300))
        self.assertEqual(run.summary["samples"], 700_000)

    def test_a_kill_while_encoding_leaves_nothing_that_is_used(self):
        path = self.write("prepare.yaml", cached(self.plain))
        with subprocess.Popen([SSPFW, "prepare", path], stderr=subprocess.PIPE, text=True) as process:
            self.assertIn(BUILT, process.stderr.readline())
            process.send_signal(signal.SIGKILL)
        self.assertIn("700000 training rows", self.train(cached(self.plain)).stderr)
        self.assertEqual(self.cache_files("partial"), [])


@unittest.skipIf(SANITIZED, "sanitizers need unlimited address space")
class Memory(Caching):
    def test_rows_that_do_not_fit_in_memory(self):
        """The table has an ID in each row, which is hashed."""
        text = "".join(f"{row % 5},#-{row},{row % 2}\n" for row in range(10_000))
        ids = self.write("ids.csv", "x,id,y\n" + "".join(text.replace("#", f"k{copy}") for copy in range(200)))
        core = min(os.sched_getaffinity(0))

        def confine():
            os.sched_setaffinity(0, {core})
            limit(resource.RLIMIT_DATA, 48 << 20)()

        for plain in (config(ids, encode="sparse", max_categories=100, test_fraction=0.01),
                      config(self.write("long.svm", libsvm(2000) * 1000), "libsvm")):
            plain = merged(plain, {"train": {"batch_size": 4096, "steps": 50, "class_weights": "balanced", "early_stopping": {}}})
            self.assertIn("memory", self.train(plain, status=None, preexec_fn=confine).stderr.splitlines()[-1])
            self.assertEqual(self.train(cached(plain), preexec_fn=confine).summary["status"], "completed")


class Ranks(Cluster):
    @slow
    def test_one_rank_encodes_and_all_train_as_the_simulator_does(self):
        settings = cached(merged(config(self.write("sorted.csv", sorted_table(300_000))),
                                 {"policy": "sync_avg", "train": {"batch_size": 5000}}))
        run = self.on_ranks(3, {**settings, "executor": "mpi"})
        self.assertLessEqual(run.stderr.count(BUILT), 1)
        self.assertClose(run.weights, self.train(settings).weights)
        self.assertReplays(run)
