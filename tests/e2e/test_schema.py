"""`sspfw schema`: an editor that uses it agrees with the program, and docs/options.md is up to date."""
import json
import re
import sys

from harness import BUILD, SOURCE, TEST_PLUGINS, Case

sys.path.append("/usr/lib/python3/dist-packages")  # for a Python that is not Debian's own
import jsonschema
import yaml

BASE = {"dataset": "synthetic", "model": "linear", "train": "{steps: 4}"}

ACCEPTED = """
name: 2024
seed: 1_000
seed: 0o17
workers: 2.0
workers: null
x-anything: [1, {a: 2}]
.hidden: 1
policy: ssp
policy: {local_steps: 2}
policy: {plugin: null, local_steps: 2}
policy: {plugin: ssp, staleness: null}
policy: {plugin: diloco, outer: {plugin: adam, betas: [0.5, 0.9]}}
policy: ./own.so
policy: {plugin: ./own.so, staleness: 3}
policy: grad_server ; optimizer: {betas: [0.5, 0.9]}
optimizer: {lr: 1e-3}
optimizer: {plugin: sgd, lr: .5E-2, momentum: 0.9, nesterov: yes}
optimizer: {plugin: sgd, nesterov: oFF}
model: {plugin: mlp, hidden: 8}
model: {plugin: mlp, hidden: []}
model: {plugin: net, layers: linear}
model: {plugin: net, layers: [{type: linear, out: 3}, relu, linear]}
schedule: cosine
schedule: {warmup: 2}
schedule: {type: table, points: [0, 1]}
schedule: {type: table, points: [[0, 1], [1e3, 0.5]]}
train: {steps: 1e2, delay: {type: pareto, mean: 0, slowdown: 2}, early_stopping: {}}
eval: {every: epoch}
eval: {every: 3}
eval: null
model: null ; servers: {a: {model: linear, policy: grad_server, optimizer: {betas: [0.5, 0.9]}, schedule: cosine}}
roles: {a: null}
policy: {plugin: every_option, members: {a-1: {size: 9, tuner: adam}}, labels: {b: null}, extra: [{}, null]}
policy: {plugin: every_option, shares: {a: 0, b: [0.5, 0.25]}, level: 2, inner: {plugin: every_option, level: off}}
"""

REFUSED = """
wokers: 2
workers: two
workers: "2"
workers: 0
workers: 1.5
workers: [2]
workers: true
name: {a: 1}
policy: nowhere
policy: sgd
policy: [ssp]
policy: {plugin: adam}
policy: {staleness: 2}
policy: {plugin: ssp, stalenes: 2}
policy: {plugin: asgd, staleness: 2}
policy: {plugin: diloco, outer: {plugin: adam, momentum: 0.9}}
optimizer: {plugin: sgd, lr: fast}
optimizer: {plugin: sgd, lr: "0.1"}
optimizer: {plugin: sgd, lr: -0.1}
optimizer: {plugin: sgd, nesterov: 1}
optimizer: {plugin: adam, betas: [0.9]}
optimizer: {plugin: adam, betas: 0.9}
optimizer: {plugin: adam, betas: [0.9, 1]}
dataset: csv
dataset: {plugin: csv}
dataset: {plugin: csv, train: null}
dataset: {plugin: csv, train: ""}
dataset: {rows: 10}
model: {plugin: mlp, hidden: [8, null]}
model: {plugin: mlp, hidden: [[8]]}
model: {plugin: mlp, activation: swish}
model: {plugin: net, layers: [conv2d]}
model: {plugin: net, layers: [{type: relu, out: 3}]}
schedule: step
schedule: {type: step, every: 2, factor: 0}
schedule: {type: table, points: [[0, 1], 2]}
train: 4
train: {steps: 4, delay: {mean: 1}}
eval: {every: often}
model: null ; servers: {a: {policy: asgd}}
model: null ; servers: {a: {model: linear, policy: {plugin: ssp, stalenes: 1}}}
roles: {a: {count: 0}}
roles: {a: {worker: sgd}}
queues: {a: {when_full: grow}}
policy: {plugin: every_option, members: {1a: {size: 1}}}
policy: {plugin: every_option, members: {a: null}}
policy: {plugin: every_option, members: {a: {size: 10}}}
policy: {plugin: every_option, members: [{size: 1}]}
policy: {plugin: every_option, shares: {a: [1]}}
policy: {plugin: every_option, shares: {a: null}}
policy: {plugin: every_option, inner: {plugin: every_option, level: 3}}
"""


def described_keys(schema):
    """Returns (key, description) for each property in a schema, at any depth."""
    if isinstance(schema, list):
        return set().union(*map(described_keys, schema))
    if not isinstance(schema, dict):
        return set()
    own = {(key, value.get("description")) for key, value in schema.get("properties", {}).items() if isinstance(value, dict)}
    return own | described_keys(list(schema.values()))


