"""What ./bootstrap installs and runs, on a fake system whose commands only record their arguments."""
import shutil
import subprocess

from harness import SOURCE, Case

REAL_TOOLS = ["cat", "dirname", "env", "grep", "mkdir", "tail"]


class Bootstrap(Case):
    def setUp(self):
        super().setUp()
        self.script = self.write("my project/bootstrap", (SOURCE / "bootstrap").read_bytes())
        self.fake_command("make", '[ "$1" != -q ]')
        self.fake_command("autoreconf", "mkdir .autotools; : >Makefile.in")
        self.fake_command("../my project/configure", "echo \"rm: cannot remove 'core'\" >&2; : >Makefile")
        self.fake_command("../my project/build/sspfw")
        self.fake_command("apt-get")
        self.fake_command("sudo", 'exec "$@"')
        for tool in REAL_TOOLS:
            (self.folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.fake_system(user=1000, missing="none")

    def fake_command(self, name, body=""):
        self.write(f"bin/{name}", f'#!/bin/sh\necho "${{0##*/}} $*" >>"$CALLS"\n{body}\n').chmod(0o755)

    def fake_system(self, user, missing):
        self.fake_command("id", f"echo {user}")
        self.fake_command("dpkg-query", f"case $4 in {missing}) exit 1 ;; esac; echo installed")

    def bootstrap(self, *arguments, status=0):
        """Runs the script, and returns its messages and the commands that it ran."""
        calls = self.write("calls", "")
        result = subprocess.run(["/bin/sh", self.script, *arguments], cwd=self.folder, capture_output=True, text=True,
                              env={"PATH": str(self.folder / "bin"), "CALLS": str(calls)}, timeout=60)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr, calls.read_text()

    def test_a_complete_system_needs_no_apt_and_is_configured_once(self):
        messages, calls = self.bootstrap()
        self.assertNotRegex(calls, "apt-get|sudo")
        self.assertRegex(calls, r"(?s)autoreconf.*configure.*make -j")
        self.assertNotIn("core", messages)
        self.assertNotRegex(self.bootstrap()[1], "autoreconf|configure")

    def test_only_missing_packages_of_the_goal_are_installed(self):
        self.fake_system(user=1000, missing="libyaml-dev | groff-base | chromium")
        messages, calls = self.bootstrap()
        self.assertIn("Installing, with sudo: libyaml-dev\n", messages)
        self.assertRegex(calls, r"sudo .*apt-get install -y --no-install-recommends -o \S+ libyaml-dev\n")
        self.fake_system(user=0, missing="libyaml-dev | groff-base | chromium")
        messages, calls = self.bootstrap("check")
        self.assertIn("Installing: libyaml-dev groff-base\n", messages)
        self.assertNotIn("sudo", calls)
        self.assertRegex(calls, r"make .* check\n$")
        self.assertIn("Installing: libyaml-dev chromium groff-base\n", self.bootstrap("ci")[0])

    def test_mpi_is_installed_only_on_request_and_noticed_when_it_arrives(self):
        self.fake_system(user=0, missing="*openmpi*")
        self.assertNotIn("apt-get", self.bootstrap("demo")[1])
        self.assertIn("Installing: libopenmpi-dev openmpi-bin\n", self.bootstrap("mpi")[0])
        self.fake_command("pkg-config", '[ "$2" = ompi-c ] && echo 4.1.4')
        self.assertIn("configure", self.bootstrap()[1])

    def test_zeromq_is_installed_only_on_request_and_noticed_when_it_arrives(self):
        self.fake_system(user=0, missing="libzmq3-dev")
        self.assertNotIn("apt-get", self.bootstrap("demo")[1])
        self.assertIn("Installing: libzmq3-dev\n", self.bootstrap("zeromq")[0])
        self.fake_command("pkg-config", '[ "$2" = libzmq ] && echo 4.3.4')
        self.assertIn("configure", self.bootstrap()[1])

    def test_duckdb_is_installed_only_on_request_and_once(self):
        self.assertIn("no micromamba", self.bootstrap("parquet", status=1)[0])
        self.fake_command("micromamba", "echo nothing provides it; exit 1")
        self.assertNotIn("micromamba", self.bootstrap("ci")[1])
        self.assertIn("nothing provides it", self.bootstrap("parquet", status=1)[0])
        self.fake_command("micromamba", 'mkdir -p "$4/lib" "$4/include"; : >"$4/lib/libduckdb.so"; : >"$4/include/duckdb.h"')
        self.assertRegex(self.bootstrap("parquet")[1], r"(?s)micromamba create .*-c conda-forge libduckdb-devel.*configure.*make -j")
        self.assertNotRegex(self.bootstrap("parquet")[1], "micromamba|configure")

    def test_without_apt_it_lists_what_is_needed(self):
        (self.folder / "bin/apt-get").unlink()
        self.fake_system(user=0, missing="zlib1g-dev | make")
        self.assertRegex(self.bootstrap(status=1)[0], r"no apt.*: zlib1g-dev\n")
        self.fake_command("pkg-config")
        self.assertIn("Ready", self.bootstrap()[0])

    def test_the_demo_gets_its_flags(self):
        calls = self.bootstrap("demo", "--quiet")[1]
        self.assertIn(f"sspfw run {self.script.parent}/examples/fashion-ssp.yaml --quiet\n", calls)

    def test_failures_are_shown(self):
        self.fake_command("make", "echo no room left; exit 2")
        self.assertIn("no room left", self.bootstrap(status=1)[0])
        self.assertIn("usage:", self.bootstrap("dmeo", status=2)[0])
