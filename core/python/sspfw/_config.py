"""Writes Python values as YAML on one line, in which text is always quoted."""
from __future__ import annotations

import base64
import enum
import math
import os
import re
from typing import Mapping

from ._results import Error


def quote(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):  # a file name that is not UTF-8
        return f'!!binary "{base64.b64encode(os.fsencode(text)).decode()}"'
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in escaped) + '"'


def to_yaml(value: object, key: str) -> str:
    """`key` is the value's dotted key, for an error."""
    if isinstance(value, enum.Enum):
        value = value.value
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's numbers and arrays
        value = value.tolist()
    if value is None:
        return "null"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, (bool, int, float)):
        return str(value).lower()
    if isinstance(value, (str, os.PathLike)):
        return quote(os.fsdecode(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{quote(str(name))}: {to_yaml(item, f'{key}.{name}')}" for name, item in value.items()) + "}"
    if isinstance(value, (list, tuple, range)):
        return "[" + ", ".join(to_yaml(item, f"{key}.{index}") for index, item in enumerate(value)) + "]"
    raise Error(f"`{key}` is of type {type(value).__name__}, and a config holds only text, paths, numbers, booleans, "
                "lists and dictionaries; docs/options.md lists what each key takes")
