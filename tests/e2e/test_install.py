"""What `make install` gives, that it works wherever it is put, and that `make uninstall` takes it away."""
import os
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BUILD, SOURCE, SSPFW, Case


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Install(Case):
    def command(self, *command_line, **variables):
        inherited = {name: value for name, value in os.environ.items()
                     if name not in ("MAKEFLAGS", "SSPFW_PLUGIN_PATH")}
        result = subprocess.run(command_line, cwd=self.folder, env={**inherited, **variables}, capture_output=True, text=True,
                              timeout=600)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def make(self, goal, *variables):
        """Everything goes below the scratch folder, whatever folders the build was configured with."""
        self.command("make", "-C", BUILD, goal, f"DESTDIR={self.folder}/the stage", "prefix=/opt/my tools", *variables)
        return self.folder / "the stage"

    def find_one(self, folder, pattern):
        match, = (path for path in folder.rglob(pattern) if "doc/sspfw/include" not in str(path))
        return match

    def program_of_package(self, folder):
        path = self.find_one(folder, "sspfw/py.typed").parents[1]
        return Path(self.command(sys.executable, "-c", "import sspfw; print(sspfw.program())", PYTHONPATH=path).strip())

    def test_everything_is_installed_and_uninstalled(self):
        stage = self.make("install")
        plugins = self.find_one(stage, "ssp.so").parent
        self.assertEqual(files_below(plugins), {str(path.relative_to(BUILD / "plugins"))
                                                for path in (BUILD / "plugins").rglob("*.so")})
        self.assertEqual(files_below(self.find_one(stage, "include/sspfw")), files_below(SOURCE / "include/sspfw"))
        documents = self.find_one(stage, "doc/sspfw")
        for pattern in ("README.md", "docs/*.md", "include/sspfw/*.h", "examples/**/*.yaml", "examples/**/*.c"):
            for name in (path.relative_to(SOURCE) for path in SOURCE.glob(pattern)):
                self.assertTrue("runs" in name.parts or (documents / name).is_file(), name)
        for name in ("man1/sspfw.1", "bash-completion/completions/sspfw", "pkgconfig/sspfw.pc"):
            self.assertEqual(self.find_one(stage, name).stat().st_mode & 0o777, 0o644)

        (plugins / "mine.so").touch()
        self.make("uninstall")
        self.assertEqual(files_below(stage), {str((plugins / "mine.so").relative_to(stage))})
        self.assertFalse(documents.exists())

    def test_pkg_config_names_the_folders_without_destdir(self):
        stage = self.make("install")
        path = str(self.find_one(stage, "sspfw.pc").parent)

        def pkg_config(option):
            return shlex.split(self.command("pkg-config", option, "sspfw", PKG_CONFIG_PATH=path,
                                            PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1"))

        self.assertEqual(pkg_config("--cflags"), [f"-I/{self.find_one(stage, 'include/sspfw').parent.relative_to(stage)}"])
        self.assertEqual(pkg_config("--variable=plugindir"), [f"/{self.find_one(stage, 'ssp.so').parent.relative_to(stage)}"])
        self.assertIn(f" {pkg_config('--modversion')[0]} ", self.sspfw("--version").stdout)

    def test_a_moved_tree_trains_with_its_own_plugins(self):
        moved = self.make("install").rename(self.folder / "elsewhere")
        program = self.find_one(moved, "bin/sspfw")
        (program.parent / "plugins").mkdir()
        link = self.folder / "link"
        link.symlink_to(program)
        self.assertIn(f"\n{self.find_one(moved, 'ssp.so')},", self.command(link, "plugin", "show", "ssp"))
        self.command(link, "run", self.find_one(moved, "deliveries.yaml"), "--out", "run")
        self.assertGreater(len(self.command(link, "predict", "run", self.find_one(moved, "table/new.csv")).split()), 1)
        self.assertEqual(self.program_of_package(moved), program)

    def test_a_renamed_program_keeps_its_plugins_names(self):
        renaming = "program_transform_name=s,^,my-,;s,$$,-2,"  # as configure sets it
        stage = self.make("install", renaming)
        self.assertEqual(files_below(self.find_one(stage, "ssp.so").parent),
                         {str(path.relative_to(BUILD / "plugins")) for path in (BUILD / "plugins").rglob("*.so")})
        self.command(self.find_one(stage, "bin/my-sspfw-2"), "run", self.find_one(stage, "deliveries.yaml"), "--out", "run")
        self.assertIn("complete -F _sspfw my-sspfw-2\n", self.find_one(stage, "completions/my-sspfw-2").read_text())
        self.find_one(stage, "man1/my-sspfw-2.1")
        self.assertEqual(self.program_of_package(stage), self.find_one(stage, "bin/my-sspfw-2"))
        self.make("uninstall", renaming)
        self.assertEqual(files_below(stage), set())

    @unittest.skipIf((SOURCE / "config.status").exists(), "a source tree that is configured in place allows no other")
    def test_configure_takes_the_mpi_that_is_named(self):
        self.write("packages/other-mpi.pc", "Name: other\nDescription: an MPI\nVersion: 1\nLibs: -lother_mpi\n")
        path = os.pathsep.join([str(self.folder / "packages"), os.environ.get("PKG_CONFIG_PATH", "")])
        self.command(SOURCE / "configure", "--with-mpi=other-mpi", "--disable-dependency-tracking", PKG_CONFIG_PATH=path)
        self.assertRegex((self.folder / "Makefile").read_text(), r"(?m)^MPI_LIBS = -lother_mpi *$")
        absent = subprocess.run([SOURCE / "configure", "--with-mpi=absent-mpi"], cwd=self.folder, capture_output=True,
                                text=True)
        self.assertNotEqual(absent.returncode, 0)
        self.assertIn("it tried: absent-mpi", absent.stderr)

    def test_build_products_are_left_out_of_a_copied_folder(self):
        sources = {"examples/new/a b.c", "examples/new/.gitignore", "examples/new/script"}
        for name in (*sources, "examples/new/a.o", "examples/new/a.so", "examples/new/made.csv", "examples/runs/a"):
            self.write(f"source/{name}", "*.csv\n").chmod(0o500 if name.endswith("script") else 0o400)
        shutil.copy(SSPFW, self.folder / "source/examples/new/program")
        self.command("sh", SOURCE / "core/install/files", "copy", "source", "target", "examples")
        self.assertEqual(files_below(self.folder / "target"), sources)
        modes = [(self.folder / "target" / name).stat().st_mode & 0o777 for name in sorted(sources)]
        self.assertEqual(modes, [0o644, 0o644, 0o755])
