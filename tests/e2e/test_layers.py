"""Which folder may include which, and who may use which library: the rules of docs/architecture.md."""
import os
import re
import unittest

from harness import SOURCE

STANDARD_C = {f"{name}.h" for name in """assert complex ctype errno fenv float inttypes iso646 limits locale math
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath uchar wchar
    wctype""".split()}

# What only one folder may use: (that folder, its headers, its functions).
RESERVED = {
    "libyaml": ("core/config", r"yaml\.h", r"yaml_(parser|emitter)_\w+"),
    "dlopen": ("core/loader", r"dlfcn\.h", r"dl(open|sym|close)"),
    "threads": ("core/exec", r"(pthread|threads|omp|semaphore|linux/futex)\.h", r"(pthread|thrd)_\w+"),
    "clocks": ("core/exec", r"(time|sys/times?|sys/timerfd)\.h", r"clock_gettime|gettimeofday|(u|nano)?sleep"),
    "MPI": ("core/exec", r"mpi\.h", r"MPI_\w+"),
}

EXCEPTIONS = {
    ("plugins/nn/kernels/openblas.c", "dlopen"): "OpenBLAS is loaded only by a model that asks for it",
    ("core/cli/launch.c", "clocks"): "it pauses between two starts of mpirun, when no run exists",
}


def read_layers():
    """The folders of core/ in the table, from the top. One that is not there may be used only by the last."""
    rows = re.findall(r"^\| (`core/.*?) \|", (SOURCE / "docs/architecture.md").read_text(encoding="utf-8"), re.M)
    listed = re.findall(r"`(core/\w+)`", " ".join(rows))
    others = {f"core/{path.name}" for path in (SOURCE / "core").iterdir() if path.is_dir()} - set(listed)
    return listed[:-1] + sorted(others) + listed[-1:]


def read_sources():
    return {str(path.relative_to(SOURCE)): path.read_text(encoding="utf-8")
            for folder in ("core", "examples", "include", "plugins")
            for path in (SOURCE / folder).rglob("*") if path.suffix in (".c", ".h", ".cc", ".cpp")}


def layer_of(name):
    return "/".join(name.split("/")[:2])


def may_include(name, header, layers):
    top, folder = name.split("/")[0], header.split("/")[0]
    if top == "include":
        return header in STANDARD_C or folder in ("sspfw", "include")
    if folder == "core":
        user, used = layer_of(name), layer_of(header)
        return user in layers and used in layers[:layers.index(user) + 1]
    return folder not in ("examples", "plugins", "tests") or folder == top


def violations(name, text, layers):
    """The headers that a file may not include, and the keys of RESERVED that it may not use."""
    headers = []
    for mark, header in re.findall(r'^\s*#\s*include\s*([<"])(.*?)[>"]', text, re.M):
        beside = os.path.normpath(os.path.join(os.path.dirname(name), header))
        headers.append(beside if mark == '"' and (SOURCE / beside).exists() else header)
    found = {header for header in headers if not may_include(name, header, layers)}
    code = re.sub(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', "", text, flags=re.S)
    for subject, (owner, own_headers, functions) in RESERVED.items():
        if layer_of(name) != owner and (any(re.fullmatch(own_headers, header) for header in headers) or
                                        re.search(rf"(?<![\w.>])({functions})\(", code)):
            found.add(subject)
    return found


class Layers(unittest.TestCase):
    def test_the_table_names_only_folders_that_exist(self):
        self.assertEqual([layer for layer in read_layers() if not (SOURCE / layer).is_dir()], [])

    def test_only_the_exceptions_break_a_rule(self):
        layers = read_layers()
        found = {(name, each) for name, text in read_sources().items() for each in violations(name, text, layers)}
        self.assertEqual(found, set(EXCEPTIONS))

    def test_each_kind_of_violation_is_noticed(self):
        for name, text, wanted in [
            ("core/base/a.c", '#include "core/config/config.h"', "core/config/config.h"),
            ("core/base/a.c", '#include "../config/config.h"', "core/config/config.h"),
            ("core/cli/a.c", '#include "plugins/nn/network.h"', "plugins/nn/network.h"),
            ("plugins/models/a.c", "# include <core/base/arena.h>", "core/base/arena.h"),
            ("examples/a/a.c", '#include "plugins/nn/network.h"', "plugins/nn/network.h"),
            ("include/sspfw/a.h", "#include <unistd.h>", "unistd.h"),
            ("core/store/a.c", "#include <yaml.h>", "libyaml"),
            ("core/engine/a.c", "#include <pthread.h>", "threads"),
            ("core/engine/a.c", "usleep(1);", "clocks"),
            ("core/cli/a.c", "#include <mpi.h>", "MPI"),
        ]:
            self.assertEqual(violations(name, text, read_layers()), {wanted})
