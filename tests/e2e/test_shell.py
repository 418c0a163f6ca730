"""The man page, the manual and the bash completion have every command and flag that the program's help has."""
import os
import re
import subprocess

from harness import SOURCE, SSPFW, Case

PAGE = SOURCE / "core/install/sspfw.1"

# Calls the function that is registered for sspfw, as bash does when Tab is pressed after the last word.
PRESS_TAB = """
source "$0"
read -r _ _ function _ < <(complete -p sspfw)
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
"$function" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
for word in "${COMPREPLY[@]}"; do printf '%s\\n' "$word"; done
"""


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


class Shell(Case):
    def commands(self):
        """Returns {command: (its subcommands, its flags)}, from the program's help."""
        commands = {}
        for name in set(re.findall(r"^sspfw ([a-z]+)", self.sspfw("--help").stdout.split("\n", 1)[1], re.M)):
            text = self.sspfw(name, "--help").stdout
            usage = " | ".join(re.findall(rf"^sspfw {name} (.*)", text, re.M))
            listed = " ".join(re.findall(r"^  (-\S+)", text, re.M))
            commands[name] = set(re.findall(r"(?:^|\| )([a-z]+)", usage)), flags_in(f"{usage} {listed}")
        self.assertIn("--resume", commands["run"][1])
        self.assertIn("show", commands["plugin"][0])
        return commands

    def page(self, width=1000):
        result = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", f"-rLL={width}n", PAGE],
                              capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def completions(self, *words):
        result = subprocess.run(["bash", "-c", PRESS_TAB, SOURCE / "core/install/completion.bash", "sspfw", *words],
                              cwd=self.folder, capture_output=True, text=True, timeout=60,
                              env={**os.environ, "PATH": f"{SSPFW.parent}:{os.environ['PATH']}"})
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return set(result.stdout.splitlines())

    def test_the_man_page_fits_a_terminal_without_warnings(self):
        self.assertLessEqual(max(map(len, self.page(78).splitlines())), 80)

    def test_the_man_page_has_every_command_and_flag(self):
        sections = dict(re.findall(r"^([A-Z ]+)\n((?: .*\n|\n)+)", self.page(), re.M))
        explained = flags_in(" ".join(re.findall(r"^ {1,7}(-\S+)", sections["OPTIONS"], re.M)))
        commands = self.commands()
        self.assertEqual(explained, {"--help", "--version"}.union(*(flags for _, flags in commands.values())))
        self.assertEqual(set(re.findall(r"^ {1,7}sspfw ([a-z]+)", sections["COMMANDS"], re.M)), set(commands))
        for name, (subcommands, flags) in commands.items():
            with self.subTest(name):
                usages = re.findall(rf"^ {{1,7}}sspfw {name}\b(.*)", sections["COMMANDS"], re.M)
                self.assertLessEqual(subcommands, {word for usage in usages for word in usage.split()[:1]})
                self.assertEqual(flags, flags_in(" ".join(usages)))

    def test_the_manual_has_every_command_and_flag(self):
        manual = "".join(page.read_text(encoding="utf-8") for page in SOURCE.glob("docs/*.md"))
        for name, (subcommands, flags) in self.commands().items():
            with self.subTest(name):
                phrases = {f"sspfw {name} {subcommand}" for subcommand in subcommands} or {f"sspfw {name}"}
                self.assertEqual({phrase for phrase in phrases if phrase not in manual}, set())
                self.assertEqual(flags - flags_in(manual), set())

    def test_every_command_and_flag_is_offered(self):
        commands = self.commands()
        self.assertEqual(self.completions(""), {*commands, "--help", "--version"})
        for name, (subcommands, flags) in commands.items():
            with self.subTest(name):
                self.assertEqual(self.completions(name, "-"), flags | {"--help"})
                self.assertEqual(self.completions(name, ""), subcommands)

    def test_operands_and_values_are_offered(self):
        for name in ("a b.yaml", "rows.csv", "runs/first/summary.json"):
            self.write(name, "")
        everything = {"a b.yaml", "rows.csv", "runs"}
        for words, expected in {
            ("re",): {"replay", "report"},
            ("run", ""): {"a b.yaml", "runs"},
            ("run", "--quiet", "a"): {"a b.yaml"},
            ("run", "--out", ""): everything,
            ("run", "--out", "=", "ru"): {"runs"},
            ("run", "--set", ""): set(),
            ("run", "--set", "dataset.train", "=", "ro"): {"rows.csv"},
            ("launch", "-n", ""): set(),
            ("work", "--join", ""): everything,
            ("work", "--threads", ""): set(),
            ("predict", "runs/"): {"runs/first"},
            ("predict", "runs/first", "ro"): {"rows.csv"},
            ("plugin", "show", "ssp"): {"ssp", "ssp_reject"},
            ("plugin", "new", ""): {"model", "dataset", "policy", "optimizer", "worker"},
            ("plugin", "new", "model", ""): set(),
            ("nothing", ""): set(),
        }.items():
            self.assertEqual(self.completions(*words), expected, words)
