"""Results for a paper: paired tests, bands over seeds, further axes, SVG files, and reports on populations."""
import bisect
import itertools
import json
import re
import statistics
from xml.etree import ElementTree

from harness import simulated_only
from test_report import HOSTILE, SMALL, ReportCase, falling, read_axis, read_curve, read_page
from test_sweep import BASE, SweepCase

CASES = [{"name": "plain"}, {"name": "rounds", "policy": "sync_avg"}]


def edit_summary(run, **changes):
    (run.folder / "summary.json").write_text(json.dumps({**run.summary, **changes}))


def interpolate(x, points):
    after = bisect.bisect_right([point[0] for point in points], x)
    if after in (0, len(points)):
        return points[max(after - 1, 0)][1]
    (x0, y0), (x1, y1) = points[after - 1], points[after]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def read_band(chart, series):
    """Returns the upper edge and the lower, each from left to right."""
    canvas = chart.all("g", f"series s{series}")[0].all("svg")[0]
    canvas.content.reverse()
    points = read_curve(chart, series)
    canvas.content.reverse()
    return points[:len(points) // 2], points[len(points) // 2:][::-1]


@simulated_only
class Baseline(SweepCase):
    def test_a_paired_test_finds_what_the_intervals_hide(self):
        """The expected values are those of scipy.stats.ttest_rel."""
        section = {"cases": CASES, "seeds": 6, "baseline": "plain"}
        self.sweep(section)
        for label, losses in ("plain", [33.6, 28.5, 40.3, 30.2, 35.5, 99]), ("rounds", [34.3, 28.9, 40.6, 31.0, 35.9, None]):
            for run, loss in zip(self.runs_of(label), losses):
                edit_summary(run, test={"loss": loss}, status="completed" if loss else "diverged")
        done = self.sweep(section)
        plain, rounds = self.results()["plain"], self.results()["rounds"]
        self.assertClose([float(rounds[f"test_loss_{part}"]) for part in ("diff", "diff_ci95", "p")],
                         [0.52, 0.26918634023, 0.0058330606452], 1e-9)
        self.assertEqual([plain["test_loss_diff"], plain["test_loss_p"], rounds["baseline"]], ["0", "", "plain"])
        self.assertRegex(done.stdout, r"\nrounds +plain +\+0.520 ± 0.269 +0.0058\n")
        self.assertEqual(read_page(self.out / "report.html").table(1),
                         [{"combination": "rounds", "minus": "plain", "test loss": "+0.520 ± 0.269", "p": "0.0058"}])

    def test_equal_differences_are_shown_with_no_p(self):
        section = {"cases": CASES, "seeds": 2, "baseline": "plain"}
        self.sweep(section)
        for label, losses in ("plain", [3, 5]), ("rounds", [4, 6]):
            for run, loss in zip(self.runs_of(label), losses):
                edit_summary(run, test={"loss": loss})
        self.assertRegex(self.sweep(section).stdout, r"\nrounds +plain +\+1.00 ± 0.00\n")
        self.assertEqual(self.results()["rounds"]["test_loss_p"], "0")

    def test_each_combination_meets_the_baseline_with_its_grid_values_at_its_best(self):
        self.sweep({"cases": CASES, "grid": {"workers": [2, 3], "optimizer.lr": [1e-4, 0.02]}, "best_of": ["optimizer.lr"],
                    "baseline": "plain"})
        results = self.results()
        self.assertEqual(len(results), 8)
        for row in results.values():
            self.assertEqual(row["baseline"], f"plain, workers={row['workers']}, lr=0.02")
            self.assertClose([float(row["test_loss_diff"])], [float(row["test_loss"]) - float(results[row["baseline"]]["test_loss"])], 1e-7)
            self.assertEqual(row["test_loss_p"], "")

    def test_it_may_be_a_combination_and_adding_it_repeats_no_run(self):
        section = {"grid": {"policy": ["asgd", "sync_avg"]}, "seeds": 2}
        self.sweep(section)
        self.assertNotIn("test_loss_p", self.results()["asgd"])
        self.assertIn("finished already", self.sweep({**section, "baseline": "sync_avg"}).stderr)
        self.assertEqual(self.results()["asgd"]["baseline"], "sync_avg")
        self.assertRegex(self.sweep({"cases": CASES, "baseline": "plian"}, status=2).stderr, r"sweep.yaml:\d+:\d+: .*did you mean `plain`")


@simulated_only
class Sweeps(SweepCase):
    def test_rounds_bytes_the_weights_and_every_metric_follow_the_released_columns(self):
        section = {"cases": CASES, "seeds": 2, "target": {"loss": 2}}
        self.sweep(section)
        for seed, run in enumerate(self.runs_of("rounds")):
            edit_summary(run, metrics={f"m{i}": {"count": 9, "mean": i + seed, "last": -i} for i in range(40)})
        self.sweep(section)
        row, runs = self.results()["rounds"], self.runs_of("rounds")
        firsts = [next(m for m in run.metrics if float(m["test_loss"]) <= 2) for run in runs]
        wanted = {"rounds": [50], "rounds_to_target": [int(first["version"]) for first in firsts],
                  "bytes_to_target": [int(first["bytes_sent"]) for first in firsts],
                  "bytes_sent": [sum(run.summary["bytes"].values()) for run in runs],
                  "bytes_pushed": [run.summary["bytes"]["pushed"] for run in runs], "mean_m39": [39.5], "last_m39": [-39],
                  **{name: [run.summary[name] for run in runs] for name in ("weight_sparsity", "weight_kurtosis")}}
        self.assertClose([float(row[name]) for name in wanted], list(map(statistics.mean, wanted.values())), 1e-8)
        self.assertEqual(self.results()["plain"]["mean_m39"], "")
        shown = next(row for row in read_page(self.out / "report.html").table(1) if row["combination"] == "rounds")
        self.assertEqual(shown["rounds"], "50 ± 0")
        self.assertClose([float(shown["MB sent"].split()[0]) * 1e6 / wanted["bytes_sent"][0]], [1], 0.01)
        self.assertIn("rejected_share,folder,message,test_rmse,test_r2,rounds_to_target", (self.out / "runs.csv").read_text())

    def test_a_curve_is_the_mean_of_the_seeds_within_their_deviation(self):
        self.sweep({"seeds": 3}, policy="sync_avg", optimizer={"plugin": "sgd", "lr": 0.005})
        page = read_page(self.out / "report.html")
        for title, name, unit in ("virtual time", "time", 1), ("steps", "steps", 1), ("rounds", "version", 1), ("bytes", "bytes_sent", 1e3):
            chart = page.chart(f"Test RMSE against {title}")
            seeds = [[(float(row[name]) / unit, float(row["test_rmse"])) for row in run.metrics_from_step_0] for run in self.runs_of("base")]
            line, (upper, lower) = read_curve(chart, 0), read_band(chart, 0)
            # The median seed gives all of its points, and each other seed those beyond the ends of the seeds before it.
            counts = {len(first) + sum(x > first[-1][0] for x, _ in second)
                      + sum(x > max(first[-1][0], second[-1][0]) for x, _ in third)
                      for first, second, third in itertools.permutations(seeds)}
            self.assertEqual(line[0][0], 0)
            self.assertIn(len(line), counts if name == "time" else {len(seeds[0])})
            for (x, mean), (_, high), (_, low) in zip(line, upper, lower):
                values = [interpolate(x, seed) for seed in seeds]
                middle, deviation = statistics.mean(values), statistics.stdev(values)
                self.assertClose([mean, high, low], [middle, middle + deviation, middle - deviation], 0.01)

    def test_a_curve_ends_with_the_slowest_seed_at_the_mean_of_the_table(self):
        """The seeds fall from 9 to 1, 2 and 6 in straight lines. With many rows, the mean's tail is sampled."""
        self.sweep({"seeds": 3})
        for rows in 4, 3000:
            for run, seconds, last in zip(self.runs_of("base"), (4, 1, 2), (1, 2, 6)):
                edit_summary(run, test={"loss": last, "rmse": last})
                (run.folder / "metrics.initial.csv").unlink(missing_ok=True)
                (run.folder / "metrics.csv").write_text("time,steps,test_rmse\n" + "".join(
                    f"{seconds * i / rows},{seconds * i * 3000 // rows},{9 + (last - 9) * i / rows}\n" for i in range(rows + 1)))
            self.sspfw("report", self.out)
            page = read_page(self.out / "report.html")
            self.assertRegex(page.table()[0]["RMSE"], r"^3.00 ±")
            for title, unit in ("virtual time", 1), ("steps", 3000):
                line = read_curve(page.chart(f"Test RMSE against {title}"), 0)
                self.assertClose(line[-1], [4 * unit, 3], 0.01)
                self.assertLess(len(line), 750)
                self.assertClose([y for _, y in line],
                                 [interpolate(x / unit, [(0, 9), (1, 5.5), (2, 13 / 3), (4, 3)]) for x, _ in line], 0.01)

    def test_many_long_curves_with_bands_make_a_small_page(self):
        self.sweep({"grid": {"optimizer.lr": [0.001 * i for i in range(1, 22)]}, "seeds": 2}, policy="sync_avg",
                   eval={"every": 1}, train={**BASE["train"], "steps": 600})
        self.assertLess((self.out / "report.html").stat().st_size, SMALL)


class Files(ReportCase):
    def plots(self):
        return sorted(path.name for path in (self.folder / "page-plots").iterdir())

    def test_each_chart_is_a_file_with_its_legend_and_markers(self):
        page = self.report(self.fake("a", pushes=[(0, "accepted", 0, 1)]), self.fake(HOSTILE.replace("/", "")[:40], falling(20, 3)))
        self.assertEqual(len(self.plots()), len(page.all("figure")))
        for name in self.plots():
            elements = list(ElementTree.parse(self.folder / "page-plots" / name).iter())
            self.assertFalse([element.tag for element in elements if element.tag.endswith(("script", "img"))])
            self.assertLessEqual({element.get("href")[1:] for element in elements if element.get("href")},
                                 {element.get("id") for element in elements})
        plot = read_page(self.folder / "page-plots/test-loss-by-steps.svg")
        self.assertEqual([text.text for text in plot.all("text", "name")], [row["run"] for row in page.table()])
        self.assertClose([y for _, y in read_curve(plot.all("svg", "plot")[0], 1)], [row[3] for row in falling(20, 3)], 0.005)

    def test_earlier_plots_go_and_a_users_files_stay(self):
        self.report(self.fake("a"), self.fake("b"))
        self.write("page-plots/copy.svg", (self.folder / "page-plots/test-loss-by-time.svg").read_bytes())
        edited = self.write("page-plots/loss-by-time.svg", "<?xml?><svg/>")
        self.assertIn("1 plot not saved", self.sspfw("report", "a", "--out", "page.html").stderr)
        self.assertEqual([name for name in self.plots() if "loss" in name or "copy" in name],
                         ["copy.svg", "loss-by-steps.svg", "loss-by-time.svg"])
        self.assertEqual(edited.read_text(), "<?xml?><svg/>")


class Populations(ReportCase):
    def bars(self, chart):
        down = read_axis(chart, "end", "y1")
        return [round(down(float(top))) for top in re.findall(r"M\d+ \d+V([\d.]+)", chart.all("path", "bar")[0].attributes["d"])]

    def test_rows_by_class(self):
        folder = self.fake("a", classes=["cat", "<b>"])
        self.write("a/worker_rows.csv", "worker,class,rows\n0,0,30\n0,1,10\n1,1,80\n")
        page = self.report(folder)
        chart = page.chart("Rows of each class")
        names = {text.attributes["y"]: text.text for text in chart.all("text", "end")}
        self.assertEqual([(names[cell.attributes["y"]], cell.attributes["x"], cell.text) for cell in chart.all("text", "cell")],
                         [("cat", "25%", "30"), ("<b>", "25%", "10"), ("<b>", "75%", "80")])
        self.assertEqual([path.attributes["d"].count("M") for path in chart.all("path", "bar")], [1, 0, 1, 0, 0, 0, 0, 1])
        self.assertEqual(self.bars(page.chart("Rows of each worker")), [40, 80])

    def test_of_many_workers_and_classes_some_are_drawn_and_those_that_never_pushed_are_counted(self):
        workers = [{"worker": worker, "steps": int(worker == 4321)} for worker in range(6400)]
        folder = self.fake("a", pushes=[(4321, "accepted", 0, 1)], workers=6400, staleness={"per_worker": workers})
        self.write("a/worker_rows.csv", "worker,class,rows\n" + "".join(f"{w},{w // 200},{1 + w // 64}\n" for w in range(6400)))
        page = self.report(folder)
        self.assertEqual(self.bars(page.chart("Rows of each worker")), list(range(1, 101)))
        for text in "one in 64 is shown", "The first 20 classes", "6,399 of the 6,400 workers pushed no step":
            self.assertIn(text, page.text)
        self.assertEqual([row["worker"] for row in page.table()], ["4321"])
        self.assertIn("4321", page.chart("Timeline").text)

    def test_a_policys_metric_is_drawn_after_the_loss(self):
        folder = self.fake("a", version=2, metrics={"clients": {"count": 2, "mean": 8, "last": 9}})
        self.write("a/metrics.csv", "time,steps,version,test_loss,clients,bytes_sent\n1,50,1,2,7,100\n2,100,2,1,9,200\n")
        page = self.report(folder)
        self.assertEqual([heading.text for heading in page.all("h2")][:3], ["Loss", "clients", "Metrics"])
        self.assertEqual([(round(x), round(y)) for x, y in read_curve(page.chart("clients against rounds"), 0)], [(1, 7), (2, 9)])
        self.assertEqual(page.all("dt")[0].text, "test accuracy")

    def test_quantiles_in_place_of_lists(self):
        doubled = [2 * percentile for percentile in range(101)]
        for quantiles, wanted in (doubled, {"mean staleness": "100"}), ({"steps": doubled, "max": [7] * 101}, {"steps": "100", "max": "7"}):
            folder = self.fake("a", pushes=[(9999999, "accepted", 0, 1), (5, "accepted", 0, 2)], staleness={"per_worker_quantiles": quantiles})
            self.write("a/summary.json", {**json.loads((folder / "summary.json").read_text()), "workers": 10 ** 7})
            self.write("a/worker_rows.csv", "percentile,class,rows\n" + "".join(
                f"{percentile},{label},{percentile + 10}\n" for label in ("", 0) for percentile in range(101)))
            page = self.report(folder)
            self.assertIn({"percentile of the workers": "50", **wanted}, page.table())
            self.assertEqual(self.bars(page.chart("Rows of each worker")), list(range(10, 111)))
            self.assertIn("the first 2 to push, of 10,000,000 workers", page.text)
