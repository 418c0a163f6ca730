"""Runs the manual, each page in an empty folder with a copy of examples/ whose runs are cut short.

An `sh` block is run, unless the line before it is `<!-- not run: REASON -->`. A command that ends with `# exits with N` must.
A `c` or `yaml` block that starts by naming a file is written there. Any other `yaml` block is laid over a small config, and
checked or, if it is a whole one, run.
"""
import os
import re
import shutil
import subprocess
import unittest
import urllib.parse

import yaml

from cluster import mpi_missing
from harness import BUILD, SOURCE, Case
from images import write_images
from served import zeromq_missing

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md")), *sorted(SOURCE.glob("examples/*/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))^```", re.M)
FILE_NAME = re.compile(r"/\* (\w+\.c):|# ([\w-]+\.yaml)\n")
SMALL = {"dataset": {"plugin": "synthetic", "rows": 64, "features": 4}, "model": "linear", "train": {"steps": 10}}
MPI_SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_pml": "ob1",
                "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_rmaps_base_oversubscribe": "1"}


class Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, as sspfw does."""


Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+e[-+]?\d+$"), list("0123456789"))


def anchors(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


def runnable_blocks(page):
    """Returns (language, body) for each block that is run or written to a file."""
    return [(language, body) for not_run, language, body in BLOCK.findall(page.read_text(encoding="utf-8"))
            if FILE_NAME.match(body) or language in ("sh", "yaml") and not not_run]


class Text(unittest.TestCase):
    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = urllib.parse.unquote(link).partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_readme_lists_every_page(self):
        for page in SOURCE.glob("docs/*.md"):
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text(encoding="utf-8"))

    def test_no_command_hides_in_a_block_that_is_not_run(self):
        for page in PAGES:
            for _, language, body in BLOCK.findall(page.read_text(encoding="utf-8")):
                for line in body.splitlines() if language != "sh" else []:
                    if re.match(r"(\$ )?(sspfw|cc|make|mpirun) ", line):
                        self.assertRegex(line, r"\b(CONFIG|RUN)\b", f"{page.name}: only a usage line may stand here")


class Pages(Case):
    def shorten(self, config):
        if config.get("dataset", {}).get("plugin") in ("idx", "cifar"):
            config["dataset"]["dir"] = str(self.folder / "images")
            config["train"]["steps"] = 24
        if config.get("dataset", {}).get("plugin") == "text":
            config["dataset"]["train"] = "/usr/share/common-licenses/GPL-3"
            config["train"]["steps"] = 4
        config["train"].setdefault("steps", 10**9)
        config["train"]["steps"] = min(int(config["train"]["steps"]), 2000)
        if "sweep" in config:
            config["sweep"]["seeds"] = 1
        return config

    def prepare(self):
        write_images(self, train_rows=500)
        shutil.copytree(SOURCE / "examples", self.folder / "examples", copy_function=shutil.copyfile)
        for path in [self.folder / "examples", *self.folder.glob("examples/*/")]:
            path.chmod(0o755)
        for path in [*self.folder.glob("examples/*.yaml"), *self.folder.glob("examples/rl/*.yaml"),
                     *self.folder.glob("examples/networks/*.yaml"), *self.folder.glob("examples/federated/*.yaml")]:
            path.write_text(yaml.safe_dump(self.shorten(yaml.load(path.read_text(encoding="utf-8"), Loader)), sort_keys=False))
        self.write("config.yaml", SMALL)
        self.write("sspfw.pc", f"Name: sspfw\nDescription: unbuilt\nVersion: 0\nCflags: -I{SOURCE}/include\n")
        (self.folder / "build").symlink_to(BUILD)
        self.cwd = self.folder

    def run_commands(self, body):
        if re.search(r"\b(mpirun|launch)\b", body) and mpi_missing():
            self.skipTest(mpi_missing())
        if "sspfw serve" in body and zeromq_missing():
            self.skipTest(zeromq_missing())
        script = re.sub(r"^(.*?) +# exits with (\d+)$", r"code=0; \1 || code=$?; [ $code = \2 ]", body, flags=re.M)
        script = f"trap 'jobs -pr | xargs -r kill' EXIT\n{script}"
        result = subprocess.run(["bash", "-o", "pipefail", "-ec", f"{script}\npwd >{self.folder}/here"], cwd=self.cwd, timeout=600,
                              stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
                              env={**os.environ, **MPI_SETTINGS, "PATH": f"{BUILD}:{os.environ['PATH']}", "MAKEFLAGS": "",
                                   "PKG_CONFIG_PATH": str(self.folder), "TMPDIR": str(self.folder)})
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.cwd = self.folder / (self.folder / "here").read_text().strip()

    def try_config(self, body):
        block = yaml.load(body, Loader)
        complete = "train" in block and ("model" in block or "servers" in block)
        config = block if complete else {**SMALL, **block}
        dataset = config.get("dataset", {})
        if dataset.get("plugin") in ("idx", "cifar"):
            dataset["dir"] = "images"
        if dataset.get("plugin") == "csv":
            rows = [f"{row},{row % 7},{500 + 10 * (row % 7)}\n" for row in range(40)]
            self.write("flats.csv", "id,rooms,rent\n" + "".join(rows))
            for day in range(1, 8):
                self.write(f"clicks/day-{day}.csv", "user,item,clicked\n1,7,0\n2,8,1\n")
            shutil.copy(SOURCE / "examples/table/deliveries.csv", self.folder)
        if not complete and "conv2d" in body:
            config["dataset"] = {"plugin": "idx", "dir": "images"}
        command = "check" if not complete else "sweep" if "sweep" in block else "run"
        self.sspfw(command, self.write("block.yaml", self.shorten(config)))

    def run_page(self, page):
        self.prepare()
        for language, body in runnable_blocks(page):
            named = FILE_NAME.match(body)
            with self.subTest(body.splitlines()[0]):
                if named:
                    (self.cwd / (named[1] or named[2])).write_text(body)
                elif language == "sh":
                    self.run_commands(body)
                else:
                    self.try_config(body)


def add_test(page):
    folder = page.parent.name if page.parent != SOURCE else "top"
    setattr(Pages, f"test_{folder}_{page.stem}", lambda self: self.run_page(page))


for path in PAGES:
    if runnable_blocks(path):
        add_test(path)
