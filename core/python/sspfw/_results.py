"""Reads a run folder: its summary, its metrics and its weights."""
from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional

if TYPE_CHECKING:
    import torch

Row = dict[str, Optional[float]]  # a row of metrics.csv, with None for an empty cell


class Error(RuntimeError):
    """A run was refused or has failed. `status` is the program's exit status, and `run` has any results that it left."""

    def __init__(self, message: str, status: int = 2, run: Run | None = None) -> None:
        super().__init__(message)
        self.status, self.run = status, run


Error.__module__ = "sspfw"  # the name that a traceback shows


@dataclass(frozen=True)
class Run:
    """A run folder as it was when it was read. `summary` is empty if the run had not written one."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)
    metrics: list[Row] = field(repr=False)

    def state_dict(self, server: str = "model") -> dict[str, torch.Tensor]:
        """Reads the final weights, for `load_state_dict`. This needs PyTorch."""
        import torch

        path = self.folder / f"{server}.safetensors"
        if not path.is_file():
            raise Error(f"{self.folder} has no {path.name}: its run has not ended, or its servers have other names")
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            values = torch.frombuffer(bytearray(file.read()), dtype=torch.uint8)
        return {name: values[slice(*entry["data_offsets"])].view(torch.float32).view(entry["shape"])
                for name, entry in header.items() if name != "__metadata__"}


def read_lines(path: Path, start: int = 0) -> list[bytes]:
    """The whole lines of a file that may be growing, or may not be there yet."""
    try:
        with path.open("rb") as file:
            file.seek(start)
            return [line for line in file if line.endswith(b"\n")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def parse_row(header: bytes, line: bytes) -> Row:
    cells = zip(header.decode().strip().split(","), line.decode().strip().split(","))
    return {name: None if not cell else int(cell) if name.split(".")[-1] in ("steps", "version") and cell.isdigit() else float(cell)
            for name, cell in cells}


def load(folder: str | os.PathLike[str]) -> Run:
    """Reads the folder of a run, which may still be going on."""
    path = Path(folder).absolute()
    lines, summary = read_lines(path / "metrics.csv"), path / "summary.json"
    if not lines:
        raise Error(f"{path} is not a run folder: it has no metrics.csv")
    try:
        return Run(path, json.loads(summary.read_bytes()) if summary.exists() else {},
                   [parse_row(lines[0], line) for line in lines[1:]])
    except ValueError as problem:
        raise Error(f"{path}: its summary.json or metrics.csv is damaged: {problem}") from None


class MetricsFollower:
    """Gives the rows that a run adds to metrics.csv, and none of those that an earlier run left there.

    A run replaces config.yaml once it has removed the former results. A resumed one then cuts metrics.csv back to its
    checkpoint. So the file is read from its start until a new row shows that the cut has been made.
    """

    def __init__(self, folder: Path, resume: bool) -> None:
        self.config, self.metrics = folder / "config.yaml", folder / "metrics.csv"
        self.version = self.config_version()
        self.began = False  # whether the run has taken the folder
        self.known = set(read_lines(self.metrics) if resume else [])
        self.header, self.position = b"", 0

    def config_version(self) -> tuple[int, int] | None:
        try:
            status = self.config.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def new_rows(self) -> list[Row]:
        version = self.config_version()
        if version and version != self.version:  # this also happens when `sspfw launch` restarts the run
            self.version, self.began, self.position = version, True, 0
        lines = read_lines(self.metrics, self.position) if self.began else []
        end = self.position + sum(map(len, lines))
        if lines and self.position == 0:
            self.header = lines.pop(0)
        lines = [line for line in lines if line not in self.known]
        if lines:
            self.known.update(lines)
            self.position = end
        return [parse_row(self.header, line) for line in lines]
