"""Reports and sweeps of runs with named servers, roles, queues and the workers' own metrics."""
import json
import statistics

from harness import read_csv
from roles import SLOW_SIM, Roles, act, role, server
from test_report import HOSTILE, METRICS, ReportCase, read_curve, read_page
from test_sweep import SweepCase


def headings(page):
    return [heading.text for heading in page.all("h2")]


def tiles(panel):
    return {name.text: value.text for name, value in zip(panel.all("dt"), panel.all("dd"))}


def tables(page, column):
    found = [page.table(index) for index in range(len(page.all("table")))]
    return [table for table in found if column in table[0]]


def values(run, column, across="steps"):
    return [(float(row[across]), float(row[column])) for row in run.metrics if row[column]]


class Reports(Roles, ReportCase):
    def assertDraws(self, chart, points, series=0):
        for drawn, wanted in zip(zip(*read_curve(chart, series)), zip(*points)):
            self.assertEqual(len(drawn), len(wanted))
            self.assertLess(max(abs(a - b) for a, b in zip(drawn, wanted)), 0.02 * max(map(abs, wanted)))

    def test_one_run(self):
        run = self.train(self.everything(executor=SLOW_SIM))
        page, summary = self.report(run.folder), run.summary
        self.assertEqual(page.text, read_page(run.folder / "report.html").text)
        reported = [name for name, metric in summary["metrics"].items() if metric["count"]]
        self.assertEqual(headings(page), [*reported, "Roles and queues", "Server shared", "Server chain", "Server late",
                                          "Timeline", "Config"])
        self.assertDraws(page.chart("error against steps"), values(run, "error"))
        self.assertDraws(page.chart("error against virtual time"), values(run, "error", "time"))
        self.assertDraws(page.chart("Loss of server late against steps"), values(run, "late.loss"))
        self.assertNotRegex(page.text, "samples /|unknown")
        self.assertEqual([(row["role"], row["workers"]) for row in tables(page, "count")[0]],
                         [("sampler", "0 to 2"), ("learner", "3 to 4")])
        self.assertEqual({row["queue"]: int(row["dropped"]) for row in tables(page, "queue")[0]},
                         {name: queue["dropped"] for name, queue in summary["queues"].items()})
        for entry, panel, workers in zip(summary["servers"].values(), page.all("dl")[1:], tables(page, "worker")):
            self.assertIn(f"policy {entry['policy']}", [line.text for line in page.all("p")])
            self.assertEqual(int(tiles(panel)["pushes rejected"]), entry["pushes"]["rejected"])
            self.assertEqual([(int(row["worker"]), row["role"]) for row in workers],
                             [(each["worker"], "sampler" if each["worker"] < 3 else "learner")
                              for each in entry["staleness"]["per_worker"]])

    def test_roles_on_a_dataset_keep_its_statistics(self):
        config = self.regression(executor="sim", roles={"trainer": {"count": 2}})
        config.pop("workers", None)
        page = self.report(self.train(config).folder)
        self.assertIn("samples / virtual s", tiles(page.all("dl")[0]))
        self.assertEqual(headings(page)[:4], ["Loss", "Norm of the weights", "Roles", "Staleness and workers"])

    def test_the_timeline_has_those_that_push_and_claims_no_waiting(self):
        run = self.train({"servers": {"model": server(), "idle": server()}, "executor": "sim", "train": {"steps": 400},
                          "roles": {"reader": role(20, act("pull"), act("pull", "idle")), "learner": role(2, act("learn"))}})
        page = self.report(run.folder)
        chart = page.chart("Timeline")
        self.assertEqual([text.text for text in chart.all("text", "end") + chart.all("text", "name")], ["20", "21", "learner"])
        self.assertEqual(page.all("path", "lane faint"), [])
        self.assertEqual(sum(path.attributes["d"].count("M") for path in chart.all("path", "lane")), len(run.trace))
        self.assertIn("2 of 22 workers; the others do not push", page.text)
        self.assertIn("Nothing was pushed to this server", page.text)
        self.assertEqual(page.text.count("share of pushes"), 1)

    def test_a_comparison_finds_each_metric_by_name(self):
        config = self.everything(executor=SLOW_SIM)
        other = {"model": server()["model"], "executor": "sim", "train": {"steps": 50}, "eval": {"every": 10},
                 "roles": {"learner": role(2, act("learn"))}}
        runs = [self.train(config), self.train(config, "--set", "servers.late.optimizer.lr=0.02"), self.train(other),
                self.train(self.regression(executor="sim"))]
        page = self.report(*(run.folder for run in runs))
        for series, run in enumerate(runs[:3]):
            self.assertDraws(page.chart("error against steps"), values(run, "error"), series)
        self.assertDraws(page.chart("Loss of server late against steps"), values(runs[1], "late.loss"), 1)
        self.assertEqual(page.table()[0]["policy"], "sync_avg, model_server, dc_asgd")
        differing = self.report(runs[0].folder, runs[1].folder)
        self.assertEqual([row["servers.late.optimizer.lr"] for row in tables(differing, "servers.late.optimizer.lr")[0]],
                         ["0.1", "0.02"])

    def with_metrics(self, folder, names, rows, **summary):
        path = self.fake(folder, metrics={name: {"count": 1, "mean": 1, "last": 1} for name in names}, **summary)
        self.write(path / "metrics.csv", f"{METRICS[:-1]},{','.join(names)}\n" + "".join(
            f"{index},{index},0,,,,,,,{','.join(map(str, row))}\n" for index, row in enumerate(rows)))
        return path

    def test_the_most_metrics_make_a_small_page(self):
        names = [f"metric_{index:057}" for index in range(1024)]
        page = self.report(self.with_metrics("wide", names, [[row + 0.123456] * 1024 for row in range(5)]))
        self.assertEqual(headings(page)[:13], [*names[:12], "Metrics"])
        self.assertIn("Only the first 12 metrics", page.text)

    def test_many_long_runs_make_a_small_page(self):
        run = self.train(self.everything(executor=SLOW_SIM, train={"steps": 4000}, eval={"every": 5}))
        for count in 1, 6, 25:
            self.assertIn("error", self.report(*[run.folder] * count).text)

    def test_names_stay_text(self):
        summary = json.loads((self.fake("plain") / "summary.json").read_text())
        folder = self.with_metrics("odd", [HOSTILE], [[1], [2]], pushes=[(0, "accepted", 0, 1)], queues={HOSTILE: {}},
                                   servers={HOSTILE: {**summary, "policy": HOSTILE}, "empty": 3},
                                   roles={HOSTILE: {"first_worker": 0, "count": 2}, "empty": []})
        for page in self.report(folder), self.report(folder, folder):
            self.assertEqual(page.all("img") + page.all("script"), [])
            self.assertIn("<img src=x", page.chart("Timeline").text)


