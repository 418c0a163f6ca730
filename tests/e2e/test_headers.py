"""The public headers, each alone, in C and in C++; the macros of graph.h; and plugins written in C++."""
import itertools
import shutil
import subprocess

from harness import SOURCE
from problems import START, Training, linear_rows
from rules import add, gradient

INCLUDE = SOURCE / "include"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wsign-conversion", "-Wshadow", "-Wcast-qual", "-Wundef",
          "-Wdouble-promotion", "-Wmissing-declarations", "-Werror"]
KINDS = {"model", "dataset", "policy", "optimizer", "worker"}


class Headers(Training):
    def compile(self, compiler, *arguments):
        result = subprocess.run([compiler, *STRICT, f"-I{INCLUDE}", *arguments], cwd=self.folder, capture_output=True,
                              text=True, timeout=600)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def compile_each_header(self, compilers, standards, suffix):
        """Includes each header twice, and uses the macro with which a plugin of its kind is declared."""
        names = [path.stem for path in (INCLUDE / "sspfw").glob("*.h")]
        self.assertLess(KINDS, set(names))
        for name in names:
            use = f"extern const sspfw_{name} table;\nSSPFW_{name.upper()}(table);\n" if name in KINDS else ""
            self.write(name + suffix, 2 * f"#include <sspfw/{name}.h>\n" + use)
        for compiler, standard in itertools.product(compilers, standards):
            with self.subTest(compiler=compiler, standard=standard):
                if compiler.startswith("clang") and not shutil.which(compiler):
                    self.skipTest("clang is not installed")
                self.compile(compiler, f"-std={standard}", "-fsyntax-only", *(name + suffix for name in names))

    def test_each_compiles_as_c(self):
        self.compile_each_header(["cc", "clang"], ["c11"], ".c")

    def test_each_compiles_as_c_plus_plus(self):
        self.compile_each_header(["c++", "clang++"], ["c++11", "c++17"], ".cpp")

    def test_openmp_in_a_plugin_gets_one_thread(self):
        """OpenBLAS's OpenMP build asks the same question, and with more threads it does not replay."""
        self.write("threads.c", """#include <sspfw/policy.h>
            int omp_get_max_threads(void);
            static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
                (void)self, (void)server;
                return host->fail(host, "OpenMP has %d threads", omp_get_max_threads());
            }
            static const sspfw_policy table = {.help = "counts", .create = create, .push = sspfw_accept};
            SSPFW_POLICY(table);""")
        self.compile("cc", "-shared", "-fPIC", "threads.c", "-l:libgomp.so.1", "-o", "threads.so")
        run = self.train(self.regression(policy="./threads.so"), env={"OMP_NUM_THREADS": "4"}, status=2)
        self.assertIn("OpenMP has 1 threads", run.stderr)

    def test_a_model_in_c_plus_plus_takes_the_steps_of_gradient_descent(self):
        self.compile("c++", "-std=c++11", "-O1", "-shared", "-fPIC", "-fvisibility=hidden",
                     SOURCE / "tests/plugins/scaled.cpp", "-o", "scaled.so")
        rows = linear_rows(8)
        run = self.train(self.regression(rows, workers=1, model={"plugin": "./scaled.so", "scale": 2},
                                         train={"batch_size": 8, "epochs": 5}))
        weights = START
        for _ in range(5):
            weights = add(weights, gradient(weights, [[2 * a, 2 * b, 2 * c, y] for a, b, c, y in rows]), -0.02)
        self.assertClose(run.tensors["weight"][1] + run.tensors["bias"][1], weights)

    def test_a_graph_with_every_macro_trains_alike_in_c_and_c_plus_plus(self):
        """C++ has named fields from C++20 on, and g++ warns of each one that is left out."""
        as_cpp = ["-xc++", "-std=c++20", "-Wno-missing-field-initializers"]
        runs = []
        for compiler, flags in ("cc", ["-std=c11"]), ("c++", as_cpp), ("clang", ["-std=c11"]), ("clang++", as_cpp):
            with self.subTest(compiler=compiler):
                if compiler.startswith("clang") and not shutil.which(compiler):
                    self.skipTest("clang is not installed")
                self.compile(compiler, *flags, "-shared", "-fPIC", SOURCE / "tests/plugins/every_call.c", "-o", "every.so")
                runs.append(self.train(self.regression(test=linear_rows(9, 1), workers=1, model="./every.so",
                                                       train={"init": None, "epochs": 20})))
                self.assertLess(runs[-1].summary["test"]["distance"], 0.5)
                self.assertClose(runs[-1].weights, runs[0].weights, 1e-3)  # the order of arguments changes that of sums
