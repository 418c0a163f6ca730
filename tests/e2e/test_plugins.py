"""Finding plugins, and saying what is wrong with a file that is none."""
from harness import BUILD, TEST_PLUGINS
from problems import FEDERATED, POLICIES, Training

ASGD = BUILD / "plugins/asgd.so"
BROKEN = TEST_PLUGINS / "broken"


class Plugins(Training):
    def test_a_missing_plugin_names_the_places_searched(self):
        self.refused(self.regression(policy="nowhere"), "config1.yaml:", "no policy named `nowhere`", str(TEST_PLUGINS),
                     str(BUILD / "plugins"), "SSPFW_PLUGIN_PATH")
        self.refused(self.regression(policy="agsd"), "Did you mean `asgd`?")
        self.refused(self.regression(policy="./absent.so"), "absent.so", "No such file")

    def test_only_a_plugin_of_the_right_kind_is_suggested(self):
        self.refused(self.regression(optimizer="agd"), "Did you mean `sgd`?")
        self.refused(self.regression(policy="agd"), "Did you mean `asgd`?")
        self.assertNotIn("Did you mean", self.refused(self.regression(policy="adm")))

    def test_files_that_cannot_be_used_are_named_for_what_they_are(self):
        for path, problem in [(self.write("text.so", "some text\n" * 20), "no shared library"),
                              (self.write("empty.so", ""), "no shared library"),
                              (BROKEN / "library.so", "is not a plugin"),
                              (BROKEN / "newer.so", "revision 9999, which is newer"),
                              (BROKEN / "incomplete.so", "a policy must have `push`"),
                              (BUILD / "plugins/sgd.so", "its kind is `optimizer`, and `policy` is needed")]:
            self.refused(self.regression(policy=str(path)), path.name, problem)

    def test_a_truncated_plugin(self):
        for size in 3, 64, 500, 4096, 8200:
            self.write("cut.so", ASGD.read_bytes()[:size])
            self.refused(self.regression(policy="./cut.so"), "cut.so", "cut short")

    def test_a_path_is_taken_from_the_configs_folder(self):
        self.write("study/mine.so", ASGD.read_bytes())
        self.write("study/job.yaml", self.network(policy="./mine.so"))
        self.assertIn(str(self.folder / "study/mine.so"), self.sspfw("check", "study/job.yaml").stdout)

    def test_the_working_directory_is_never_searched(self):
        self.write("mine.so", ASGD.read_bytes())
        for path in "", ":", "/absent::":
            run = self.train(self.regression(policy="mine"), status=2, env={"SSPFW_PLUGIN_PATH": path})
            self.assertIn("no policy named `mine`", run.stderr)

    def test_the_search_path_comes_before_the_bundled_plugins(self):
        self.write("mine/sync_avg.so", ASGD.read_bytes())
        run = self.train(self.regression(policy="sync_avg"), env={"SSPFW_PLUGIN_PATH": "/absent:mine"})
        self.assertEqual(run.summary["version"], run.summary["steps"])

    def test_list_goes_on_past_broken_files(self):
        result = self.sspfw("plugin", "list", env={"SSPFW_PLUGIN_PATH": str(BROKEN)})
        listed = {tuple(line.split()[:2]) for line in result.stdout.splitlines()}
        self.assertLessEqual({("model", "mlp"), ("dataset", "csv"), ("optimizer", "adam")}, listed)
        self.assertEqual({name for kind, name in listed if kind == "policy"},
                         POLICIES.keys() | FEDERATED.keys())
        self.assertEqual(result.stderr.count("warning: "), 3)

    def test_show_gives_options_and_defaults(self):
        shown = self.sspfw("plugin", "show", "faulty_model").stdout
        for fragment in "model faulty_model: ", str(TEST_PLUGINS), "trigger", "default 777", "nan, infinity, fail":
            self.assertIn(fragment, shown)
        self.assertIn("usage", self.sspfw("plugin", "show", status=2).stderr)