class Sweeps(Roles, SweepCase):
    def study(self, section, status=0, **changes):
        config = self.everything(name="study", executor=SLOW_SIM, sweep=section, **changes)
        return self.sspfw("sweep", self.write("sweep.yaml", config), status=status)

    def test_statistics_follow_from_the_runs(self):
        done = self.study({"grid": {"servers.late.optimizer.lr": [0.1, 0.01], "roles.sampler.count": [2, 3]},
                           "seeds": 2, "target": {"metric": "seen_version", "at_least": 5}})
        self.assertEqual(set(self.results()), {f"late.lr={lr}, sampler.count={count}" for lr in (0.1, 0.01) for count in (2, 3)})
        for label, row in self.results().items():
            wanted = []
            for run in self.runs_of(label):
                servers = run.summary["servers"].values()
                wanted.append([next(time for time, value in values(run, "seen_version", "time") if value >= 5),
                               run.summary["metrics"]["seen_version"]["last"],
                               statistics.mean(int(push["version"]) - int(push["base_version"]) for push in run.trace),
                               sum(each["rejected_steps"] for each in servers) / sum(each["steps"] for each in servers)])
            self.assertClose([float(row[key]) for key in ("time_to_target", "final_metric", "staleness", "rejected_share")],
                             list(map(statistics.mean, zip(*wanted))), 1e-7)
        self.assertIn("Virtual time to seen_version of at least 5", done.stdout)
        self.assertIn("last seen_version", done.stdout)
        self.assertNotRegex(done.stdout, "loss|norm|nan")
        page = read_page(self.out / "report.html")
        self.assertEqual([len(page.chart(name).all("line", "guide")) for name in ("seen_version", "error")], [1, 0])
        self.assertEqual(headings(page)[3], "seen_version")
        self.sspfw("report", self.out)
        self.assertEqual(read_page(self.out / "report.html").text, page.text)

    def test_the_last_value_counts_when_no_row_does(self):
        self.study({}, eval={"every": "end"})
        run, = self.runs_of("base")
        last = run.summary["metrics"]["serial"]["last"]
        self.assertLess(max(value for _, value in values(run, "serial")), last)
        for level, reached in (last + 1, "0"), (last, "1"):
            self.study({"target": {"metric": "serial", "at_least": level}}, eval={"every": "end"})
            self.assertEqual(self.results()["base"]["reached"], reached)
        row = self.results()["base"]
        self.assertClose([float(row["time_to_target"]), float(row["steps_to_target"])],
                         [run.summary["train_seconds"], run.summary["steps"]])

    def test_those_that_miss_are_ranked_by_their_last_value(self):
        for bound, level, descending in ("at_least", 1e9, True), ("at_most", -1, False):
            self.study({"grid": {"train.steps": [100, 50, 200]}, "target": {"metric": "seen_version", bound: level}})
            rows = read_csv(self.out / "results.csv")
            self.assertEqual([(int(row["train.steps"]), row["reached"]) for row in rows],
                             [(steps, "0") for steps in sorted([50, 100, 200], reverse=descending)])

    def test_wrong_targets_are_refused_before_any_run(self):
        misspelt = {"metric": "eror", "at_most": 1}
        for target, message in ((misspelt, "no worker or model has a metric `eror`; did you mean `error`"),
                                ({"metric": "<b>", "at_most": 1}, "cannot be a worker's metric"),
                                ({"accuracy": 0.5}, "aim at a `metric`"), ({"metric": "error"}, "must be either"),
                                ({"at_most": 1}, "must be either"), ({"metric": "error", "loss": 1}, "must be either"),
                                ({"metric": "error", "at_most": 1, "at_least": 0}, "must be either")):
            with self.subTest(target):
                self.assertIn(message, self.study({"target": target}, status=2).stderr)
                self.assertFalse(self.out.exists())
        self.assertIn("The choices are `loss`, `rmse`, `r2`", self.sweep({"target": misspelt}, status=2).stderr)
        self.study({})
        self.assertIn("did you mean `error`", self.study({"target": misspelt}, status=2).stderr)
