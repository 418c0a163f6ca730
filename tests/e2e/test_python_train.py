"""`sspfw.train`. The tests themselves need PyTorch, so they are in tests/fixtures/python/train.py."""
import os
import subprocess

from harness import BUILD, SOURCE, Case, torch_python


class Train(Case):
    def test_it_agrees_with_plain_pytorch(self):
        python = torch_python()
        if subprocess.run([python, "-c", "import cloudpickle, numpy"], capture_output=True).returncode:
            self.skipTest(f"{python} lacks cloudpickle or NumPy")
        result = subprocess.run([python, "-B", SOURCE / "tests/fixtures/python/train.py"], capture_output=True, text=True,
                                env={**os.environ, "PYTHONPATH": BUILD / "python"}, timeout=600)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, r"Ran [1-9]")
