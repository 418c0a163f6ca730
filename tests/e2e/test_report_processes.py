"""The report's section on the processes of a served run."""
import re
import signal
import xml.etree.ElementTree

import test_report
from problems import wait_until
from served import Serving, needs_zeromq
from test_report import HOSTILE, ReportCase, read_axis, read_page

HEADER = "time,event,process,worker,detail\n"
EVENTS = HEADER + """\
0,joined,1,,"pid 7 on a, with 2 threads"
0,hosts,1,0,
0,hosts,1,1,
2,joined,2,,pid 8 on b
2,hosts,2,1,
4,lost,1,,"it failed: a ""quoted"" word,
and a second line"
5,hosts,2,0,
5.5,an event of a later release,,,
6,joined,3,,pid 9 on c
7,left,2,,
7,hosts,3,0,
7,hosts,3,1,
8,resumed,,,
8,joined,4,,pid 9 on c
8,hosts,4,0,
8,hosts,4,1,
"""


def percent(element, attribute):
    return float(element.attributes[attribute].rstrip("%"))


def read_processes(page):
    """Returns {process: (start, end, what the legend calls its marker)}, for those that have a label."""
    chart = page.chart("When each process")
    time = read_axis(chart, "mid", "x1")
    legend = {use.attributes["href"]: item.text for item in page.all("ul")[-1].all("li") for use in item.all("use")}
    markers = {int(use.attributes["y"]): legend[use.attributes["href"]] for use in chart.all("use")}
    labels = {int(text.attributes["y"]) - 4: int(text.text) for text in chart.all("text", "end")}
    return {labels[y]: (round(time(percent(line, "x1")), 1), round(time(percent(line, "x2")), 1), markers.get(y))
            for line in chart.all("line", "lane") if (y := int(line.attributes["y1"])) in labels}


def read_hosts(page):
    """Returns {worker: [(start, end, the number written on the bar)]}."""
    chart = page.chart("Which process hosted")
    time = read_axis(chart, "mid", "x1")
    bars = sorted((int(y) + 4, int(left) / 20, (int(left) + int(width)) / 20) for path in chart.all("path")
                  for left, y, width in re.findall(r"M(\d+) (\d+)h(\d+)", path.attributes["d"]))
    numbers = [(int(text.attributes["y"]), percent(text, "x"), int(text.text)) for text in chart.all("text", "cell")]
    return {int(label.text): [(round(time(left), 1), round(time(right), 1),
                               next((number for row, x, number in numbers if row == y and left < x < right), None))
                              for y, left, right in bars if y == int(label.attributes["y"])]
            for label in chart.all("text", "end")}


def read_totals(page):
    return {item.all("dt")[0].text: item.all("dd")[0].text for item in page.all("dl")[-1].all("div")}


