"""The dataset `parquet`, against `csv` on the same table. tests/fixtures/parquet/make.py wrote the files."""
import csv
import gzip
import io
import json
import subprocess
import unittest

from harness import BUILD, SOURCE, TEST_PLUGINS, Case, read_csv

FILES = SOURCE / "tests/fixtures/parquet"
DATES = {"day": "%Y-%m-%d", "sent": "%Y-%m-%dT%H:%M:%S.%f", "seen": "%Y-%m-%dT%H:%M:%S.%f%z"}
HAS_DUCKDB = b"libduckdb.so" in subprocess.run(["ldd", BUILD / "plugins/parquet.so"], capture_output=True, check=True).stdout


def config(train, plugin="parquet", model="linear", **options):
    return {"workers": 1, "dataset": {"plugin": plugin, "train": train, **options}, "model": model,
            "optimizer": {"plugin": "sgd", "lr": 0.05}, "train": {"steps": 30, "batch_size": 4}}


class WithoutDuckDB(Case):
    def test_a_config_is_told_how_to_get_it(self):
        self.refused(config(FILES / "table.parquet", TEST_PLUGINS / "broken/parquet.so"), "./bootstrap parquet", "--with-duckdb=DIR")

    def test_csv_points_to_the_plugin(self):
        self.refused(config(FILES / "table.parquet", "csv"), "the dataset `parquet`")


@unittest.skipUnless(HAS_DUCKDB, "this build has no DuckDB")
class Parquet(Case):
    def test_every_type_gives_the_weights_and_predictions_of_csv(self):
        for options in ({"ignore": ["id"], "test_fraction": 0.2},
                        {"target": "price", "standardize": False, "ignore": ["id", "wide", "count", *DATES]},
                        {"model": "fm", "encode": "sparse", "categorical": ["id", "count"], "weight": 13, "target": "member"}):
            expected = self.train(config(FILES / "table.csv", "csv", dates=DATES, **options))
            actual = self.train(config(FILES / "table.parquet", **options), env={"TZ": "America/Lima"})
            self.assertEqual((actual.weights, actual.summary.get("test")), (expected.weights, expected.summary.get("test")))
            for command in ("predict", "--keep", "id", "--keep", "city", "--keep", "day"), ("eval",):
                self.assertEqual(self.sspfw(*command, actual.folder, FILES / "table.parquet").stdout,
                                 self.sspfw(*command, expected.folder, FILES / "table.csv").stdout)

    def test_plugin_check_finds_no_fault(self):
        report = self.sspfw("plugin", "check", self.write("check.yaml", config(FILES / "table.parquet", ignore=["id"])))
        self.assertIn("`parquet`: reads from several threads", report.stdout)

    def test_a_timestamp_is_kept_in_utc(self):
        run = self.train(config(FILES / "table.parquet", ignore=["id"], dates=DATES))
        kept = csv.DictReader(io.StringIO(self.sspfw("predict", run.folder, FILES / "table.parquet", "--keep", "seen").stdout))
        self.assertEqual([row["seen"] for row in kept],
                         [row["seen"].replace("T", " ").replace("+00:00", "000") for row in read_csv(FILES / "table.csv")])

    def test_parts_as_spark_and_pandas_leave_them(self):
        for name in "part-0.parquet", "part-1.parquet", "part-2.parquet":
            self.write(f"parts/day={name[5]}/{name}", (FILES / name).read_bytes())
        self.write("parts/_SUCCESS", "")
        whole, parts = (self.train(config(path, test=path, ignore=["id"])) for path in (FILES / "table.parquet", "parts"))
        self.assertEqual((parts.weights, parts.summary["test"]), (whole.weights, whole.summary["test"]))
        kept = "--keep", "id"
        self.assertEqual(self.sspfw("predict", whole.folder, "parts", *kept).stdout,
                         self.sspfw("predict", whole.folder, FILES / "table.parquet", *kept).stdout)
        self.assertIn("left out `__index_level_0__`", self.train(config(FILES / "part-2.parquet", ignore=["id"])).stderr)
        self.write("parts/other.parquet", (FILES / "long.parquet").read_bytes())
        self.refused(config("parts"), "other.parquet: this file has 3 columns")

    def test_a_path_is_neither_sql_nor_a_pattern(self):
        self.write("a'); --b.parquet", (FILES / "nested.parquet").read_bytes())
        path = self.write("a'); --[b]*.parquet", (FILES / "long.parquet").read_bytes())
        run = self.train(config(path, ignore=["w"]))
        self.assertEqual(json.loads(self.sspfw("eval", run.folder, path).stdout)["rows"], 9000)
        self.assertEqual(self.sspfw("predict", run.folder, path, "--keep", "x").stdout.count("\n6,"), 9000 // 7)

    def test_nested_columns_are_refused_by_name_unless_ignored(self):
        nested = FILES / "nested.parquet"
        self.refused(config(nested), "column `tags` is nested", "`ignore`")
        self.refused(config(nested, ignore=["tags"]), "column `place` is nested")
        run = self.train(config(nested, test=nested, ignore=["Tags", 3]))
        self.assertEqual(run.weights, self.train(config(self.write("flat.csv", "x,y\n1,0.5\n2,1.5\n3,2.5\n4,3.5\n"), "csv")).weights)
        self.assertIn('\n"[2, 3]",', self.sspfw("predict", run.folder, nested, "--keep", "tags").stdout)
        self.assertIn("column `x` is nested", self.sspfw("predict", run.folder, FILES / "nested_input.parquet", status=2).stderr)

    def test_bad_cells_are_refused_with_their_row(self):
        self.refused(config(FILES / "long.parquet", weight="w"), "long.parquet:9000: column `w`")
        self.refused(config(FILES / "zero_byte.parquet"), "zero_byte.parquet:3: column `x` has a zero byte")

    def test_files_that_are_not_whole_parquet(self):
        raw = (FILES / "long.parquet").read_bytes()
        footer = len(raw) - 8 - int.from_bytes(raw[-8:-4], "little")
        for content, problem in [(b"x,y\n1,2\n", "this is not a Parquet file"), (b"", "this is not a Parquet file"),
                                 (gzip.compress(raw), "Parquet is read from its end"),
                                 (raw[:-20], "the Parquet data is cut short"),
                                 (raw[:4] + b"\xff" * 60 + raw[64:], "the Parquet data is cut short, corrupt"),
                                 (raw[:footer - 200] + b"\xff" * 200 + raw[footer:], "the Parquet data is cut short, corrupt")]:
            self.assertNotIn("/proc/", self.refused(config(self.write("bad.parquet", content)), f"bad.parquet: {problem}"))