class Schema(Case):
    def setUp(self):
        super().setUp()
        self.schema = json.loads(self.sspfw("schema").stdout)
        self.validator = jsonschema.Draft7Validator(self.schema)

    def violations(self, text):
        return [error.message for error in self.validator.iter_errors(yaml.safe_load(text))]

    def compare(self, cases, accepted):
        """Requires the program and the schema to give the same verdict on BASE, as each line of `cases` changes it."""
        self.write("own.so", (BUILD / "plugins/ssp.so").read_bytes())
        for line in cases.strip().splitlines():
            with self.subTest(line):
                keys = {**BASE, **dict(change.split(": ", 1) for change in line.split(" ; "))}
                text = "".join(f"{key}: {value}\n" for key, value in keys.items())
                self.sspfw("check", self.write("case.yaml", text), status=0 if accepted else 2)
                self.assertEqual(not self.violations(text), accepted, self.violations(text))

    def test_it_is_a_schema_with_help_defaults_and_ranges(self):
        jsonschema.Draft7Validator.check_schema(self.schema)
        batch = self.schema["properties"]["train"]["properties"]["batch_size"]
        self.assertEqual((batch["default"], batch["minimum"]), (32, 1))
        self.assertIn("rows", batch["description"])
        self.assertEqual(self.schema["definitions"]["optimizer.adam"]["properties"]["betas"]["default"], [0.9, 0.999])

    def test_it_has_every_key_of_the_page_of_options(self):
        page = (SOURCE / "docs/options.md").read_text(encoding="utf-8").replace("\\", "")
        listed = set(re.findall(r"^(?:\| )?\| \[?`(\w+)`\S* \| (?!as for |key \||\|)(.+?) \|", page, re.M))
        self.assertLessEqual({"batch_size", "wait_for", "offline", "shortcut_kernel", "deadline"}, {key for key, _ in listed})
        self.assertEqual(listed - described_keys(self.schema), set())

    def test_every_example_and_template_is_valid(self):
        paths = [*(SOURCE / "examples").rglob("*.yaml"), *(SOURCE / "core/kit/templates").rglob("*.yaml")]
        self.assertIn(SOURCE / "examples/study-stragglers.yaml", paths)
        for path in paths:
            with self.subTest(str(path)):
                self.assertEqual(self.violations(path.read_text(encoding="utf-8")), [])

    def test_the_config_of_a_run_folder_is_valid(self):
        run = self.train((SOURCE / "examples/regression.yaml").read_text(), "--set", "executor=sim")
        self.assertEqual(self.violations((run.folder / "config.yaml").read_text()), [])

    def test_it_accepts_what_the_program_accepts(self):
        self.compare(ACCEPTED, True)

    def test_it_refuses_what_the_program_refuses(self):
        self.compare(REFUSED, False)

    def test_it_knows_the_keys_of_a_sweep(self):
        config = "{dataset: synthetic, model: linear, sweep: {%s: 3}}"
        self.assertEqual(self.violations(config % "seeds"), [])
        self.assertIn("'seed' was unexpected", self.violations(config % "seed")[0])

    def test_it_goes_on_past_broken_files_and_takes_any_file_name(self):
        self.write("odd/a b~%.so", (BUILD / "plugins/ssp.so").read_bytes())
        result = self.sspfw("schema", env={"SSPFW_PLUGIN_PATH": f"odd:{TEST_PLUGINS / 'broken'}"})
        self.assertIn("newer.so", result.stderr)
        validator = jsonschema.Draft7Validator(json.loads(result.stdout))
        self.assertEqual([validator.is_valid({"dataset": "synthetic", "model": "linear",
                                              "policy": {"plugin": "a b~%", "staleness": staleness}})
                          for staleness in (1, -1)], [True, False])


class Reference(Case):
    def test_the_page_of_options_is_up_to_date(self):
        self.write("mine/ssp.so", (BUILD / "plugins/asgd.so").read_bytes())
        printed = self.sspfw("schema", "--markdown", env={"SSPFW_PLUGIN_PATH": f"mine:{TEST_PLUGINS}"}).stdout
        self.assertTrue(printed == (SOURCE / "docs/options.md").read_text(encoding="utf-8"),
                        "docs/options.md is stale; run: build/sspfw schema --markdown >docs/options.md")

    def test_every_link_into_it_has_its_heading(self):
        page = self.sspfw("schema", "--markdown").stdout
        anchors = [title.lower().replace(".", "").replace(" ", "-") for title in re.findall(r"^#+ (.*)", page, re.M)]
        self.assertEqual(len(anchors), len(set(anchors)))
        links = re.findall(r"\]\(#(.*?)\)", page)
        for path in (SOURCE / "docs").glob("*.md"):
            links += re.findall(r"\(options\.md#(.*?)\)", path.read_text(encoding="utf-8"))
        self.assertIn("traindelay", links)
        self.assertEqual(set(links) - set(anchors), set())

    def test_plugin_show_describes_named_sections(self):
        shown = self.sspfw("plugin", "show", "every_option").stdout
        self.assertRegex(shown, r"members +who takes part\n +\(names of your choice, each with a section\)\n"
                                r"    NAME\n      size +how large\n")
        self.assertRegex(shown, r"shares +names of your choice, each with a list, each item a number")