class MadeUp(ReportCase):
    def page(self, events, **summary):
        folder = self.fake("a", **{"executor": "serve", "train_seconds": 10, **summary})
        self.write("a/processes.csv", events)
        return self.report(folder)

    def test_processes_and_hosts_read_back_from_their_axes(self):
        page = self.page(EVENTS, processes={"joined": 4, "left": 1, "lost": 1, "steps_repeated": 1200})
        self.assertEqual(read_processes(page), {1: (0, 4, "lost"), 2: (2, 7, "left"), 3: (6, 8, "the server stopped"),
                                                4: (8, 10, None)})
        self.assertEqual(read_hosts(page), {0: [(0, 4, 1), (5, 7, 2), (7, 8, 3), (8, 10, 4)],
                                            1: [(0, 2, 1), (2, 7, 2), (7, 8, 3), (8, 10, 4)]})
        self.assertEqual(read_totals(page), {"processes joined": "4", "left": "1", "lost": "1", "steps repeated": "1,200"})
        self.assertEqual(page.table(-1)[0], {"process": "1", "name": "pid 7 on a, with 2 threads", "joined (s)": "0",
                                             "ended (s)": "4", "how": "lost",
                                             "reason": 'it failed: a "quoted" word,\nand a second line'})
        for name in "processes", "hosts":
            xml.etree.ElementTree.parse(self.folder / f"page-plots/{name}.svg")

    def test_the_file_may_be_ahead_of_the_summary_or_end_before_the_run(self):
        self.assertEqual(read_processes(self.page(EVENTS, train_seconds=3))[3], (6, 8, "the server stopped"))
        self.assertEqual(read_processes(self.page(EVENTS, executor="threads"))[4][:2], (8, 8))

    def test_a_run_that_was_not_served_has_no_such_section(self):
        self.assertNotIn("Processes", self.report(self.fake("a")).text)

    def test_thousands_of_processes_give_a_small_page(self):
        rows = [f"{number / 400},{event}\n" for number in range(1, 4001) for event in [
            f"joined,{number},,{'x' * 200}", *[f"hosts,{number},{worker}," for worker in range(20)],
            *[f"lost,{number - 1},,{'y' * 200}"] * (number > 1)]]
        page = self.page(HEADER + "".join(rows), workers=20)
        self.assertIn("One process in 34 is shown", page.text)
        self.assertIn("The first 16 of 20 workers", page.text)
        self.assertLess(int(page.chart("When each process").attributes["height"]), 610)
        processes = read_processes(page)
        self.assertGreater(max(processes), 3800)
        for number, (start, _, _) in processes.items():
            self.assertAlmostEqual(start, number / 400, delta=0.06)
        self.assertEqual(read_hosts(page)[15][-1][1], 10)

    def test_a_row_that_was_cut_short_is_ignored(self):
        for end in "4,lo", 'a ""quoted"', "word,\n", "second line":
            page = self.page(EVENTS[:EVENTS.index(end) + len(end)])
            self.assertEqual(read_processes(page), {1: (0, 10, None), 2: (2, 10, None)})
            self.assertEqual(page.all("p", "alert"), [])
        for events in "", HEADER:
            self.assertIn("No process has joined", self.page(events).text)
        self.assertEqual(list(read_processes(self.page(HEADER + "0,joined,1,,\n0,hosts,1,0,\n", train_seconds=0))), [1])

    def test_the_charts_stop_at_a_damaged_row_and_name_it(self):
        before, after = EVENTS.split("5,hosts,2,0,\n")
        for row, message in (("5,hosts,2", "this row has 3"), ("x,left,2,,", "`x` is not a number"),
                             ("-1,left,2,,", "`-1` is not a time"), ("1e999,left,2,,", "`1e999` is not a time"),
                             ("5,hosts,1,0,", "process `1` has not joined, or is gone"), ("5,left,,,", "has not joined"),
                             ("5,hosts,2,-1,", "`-1` is not the number of a worker"), ("\0", "this is not text"),
                             ("5,joined,2,,", "`2` is not the number of a new process"), ("5,left,2,," + "x" * 5000, "over 4096")):
            with self.subTest(message):
                page = self.page(f"{before}{row}\n{after}")
                self.assertRegex(page.all("p", "alert")[0].text, f"processes.csv:9: .*{message}")
                self.assertEqual(read_processes(page), {1: (0, 4, "lost"), 2: (2, 4, None)})
        for events in "a,b\n1,2\n", HEADER + '0,joined,1,,"' + "\n" * 5000:
            self.assertIn("There are no charts", self.page(events).all("p", "alert")[0].text)

    def test_details_stay_text(self):
        detail = '"' + HOSTILE.replace('"', '""') + '"'
        page = self.page(f"{HEADER}0,joined,1,,{detail}\n1,lost,1,,{detail}\n")
        test_report.UntrustedText.assert_inert(self, page)
        self.assertEqual([page.table(-1)[0][column][:60] for column in ("name", "reason")], [HOSTILE[:60]] * 2)


@needs_zeromq
class RealRun(Serving):
    def test_the_page_has_the_processes_that_were_killed_and_terminated(self):
        run = self.served({"workers": 2, "model": "linear", "dataset": "synthetic",
                           "train": {"steps": 10**9, "delay": {"type": "constant", "mean": 0.002}}})
        run.serve()
        processes = []
        for number, signum in enumerate([signal.SIGKILL, signal.SIGTERM, None], 1):
            processes.append(run.join())
            wait_until(lambda: run.hosts == {0: number, 1: number})
            if signum:
                processes[-1].send_signal(signum)
                processes[-1].wait()
        run.server.terminate()
        page = read_page(run.finish(143).folder / "report.html")
        self.assertEqual([(row["name"].split()[1], row["how"]) for row in page.table(-1)],
                         [(str(process.pid), how) for process, how in zip(processes, ["lost", "left", ""])])
        self.assertEqual([marker for _, _, marker in read_processes(page).values()], ["lost", "left", None])
        self.assertEqual(list(read_hosts(page)), [0, 1])
        self.assertEqual(list(read_totals(page).values())[:3], ["3", "1", "1"])
