"""Keeps a module and its data in a folder of their own inside the run folder, and replaces no file in doing so."""
from __future__ import annotations

import base64
import contextlib
import hashlib
import importlib.metadata
import io
import os
import re
import sys
import types
from pathlib import Path
from typing import Iterator

import cloudpickle
import numpy
import torch

from . import _loader
from ._arrays import Pair
from ._results import Error, read_lines

LOADER, PICKLE, ARCHIVES = "module.py", "module.pickle", ("train.npz", "test.npz")


def in_use(run_folder: Path) -> Path | None:
    """The folder of inputs that the run's config.yaml names. There, a path that is not UTF-8 is in base64."""
    config = re.sub(rb'!!binary "(.*?)"', lambda found: base64.b64decode(found[1]), b"".join(read_lines(run_folder / "config.yaml")))
    named = re.search(rb"/(inputs(?:-\d+)?)/module\.py:STORED\.module", config)
    folder = run_folder / named[1].decode() if named else None
    return folder if folder and (folder / LOADER).exists() else None


def remove(folder: Path) -> None:
    """Leaves the folder if the user has put other files in it."""
    for path in [*(folder / name for name in (LOADER, PICKLE, *ARCHIVES)), *folder.glob("__pycache__/module.*.pyc")]:
        path.unlink(missing_ok=True)
    for empty in (folder / "__pycache__", folder):
        with contextlib.suppress(OSError):
            empty.rmdir()


def is_users_own(module: object) -> bool:
    """Whether a Python module comes from a source file that is not installed."""
    attributes = vars(module) if isinstance(module, types.ModuleType) else {}
    name, path = attributes.get("__name__", ""), attributes.get("__file__")
    return (isinstance(path, str) and os.path.isabs(path) and path.endswith(".py") and sys.modules.get(name) is module and
            not path.startswith(os.path.dirname(os.__file__) + os.sep) and not re.search("/(site|dist)-packages/", path) and
            not any(True for _ in importlib.metadata.distributions(name=name.split(".")[0])))


@contextlib.contextmanager
def own_code_by_value() -> Iterator[None]:
    """cloudpickle copies the code of __main__ by itself. With this it also copies that of the user's other files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {module for module in list(sys.modules.values()) if is_users_own(module) and module.__name__ not in registered}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def pickle(module: torch.nn.Module, loss: object) -> memoryview:
    buffer = io.BytesIO()
    try:
        with own_code_by_value():
            torch.save((module, loss if callable(loss) else None), buffer, pickle_module=cloudpickle)
    except Exception as problem:
        raise Error(f"cannot pickle the module or the loss: {problem}; remove what they refer to of that kind, or build the "
                    "module in a file, and name it in a config for `sspfw.run`") from problem
    return buffer.getbuffer()


def describe_code(code: object) -> object:
    """What a function does, apart from its file and its lines."""
    if isinstance(code, types.CodeType):
        return code.co_code, code.co_names, [describe_code(constant) for constant in code.co_consts]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def fingerprints(module: torch.nn.Module, loss: object, pairs: list[Pair]) -> dict[str, str]:
    """Hashes that are the same in every process, as those of a pickle are not. They leave the weights out."""
    functions = [getattr(each, "forward", each) for each in (*module.modules(), loss)]
    code = [describe_code(getattr(function, "__code__", None)) for function in functions]
    data = hashlib.sha256()
    for array in (array for pair in pairs for array in pair):
        data.update(repr((array.shape, array.dtype.str)).encode())
        data.update(array.data)
    text = re.sub(" at 0x[0-9a-f]+", "", repr((module, loss, code)))
    return {"the module or the loss": hashlib.sha256(text.encode()).hexdigest(), "the data": data.hexdigest()}


def write(folder: Path, module: torch.nn.Module, loss: object, pairs: list[Pair], shapes: _loader.Shapes) -> None:
    """The loader checks the pickle by its hash, and sspfw in turn notices a changed loader."""
    pickled = pickle(module, loss)
    (folder / PICKLE).write_bytes(pickled)
    for name, pair in zip(ARCHIVES, pairs):
        numpy.savez(folder / name, x=pair.x, y=pair.y)
    arguments = ", ".join(f"{name}={value!r}" for name, value in vars(shapes).items())
    (folder / LOADER).write_text(f"{Path(_loader.__file__).read_text()}\n\n"
                                 f"STORED = Stored({hashlib.sha256(pickled).hexdigest()!r}, Shapes({arguments}))\n"
                                 f"FINGERPRINTS = {fingerprints(module, loss, pairs)!r}\n")


def require_unchanged(folder: Path, module: torch.nn.Module, loss: object, pairs: list[Pair]) -> None:
    loader = (folder / LOADER).read_text()
    for subject, fingerprint in fingerprints(module, loss, pairs).items():
        if fingerprint not in loader:
            raise Error(f"cannot resume: {subject} has changed since the run in {folder.parent} began. Change it back, or "
                        "load that run's `state_dict()` into the module and train with another `out`")
