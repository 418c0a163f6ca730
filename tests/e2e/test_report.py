"""report.html and `sspfw report`. Most run folders here are written by the tests, so that what a page must show is known."""
import json
import math
import os
import re
import shutil
import subprocess
import unittest
from html.parser import HTMLParser
from pathlib import Path

from harness import SANITIZED, SSPFW, Case

METRICS = "time,steps,version,lr,train_loss,test_loss,test_accuracy,validation_loss,weight_norm\n"
TRACE = "time,worker,base_version,version,steps,verdict,loss,transit,server,started,finished\n"
HOSTILE = "<img src=x onerror=\"document.title='hit'\">&amp;<script>document.title='hit'</script>"
SMALL = 300_000
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Element:
    def __init__(self, tag, attributes, parent):
        self.tag, self.attributes, self.parent, self.content = tag, dict(attributes), parent, []

    @property
    def text(self):
        return "".join(part if isinstance(part, str) else part.text for part in self.content)

    def all(self, tag=None, classes=""):
        found = []
        for part in self.content:
            if isinstance(part, Element):
                if tag in (None, part.tag) and set(classes.split()) <= set(part.attributes.get("class", "").split()):
                    found.append(part)
                found += part.all(tag, classes)
        return found

    def chart(self, label):
        return next(svg for svg in self.all("svg") if svg.attributes.get("aria-label", "").startswith(label))

    def table(self, index=0):
        header, *rows = [[cell.text.strip() for cell in row.content if isinstance(cell, Element)]
                         for row in self.all("table")[index].all("tr")]
        return [dict(zip(header, row)) for row in rows]


class Parser(HTMLParser):
    """Builds Elements. As in a browser, a row or a cell ends where the next begins."""

    def __init__(self, text):
        super().__init__()
        self.root = self.open = Element("", {}, None)
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        while tag in ("td", "th", "tr") and self.open.tag in ("td", "th", tag):
            self.open = self.open.parent
        self.open.content.append(Element(tag, attributes, self.open))
        if tag != "meta":
            self.open = self.open.content[-1]

    def handle_endtag(self, tag):
        while self.open.tag != tag:
            self.open = self.open.parent
        self.open = self.open.parent

    def handle_data(self, data):
        self.open.content.append(data)


def read_page(path):
    return Parser(path.read_text(encoding="utf-8")).root


