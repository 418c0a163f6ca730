"""tests/run.py, on a copy with small test files of its own: what it runs, and what it counts as a failure."""
import os
import subprocess
import sys

from harness import SOURCE, Case

TEST_FILE = "import unittest\nclass Tests(unittest.TestCase):\n    {}\n"
PASSES = "def test(self): pass"
SKIPS = {
    "a test": 'def test(self): self.skipTest("there\'s no MPI")',
    "a subtest": 'def test(self):\n        with self.subTest(1): self.skipTest("there\'s no MPI")',
    "a class": f'{PASSES}\nclass More(Tests):\n    @classmethod\n    def setUpClass(cls): raise unittest.SkipTest("there\'s no MPI")',
}


class Runner(Case):
    def run_tests(self, bodies, status, **variables):
        """Writes a test file for each {name: body of a class}, runs them, and returns the output."""
        runner = self.write("tests/run.py", (SOURCE / "tests/run.py").read_bytes())
        for name, body in bodies.items():
            self.write(f"tests/e2e/{name}.py", TEST_FILE.format(body))
        result = subprocess.run([sys.executable, runner, self.folder], capture_output=True, text=True, timeout=120,
                                env={"PATH": os.environ["PATH"], **variables})
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def test_a_failure_and_a_file_with_no_test_both_fail(self):
        output = self.run_tests({"test_a": PASSES, "test_b": "def test(self): self.fail()", "test_c": "pass"}, 1)
        self.assertIn("1 passed, 2 failed, 0 skipped", output)

    def test_with_a_list_only_its_reasons_allow_a_skip(self):
        listed, other = str(self.write("listed", "# a comment\n\nthere's no *\n")), str(self.write("other", "too slow\n"))
        for kind, body in SKIPS.items():
            with self.subTest(kind):
                self.assertIn("0 failed, 1 skipped", self.run_tests({"test_a": body}, 0))
                self.assertIn("0 failed, 1 skipped", self.run_tests({"test_a": body}, 0, SSPFW_ALLOWED_SKIPS=listed))
                self.assertRegex(self.run_tests({"test_a": body}, 1, SSPFW_ALLOWED_SKIPS=other),
                                 "(?s)no MPI.*other does not list.*1 failed, 0 skipped")

    def test_only_and_except_choose_files_and_must_name_some(self):
        bodies = {"test_a": PASSES, "test_ab": "pass", "test_b": "pass"}
        self.assertIn("1 passed, 0 failed", self.run_tests(bodies, 0, ONLY="test_a*", EXCEPT="test_ab"))
        self.assertIn("1 passed, 0 failed", self.run_tests(bodies, 0, EXCEPT="*b"))
        self.assertIn("leaves no test file", self.run_tests(bodies, 1, EXCEPT="*"))
        for variable in "ONLY", "EXCEPT":
            self.assertIn(f"{variable}: no test file is named test_c", self.run_tests(bodies, 1, **{variable: "test_c"}))
