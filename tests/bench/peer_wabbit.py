"""Prints Vowpal Wabbit's time for a pass over FOLDER/train.svm, and its test loss, as JSON: peer_wabbit.py FOLDER"""
import json
import math
import statistics
import sys
import time
from pathlib import Path

import vowpalwabbit


def translated(libsvm: Path) -> Path:
    """The same rows in Vowpal Wabbit's text format, which has a bar after the label."""
    path = libsvm.with_suffix(".vw")
    if not path.exists():
        with open(libsvm) as source, open(path, "w") as target:
            target.writelines(line.replace(" ", " | ", 1) for line in source)
    return path


def main() -> None:
    folder = Path(sys.argv[1])
    options = ["--data", str(translated(folder / "train.svm")), "--loss_function", "logistic", "--bit_precision", "21"]
    start = time.perf_counter()
    model = vowpalwabbit.Workspace(arg_list=[*options, "--quiet"])  # given a file, it trains before it returns
    seconds = time.perf_counter() - start
    losses = []
    for line in (folder / "test.svm").read_text().splitlines():
        label, _, features = line.partition(" ")
        losses.append(math.log1p(math.exp(-float(label) * model.predict(f"| {features}"))))
    print(json.dumps({"seconds": seconds, "test_loss": statistics.fmean(losses)}))


if __name__ == "__main__":
    main()
