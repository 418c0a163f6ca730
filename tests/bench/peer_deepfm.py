"""Prints PyTorch's time for a pass of DeepFM over FOLDER/train.csv, and its test AUC, as JSON: peer_deepfm.py FOLDER

Processes update shared weights with no lock, and the table's gradients are sparse. Only the pass is timed, and not
the start, the reading and encoding of the files, or the test.
"""
import csv
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, multiprocessing, nn

from tables import BATCH, FACTORS, FIELDS, HIDDEN, NUMBERS, RATE
from workloads import WORKERS

Rows = tuple[Tensor, Tensor, Tensor]  # the categories' rows in the table, the numbers and the clicks


class DeepFm(nn.Module):
    def __init__(self, categories: int) -> None:
        super().__init__()
        self.table = nn.Embedding(categories, FACTORS + 1, sparse=True)
        nn.init.normal_(self.table.weight, std=0.01)
        self.linear = nn.Linear(len(NUMBERS), 1)
        widths = [len(FIELDS) * FACTORS + len(NUMBERS), *HIDDEN]
        hidden = [layer for pair in zip(widths, HIDDEN) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
        self.deep = nn.Sequential(*hidden, nn.Linear(widths[-1], 1))

    def forward(self, categories: Tensor, numbers: Tensor) -> Tensor:
        vectors, weights = self.table(categories).split(FACTORS, 2)
        first_order = weights.sum(1) + self.linear(numbers)
        second_order = 0.5 * (vectors.sum(1).square() - vectors.square().sum(1)).sum(1, keepdim=True)
        return (first_order + second_order + self.deep(torch.cat([vectors.flatten(1), numbers], 1))).squeeze(1)


def read_log(path: Path, table_rows: dict[tuple[str, str], int]) -> Rows:
    """Gives each new (column, value) the next row of the table."""
    categories: list[int] = []
    numbers: list[float] = []
    clicks: list[float] = []
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            categories += [table_rows.setdefault((name, row[name]), len(table_rows)) for name in FIELDS]
            numbers += [float(row[name]) for name in NUMBERS]
            clicks.append(float(row["click"]))
    return torch.tensor(categories).view(len(clicks), -1), torch.tensor(numbers).view(len(clicks), -1), torch.tensor(clicks)


def area_under_roc(logits: Tensor, clicks: Tensor) -> float:
    """The share of pairs of a click and another row in which the click has the higher logit."""
    ranked = clicks[logits.argsort()].double()
    return float((ranked * (1 - ranked).cumsum(0)).sum() / (ranked.sum() * (1 - ranked).sum()))


def train(rank: int, model: DeepFm, optimizer: torch.optim.Optimizer, rows: Rows, order: Tensor, started: Any,
          seconds: Any) -> None:
    torch.set_num_threads(1)  # a forked process does not inherit the setting
    categories, numbers, clicks = rows
    batches = order.chunk(WORKERS)[rank].split(BATCH)
    started.wait()
    start = time.perf_counter()
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(categories[batch], numbers[batch]), clicks[batch]).backward()
        optimizer.step()
    seconds[rank] = time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)  # a pool of threads would not survive the fork
    table_rows: dict[tuple[str, str], int] = {}
    training, test = (read_log(Path(sys.argv[1], name), table_rows) for name in ("train.csv", "test.csv"))
    deviation, mean = torch.std_mean(training[1], 0)
    for _, numbers, _ in training, test:
        numbers.sub_(mean).div_(deviation)

    model = DeepFm(len(table_rows)).share_memory()
    optimizer = torch.optim.Adagrad(model.parameters(), RATE)
    optimizer.share_memory()
    context = multiprocessing.get_context("fork")
    seconds = context.Array("d", WORKERS)
    arguments = model, optimizer, training, torch.randperm(len(training[0])), context.Barrier(WORKERS), seconds
    multiprocessing.start_processes(train, arguments, WORKERS, start_method="fork")
    with torch.no_grad():
        print(json.dumps({"seconds": max(seconds), "test_auc": area_under_roc(model(*test[:2]), test[2])}))


if __name__ == "__main__":
    main()
