"""Which folder may include which, and who may use which library: the rules of docs/architecture.md."""
import graphlib
import os
import re
import unittest

from harness import SOURCE

STANDARD_C = {f"{name}.h" for name in """assert complex ctype errno fenv float inttypes iso646 limits locale math
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath uchar wchar
    wctype""".split()}

# What only some folders may use: (those folders, the headers, the functions).
RESERVED = {
    "libyaml": (("core/config/",), r"yaml\.h", r"yaml_(parser|emitter)_\w+"),
    "dlopen": (("core/loader/",), r"dlfcn\.h", r"dl(open|sym|close)"),
    "threads": (("core/os/", "core/exec/"), r"(pthread|threads|omp|semaphore|linux/futex)\.h", r"(pthread|thrd)_\w+"),
    "system clocks": (("core/os/",), r"(time|sys/times?|sys/timerfd)\.h", r"clock_gettime|gettimeofday|(u|nano)?sleep"),
    "time": (("core/os/", "core/run/", "core/exec/", "core/sweep/", "core/probe/", "core/cli/"),
             r"core/os/(clock|interrupt|sync)\.h", r"clock_(now|roughly|sleep)"),
    "MPI": (("core/exec/net/",), r"mpi\.h", r"MPI_\w+"),
    "ZeroMQ": (("core/exec/net/zeromq.c",), r"zmq\.h", r"zmq_\w+"),
}

# OpenBLAS is loaded only by a model that asks for it. Dates in a table need strptime, and read no clock.
# The instances of `torch` share its processes under locks, and start no thread.
EXCEPTIONS = {("core/kernels/openblas.c", "dlopen"), ("plugins/datasets/table/dates.c", "system clocks"),
              ("plugins/models/torch/pool.h", "threads"), ("plugins/models/torch/pool.c", "threads"),
              ("plugins/models/torch/torch.c", "threads")}


def read_layers():
    """The folders of core/, in the order of the tree in docs/architecture.md."""
    return re.findall(r"^ *(core/[\w/]+)/ ", (SOURCE / "docs/architecture.md").read_text(encoding="utf-8"), re.M)


def read_sources():
    return {str(path.relative_to(SOURCE)): path.read_text(encoding="utf-8")
            for folder in ("core", "examples", "include", "plugins")
            for path in (SOURCE / folder).rglob("*") if path.suffix in (".c", ".h", ".cc", ".cpp")}


def without_comments(text):
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', "", text, flags=re.S)


def may_include(name, header, layers):
    top, folder = name.split("/")[0], header.split("/")[0]
    if top == "include":
        return header in STANDARD_C or folder in ("sspfw", "include")
    if folder == "core":
        user, used = os.path.dirname(name), os.path.dirname(header)
        return user in layers and used in layers[:layers.index(user) + 1]
    return folder not in ("examples", "plugins", "tests") or folder == top


def violations(name, text, layers):
    """The headers that a file may not include, and the keys of RESERVED that it may not use."""
    headers = []
    for mark, header in re.findall(r'^\s*#\s*include\s*([<"])(.*?)[>"]', text, re.M):
        beside = os.path.normpath(os.path.join(os.path.dirname(name), header))
        headers.append(beside if mark == '"' and (SOURCE / beside).exists() else header)
    found = {header for header in headers if not may_include(name, header, layers)}
    for subject, (owners, own_headers, functions) in RESERVED.items():
        if not name.startswith(owners) and (any(re.fullmatch(own_headers, header) for header in headers) or
                                            re.search(rf"(?<![\w.>])({functions})\(", without_comments(text))):
            found.add(subject)
    return found