def in_chromium(path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", f"--user-data-dir={path.parent / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run([CHROMIUM, *flags, "--dump-dom", path.as_uri()],
                          capture_output=True, encoding="utf-8", timeout=120, check=True)
    return Parser(done.stdout).root


def tick_value(label):
    return float(label.rstrip("%kM")) * {"%": 0.01, "k": 1e3, "M": 1e6}.get(label[-1], 1)


def read_axis(chart, group, coordinate):
    """Reads an axis from its ticks, as a person would. Returns a function from position to value."""
    ticks = chart.all("g", group)[0]
    positions = [float(line.attributes[coordinate].rstrip("%")) for line in ticks.all("line", "grid")]
    values = [tick_value(text.text) for text in ticks.all("text")[:len(positions)]]
    share = lambda position: (position - positions[0]) / (positions[-1] - positions[0])
    if group == "end" and "log scale" in chart.text:
        return lambda position: values[0] * (values[-1] / values[0]) ** share(position)
    return lambda position: values[0] + (values[-1] - values[0]) * share(position)


def read_curve(chart, series):
    across, down = read_axis(chart, "mid", "x1"), read_axis(chart, "end", "y1")
    canvas = chart.all("g", f"series s{series}")[0].all("svg")[0]
    width, height = map(int, canvas.attributes["viewbox"].split()[2:])
    moves = list(map(int, canvas.all("path")[0].attributes["d"][1:].split()))
    return [(across(100 * sum(moves[0:end:2]) / width),
             down(int(chart.attributes["height"]) * sum(moves[1:end:2]) / height))
            for end in range(2, len(moves) + 1, 2)]


def open_files(process):
    try:
        return [link.readlink() for link in Path(f"/proc/{process}/fd").iterdir()]
    except FileNotFoundError:  # one was closed meanwhile
        return []


def falling(rows, speed=1.0):
    return [(i / 10, 100 * i, 1 + 1.5 * math.exp(-speed * i / 10), 1.1 + math.exp(-speed * i / 10),
             0.9 - 0.8 * math.exp(-speed * i / 10), 3 + speed * i / rows) for i in range(rows)]


class ReportCase(Case):
    def fake(self, folder, rows=None, pushes=None, workers=2, histogram=(1, 0, 3), config="seed: 1\n", **summary):
        """`rows`: time, steps, train loss, test loss, accuracy, norm. `pushes`: worker, verdict, started, finished."""
        rows = falling(20) if rows is None else rows
        self.write(f"{folder}/metrics.csv", METRICS + "".join(
            f"{time},{steps},{steps},0.1,{train},{test},{accuracy},,{norm}\n"
            for time, steps, train, test, accuracy, norm in rows))
        if pushes is not None:
            self.write(f"{folder}/trace.csv", TRACE + "".join(
                f"{finished},{worker},0,0,1,{verdict},1,0,model,{started},{finished}\n"
                for worker, verdict, started, finished in pushes))
        per_worker = [{"mean": w / 2, "median": w, "max": 2 * w, "accepted": 1000 + w, "rejected": w, "invalid": 0,
                       "steps": 1000 + 2 * w, "compute_seconds": 3, "wait_seconds": 1} for w in range(workers)]
        self.write(f"{folder}/config.yaml", config)
        self.write(f"{folder}/summary.json", {
            "format": 1, "status": "completed", "name": "made-up", "policy": "ssp", "executor": "threads", "seed": 1,
            "workers": workers, "steps": 1234567, "train_seconds": 12.5, "waiting_share": 0.25, "rejected_share": 0,
            "test": {"loss": 0.34567, "accuracy": 0.8791},
            "staleness": {"histogram": histogram, "combined": {"mean": 1.5}, "per_worker": per_worker}, **summary})
        return self.folder / folder

    def report(self, *folders):
        path = self.folder / "page.html"
        self.sspfw("report", *folders, "--out", path)
        self.assertLess(path.stat().st_size, SMALL)
        self.assertNotRegex(path.read_text(encoding="utf-8").split("<body>")[1], r"\b(nan|inf)\b|\(null\)")
        return read_page(path)


class OneRun(ReportCase):
    def test_headline_workers_and_config(self):
        page = self.report(self.fake("a", config="seed: 1 # <b>\n"))
        tiles = {item.all("dt")[0].text: item.all("dd")[0].text for item in page.all("dl")[0].all("div")}
        self.assertEqual(tiles, {"test accuracy": "87.9%", "test loss": "0.3457", "time (s)": "12.5",
                                   "steps": "1,234,567", "mean staleness": "1.5", "time spent waiting": "25.0%",
                                   "steps rejected": "0.0%"})
        self.assertEqual(page.table()[1], {"worker": "1", "steps": "1,002", "accepted pushes": "1,001", "rejected": "1",
                                           "mean staleness": "0.5", "median": "1", "max": "2", "waiting": "25.0%"})
        self.assertEqual(page.all("pre")[0].text, "seed: 1 # <b>\n")
        self.assertIn("has no trace.csv", page.text)
        self.assertNotIn("virtual", page.all("body")[0].text)

    def test_curves_read_back_from_their_axes(self):
        rows = falling(20)
        page = self.report(self.fake("a", rows, virtual_time=True))
        for label, series, x, y in (("Loss against virtual time", 0, 0, 3), ("Loss against steps", 1, 1, 2),
                                    ("Test accuracy against steps", 0, 1, 4), ("Norm of the weights", 0, 0, 5)):
            points = read_curve(page.chart(label), series)
            self.assertClose([point[0] for point in points], [row[x] for row in rows], 0.01)
            self.assertClose([point[1] for point in points], [row[y] for row in rows], 0.005)

    def test_downsampling_keeps_spikes_on_a_log_scale(self):
        rows = [(i, i, {12345: 1000, 23456: 0.001}.get(i, 1), "", "", "") for i in range(30000)]
        chart = self.report(self.fake("a", rows)).chart("Loss against steps")
        self.assertIn("log scale", chart.text)
        points = read_curve(chart, 1)
        (high_at, high), (low_at, low) = max(points, key=lambda p: p[1]), min(points, key=lambda p: p[1])
        self.assertClose([high_at, low_at], [12345, 23456], 0.002)
        self.assertClose([high / 1000, low / 0.001], [1, 1], 0.03)

    def test_histogram_bars_are_shares_of_pushes(self):
        chart = self.report(self.fake("a", histogram=[1, 0, 3])).chart("Histogram")
        across, down = read_axis(chart, "mid", "x1"), read_axis(chart, "end", "y1")
        bars = re.findall(r"M(\d+) \d+V([\d.]+)H(\d+)", chart.all("path", "bar")[0].attributes["d"])
        found = [value for left, top, right in bars for value in (across((int(left) + int(right)) / 40), down(float(top)))]
        self.assertClose(found, [0, 0.25, 2, 0.75], 0.01)

    def test_timeline_positions_work_and_marks_what_was_rejected(self):
        pushes = [(0, "accepted", 0, 1), (1, "rejected", 0, 4), (0, "accepted", 4, 5), (1, "accepted", 4, 8)]
        chart = self.report(self.fake("a", pushes=pushes)).chart("Timeline")
        spans = lambda classes: [(int(left) / 250, int(width) / 250) for left, width in
                                 re.findall(r"M(\d+) \d+h(\d+)", chart.all("path", classes)[0].attributes["d"])]
        self.assertEqual(sorted(spans("lane s0") + spans("lane s5")), [(0, 1), (4, 1), (4, 4)])
        self.assertEqual(spans("wasted"), [(0, 4)])

    def test_a_huge_run_gives_a_small_page_that_says_what_it_shows(self):
        pushes = [(i % 10000, "accepted", i // 10000, i // 10000 + 0.5) for i in range(30000)]
        page = self.report(self.fake("a", falling(5000), pushes, 10000, [1] * 100000, "# padding\n" * 50000))
        self.assertIn("the first 16 of 10,000 workers", page.text)
        self.assertIn("2000 to a bar", page.text)
        self.assertEqual([row["worker"] for row in page.table()][::31], ["9999", "0"])

    def test_odd_values_are_drawn_or_left_out(self):
        for index, values in enumerate(([], [1], [0, 0], [2, 2], [-3, 5], [0, 1e-9, 5], ["nan", "inf", ""],
                                        [1e-320, 1e-310], [1e299, -1e299], [1e-280, 1e299], [1, 1 + 1e-15])):
            with self.subTest(values):
                rows = [(value, value, value, value, value, value) for value in values]
                page = self.report(self.fake(f"odd{index}", rows, [], histogram=[], test=None, train_seconds=None))
                self.assertEqual("There are no curves" in page.text, index in (0, 6))

    def test_a_diverged_run_says_why_and_marks_its_last_value(self):
        rows = [(0, 0, 1, 1, "", 1), (1, 10, 1e30, 1e20, "", 1e9), (2, 20, "", "", "", "")]
        page = self.report(self.fake("a", rows, status="diverged", message="the weights are no longer finite"))
        self.assertEqual(page.all("p", "alert")[0].text, "the weights are no longer finite")
        self.assertIn("#end", [use.attributes["href"] for use in page.chart("Loss").all("use")])

    def test_a_last_row_that_was_cut_short_is_ignored(self):
        folder = self.fake("a", falling(3))
        with open(folder / "metrics.csv", "a") as file:
            file.write("0.3,300,30")
        self.assertEqual(len(read_curve(self.report(folder).chart("Loss"), 0)), 3)


class RealRun(Case):
    def test_a_run_writes_a_page_that_agrees_with_its_files(self):
        run = self.train({"workers": 3, "model": "linear", "policy": "asgd", "executor": "sim", "train": {"steps": 90},
                          "eval": {"every": 10}, "dataset": {"plugin": "synthetic", "test_fraction": 0.2, "noise": 1}})
        page = read_page(run.folder / "report.html")
        self.assertClose([y for _, y in read_curve(page.chart("Loss against virtual time"), 0)],
                         [float(row["test_loss"]) for row in run.metrics_from_step_0], 0.03)
        self.assertEqual([int(row["steps"]) for row in page.table()],
                         [worker["steps"] for worker in run.summary["staleness"]["per_worker"]])
        self.assertEqual(sum(path.attributes["d"].count("h") for path in page.chart("Timeline").all("path")), 90)
        self.assertEqual(page.all("pre")[0].text, (run.folder / "config.yaml").read_text())


class Comparison(ReportCase):
    def test_runs_are_told_apart_by_folder_and_by_setting(self):
        first = self.fake("x/out", config="optimizer: {plugin: sgd, lr: 0.1}\nseed: 1\n")
        second = self.fake("y/out", falling(20, 3), config="optimizer: {plugin: sgd, lr: 0.5}\nseed: 1\n", virtual_time=True)
        page = self.report(first, f"{second}/")
        self.assertEqual([(row["run"], row["time (s)"], row["virtual time (s)"]) for row in page.table()],
                         [("x/out", "12.5", "–"), ("y/out", "–", "12.5")])
        self.assertEqual([item.text for item in page.all("ul")[0].all("li")], ["x/out", "y/out (virtual)"])
        self.assertEqual(page.table(-1), [{"run": "x/out", "optimizer.lr": "0.1"}, {"run": "y/out", "optimizer.lr": "0.5"}])
        self.assertClose([y for _, y in read_curve(page.chart("Test loss"), 1)], [row[3] for row in falling(20, 3)], 0.005)

    def test_a_diverged_run_does_not_flatten_the_others(self):
        wild = self.fake("wild", [(0, 0, 2, 2, "", 1), (1, 10, 1e30, 1e30, "", 1)], status="diverged")
        self.assertNotIn("log scale", self.report(self.fake("calm"), wild).chart("Test loss").text)

    def test_among_many_one_bad_run_leaves_the_chart_and_is_named(self):
        bad = self.fake("bad", [(0, 0, 9, 9, "", 1), (1, 10, 8, 8, "", 1)])
        page = self.report(*[self.fake(f"good{index}") for index in range(7)], bad)
        self.assertLess(read_axis(page.chart("Test loss"), "end", "y1")(0), 3)
        self.assertEqual([item.text for item in page.all("ul")[0].all("li")][-2:], ["good6", "bad (ends above the chart)"])

    def test_very_many_runs_give_a_small_page(self):
        rows = [(i, i, *[1 + i * 7919 % 101] * 4) for i in range(400)]
        pushes = [(i % 20, "rejected", i // 20, i // 20 + 0.5) for i in range(1200)]
        self.fake("0", rows, pushes, 20, list(range(500)), "# padding\n" * 3000)
        for index in range(1, 105):
            (self.folder / f"a-long-name-for-the-run-{index}").symlink_to("0")
        page = self.report(*sorted(self.folder.iterdir()))
        self.assertIn("Only the first 100 of the 105 runs", page.text)
        self.assertEqual(len(page.chart("Test loss").all("g", "series")), 20)

    def test_default_paths(self):
        self.sspfw("report", self.fake("a"))
        self.assertEqual(read_page(self.folder / "a/report.html").all("h1")[0].text, "made-up")
        self.assertFalse((self.folder / "report.html").exists())
        self.sspfw("report", "a", self.fake("b"))
        self.assertEqual(read_page(self.folder / "report.html").all("h1")[0].text, "Comparison of 2 runs")


class BadInput(ReportCase):
    def test_damaged_files_are_named_and_the_old_page_stays(self):
        cases = (("summary.json", '{"format": 1,\n "status', "summary.json:2: the file is damaged"),
                 ("summary.json", '{"format": 2, "status": "completed"}', "does not have `format` 1"),
                 ("summary.json", "[1]", "does not have `format` 1"),
                 ("summary.json", '{"format": 1}', "has no `status`"),
                 ("metrics.csv", "a,b\n1,2\n", "metrics.csv:1: there is no column `time`"),
                 ("metrics.csv", METRICS + "0,0,0,0,4O,,,,\n", "metrics.csv:2: column `train_loss`: `4O` is not a number"),
                 ("metrics.csv", METRICS + "0,0\n", "metrics.csv:2: the header has 9 fields, but this row has 2"),
                 ("metrics.csv", METRICS + "0" * 9000 + "\n", "metrics.csv:2: this is not text"),
                 ("trace.csv", b"\0\xff\n\0\n", "trace.csv:1: this is not text"))
        self.report(self.fake("good"))
        old = self.folder / "page.html"
        before = old.read_bytes()
        for index, (name, content, message) in enumerate(cases):
            with self.subTest(message):
                folder = self.fake(f"bad{index}")
                self.write(folder / name, content)
                self.assertIn(message, self.sspfw("report", folder, "--out", old, status=2).stderr)
                self.assertEqual(old.read_bytes(), before)
                self.assertEqual(list(self.folder.glob("*.partial")), [])

    def test_only_an_earlier_report_or_an_empty_file_is_replaced(self):
        first, second = self.fake("a"), self.fake("b")
        mine = self.write("report.html", "<!DOCTYPE html>\n<title>My own report</title>")
        inside = self.write("a/report.html", "notes")
        for path, arguments in ((mine, [first, second]), (inside, [first]),
                                (first / "metrics.csv", [first, "--out", first / "metrics.csv"])):
            before = path.read_bytes()
            self.assertIn("is not a report by sspfw", self.sspfw("report", *arguments, status=2).stderr)
            self.assertEqual(path.read_bytes(), before)
        self.write("page.html", "")
        self.assertEqual(self.report(first).all("h1")[0].text, "made-up")
        self.assertEqual(self.report(first, second).all("h1")[0].text, "Comparison of 2 runs")

    def test_a_report_that_is_killed_leaves_no_file(self):
        folder = self.fake("a", falling(50000))
        command = [SSPFW, "report", *[folder] * 20, "--out", self.folder / "page.html"]
        with subprocess.Popen(command) as report:
            while not any(path.name == "metrics.csv" for path in open_files(report.pid)):
                self.assertIsNone(report.poll())
            report.kill()
        self.assertEqual(list(self.folder.glob("*.partial")), [])

    def test_members_of_the_wrong_type_are_left_out(self):
        staleness = {"histogram": ["x", -1, None], "per_worker": [3, {"mean": "x"}], "combined": 7}
        folder = self.fake("a", pushes=[(-1, "x", 0, 1), (0, "accepted", 5, 1)], staleness=staleness, test=[], name=3)
        self.assertIn("made no pushes", self.report(folder).text)

    def test_wrong_paths(self):
        self.assertIn("there is no folder", self.sspfw("report", "nowhere", status=2).stderr)
        self.assertIn("has no summary.json", self.sspfw("report", ".", status=2).stderr)
        self.sspfw("report", status=2)
        folder = self.fake("a")
        self.assertIn("cannot write", self.sspfw("report", folder, "--out", "no/such/page.html", status=1).stderr)
        os.mkfifo(folder / "trace.csv")
        self.assertIn("is there already", self.sspfw("report", folder, "--out", folder / "trace.csv", status=2).stderr)
        self.assertIn("not a plain file", self.sspfw("report", folder, status=2).stderr)


class UntrustedText(ReportCase):
    def hostile_runs(self):
        name = HOSTILE.replace("/", "")[:40]
        return [self.fake(folder, name=HOSTILE[:50], policy=HOSTILE, executor=HOSTILE, status=HOSTILE, message=HOSTILE,
                          pushes=[(0, HOSTILE, 0, 1)], config=json.dumps({HOSTILE: folder, "x": "</pre>" + HOSTILE}))
                for folder in (name, "'><b>")]

    def assert_inert(self, page):
        self.assertEqual([element.tag for element in page.all() if element.tag in ("script", "img", "b", "link")], [])
        self.assertNotEqual(page.all("title")[0].text, "hit")
        for element in page.all():
            self.assertFalse([name for name in element.attributes if name.startswith("on") or name == "src"])
            self.assertEqual(element.attributes.get("href", "#")[0], "#")

    def test_it_stays_text(self):
        runs = self.hostile_runs()
        self.assert_inert(self.report(*runs))
        page = self.report(runs[0])
        self.assert_inert(page)
        self.assertEqual(page.all("p", "alert")[0].text, HOSTILE)

    @unittest.skipIf(SANITIZED, "the page is the same in a plain build")
    @unittest.skipUnless(CHROMIUM, "Chromium is not installed")
    def test_chromium_sees_charts_and_text(self):
        runs = self.hostile_runs()
        self.report(*runs)
        page = in_chromium(self.folder / "page.html")
        self.assert_inert(page)
        self.assertEqual([row["run"] for row in page.table()], [run.name for run in runs])
        self.assertEqual(len(page.all("figure")), 12)
        self.assertClose([y for _, y in read_curve(page.chart("Test loss"), 1)], [row[3] for row in falling(20)], 0.005)

    @unittest.skipIf(SANITIZED, "the page is the same in a plain build")
    @unittest.skipUnless(CHROMIUM, "Chromium is not installed")
    def test_chromium_sees_long_ticks_clear_of_the_title_of_their_axis(self):
        self.report(self.fake("a", [(i, i, 1, 1, 0.9066 + i / 1e4, 1.0001e-5 + i / 1e9) for i in range(9)]))
        measure = """<script>for (const ticks of document.querySelectorAll('g.end')) {
            const title = ticks.nextSibling.getBoundingClientRect(), figure = ticks.closest('figure');
            const left = Math.min(...[...ticks.querySelectorAll('text')].map(text => text.getBoundingClientRect().left));
            figure.dataset.gap = left - title.right;
            figure.dataset.indent = title.left - figure.getBoundingClientRect().left;
        }</script>"""
        text = re.sub("<meta http-equiv=Content-Security-Policy.*", "", (self.folder / "page.html").read_text())
        page = in_chromium(self.write("measured.html", text.replace("</body>", measure + "</body>")))
        self.assertIn("90.66%", page.text)
        self.assertIn("1.0002e-5", page.text)
        figures = [figure.attributes for figure in page.all("figure") if "data-gap" in figure.attributes]
        self.assertEqual(len(figures), 7)
        self.assertGreaterEqual(min(float(figure["data-gap"]) for figure in figures), 3)
        self.assertGreaterEqual(min(float(figure["data-indent"]) for figure in figures), -3)