def find_cycle(sources):
    """The .c files of a cycle in which each uses a function of the next, or None. The inline functions of NAME.h
    count as those of NAME.c."""
    definers, uses = {}, {}
    for name, text in sources.items():
        if not name.endswith(".c"):
            continue
        code, header = without_comments(text), without_comments(sources.get(name[:-1] + "h", ""))
        definition = r"^(?=\w)((?:[\w *]|\n(?=\w))*?)(\w+)\([^;{]*\) \{$"
        own = re.findall(definition, code, re.M)
        inline = [function for _, function in re.findall(definition, header, re.M)]
        for function in inline + [function for specifiers, function in own if "static" not in specifiers]:
            definers[name.split("/")[0], function] = name
        # A function that is used without a call is told from a variable by the underscore in its name.
        words = re.findall(r"(?<![\w.>])(?<!struct )(?:\w+(?=\()|\w+_\w+)", code)
        uses[name] = set(words) - {function for _, function in own}
    graph = {name: {definers.get((name.split("/")[0], word), name) for word in words} - {name}
             for name, words in uses.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        return sorted(set(cycle.args[1]))
    return None


class Layers(unittest.TestCase):
    def test_the_tree_has_every_folder_of_the_core(self):
        folders = {str(path.parent.relative_to(SOURCE)) for path in (SOURCE / "core").rglob("*") if path.is_file()}
        listed = {folder for folder in folders if (SOURCE / folder / "Makefile.inc").exists()}
        self.assertEqual(sorted(read_layers()), sorted(listed))
        self.assertEqual({os.path.dirname(name) for name in read_sources() if name.startswith("core/") and
                          not name.startswith("core/kit/templates/")}, listed - {"core/install", "core/python"})

    def test_each_folder_lists_only_its_own_files(self):
        for folder in read_layers():
            text = (SOURCE / folder / "Makefile.inc").read_text(encoding="utf-8").replace("%D%", folder)
            lists = re.findall(r"^(?!nodist_)(?:\w+_SOURCES|VECTOR_OPS|TUNED_PRODUCT) \+?=((?:.*\\\n)*.*)", text, re.M)
            self.assertEqual({name for name in " ".join(lists).split() if "/" in name and "/templates/" not in name},
                             {f"{folder}/{path.name}" for path in (SOURCE / folder).glob("*.[ch]")})

    def test_only_the_exceptions_break_a_rule(self):
        layers = read_layers()
        found = {(name, each) for name, text in read_sources().items() for each in violations(name, text, layers)}
        self.assertEqual(found, EXCEPTIONS)

    def test_each_kind_of_violation_is_noticed(self):
        for name, text, wanted in [
            ("core/base/a.c", '#include "core/config/config.h"', "core/config/config.h"),
            ("core/base/a.c", '#include "../config/config.h"', "core/config/config.h"),
            ("core/engine/job/a.c", '#include "core/engine/worker/worker.h"', "core/engine/worker/worker.h"),
            ("core/exec/a.c", '#include "core/exec/net/network.h"', "core/exec/net/network.h"),
            ("core/cli/a.c", '#include "plugins/models/options.h"', "plugins/models/options.h"),
            ("plugins/models/a.c", "# include <core/base/arena.h>", "core/base/arena.h"),
            ("examples/a/a.c", '#include "plugins/models/options.h"', "plugins/models/options.h"),
            ("include/sspfw/a.h", "#include <unistd.h>", "unistd.h"),
            ("core/store/a.c", "#include <yaml.h>", "libyaml"),
            ("core/engine/server/a.c", "#include <pthread.h>", "threads"),
            ("core/engine/server/a.c", '#include "core/os/clock.h"', "time"),
            ("core/exec/a.c", "usleep(1);", "system clocks"),
            ("core/exec/cluster/a.c", "#include <mpi.h>", "MPI"),
        ]:
            self.assertEqual(violations(name, text, read_layers()), {wanted})

    def test_no_files_use_each_other_in_a_cycle(self):
        self.assertIsNone(find_cycle(read_sources()))

    def test_a_cycle_is_noticed(self):
        sources = {"core/a.c": "void a(void) {\n    b();\n}\n", "core/b.c": "int b(void) {\n    return c(1);\n}\n",
                   "core/c.c": "void other(void) {\n    a();\n}\n",
                   "core/c.h": "static inline int c(int x) {\n    return x;\n}\n"}
        self.assertEqual(find_cycle(sources), ["core/a.c", "core/b.c", "core/c.c"])
        self.assertIsNone(find_cycle({**sources, "core/c.c": "static void a(void) {\n}\n"}))
