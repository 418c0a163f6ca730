"""Who gets into a served run, where its keys are, and how a process finds the server. All on loopback."""
import base64
import itertools
import shutil
import signal
import socket
import stat
import string
import time

from cluster import proc_file
from problems import FOREVER, wait_until
from served import Serving, needs_zeromq

LETTERS = string.ascii_lowercase, string.ascii_uppercase
TO_Z85 = bytes.maketrans((string.digits + LETTERS[1] + LETTERS[0] + "!#$%&()*+-;<=>?@^_`{|}~").encode(),
                         (string.digits + LETTERS[0] + LETTERS[1] + ".-:+=^!/*?&<>()[]{}@%$#").encode())


def fields_of(path):
    return dict(line.split() for line in path.read_text().splitlines())


def port_of(run):
    return int(fields_of(run.key)["address"].rpartition(":")[2])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def spellings(key):
    """Returns the first 12 bytes of a key as they are, in hexadecimal, in Base64, and in ZeroMQ's Z85."""
    raw = bytes.fromhex(key)[:12]
    return [raw, raw.hex().encode(), raw.hex().upper().encode(), base64.b64encode(raw), base64.b85encode(raw).translate(TO_Z85)]


class Keys(Serving):
    def endless(self, **executor):
        train = {"epochs": None, **FOREVER, "delay": {"type": "constant", "mean": 0.005}}
        return self.served(self.network(workers=2, train=train, eval={"every": 10}, checkpoint={"every_seconds": 0.1}), **executor)

    def short(self, **executor):
        return self.served(self.network(workers=2, policy="sync_avg"), **executor)

    def edited(self, path, name, **changes):
        """Returns a copy of a file of keys. None leaves a line out."""
        return self.write(name, "".join(f"{field} {value}\n" for field, value in {**fields_of(path), **changes}.items() if value))

    def work_with(self, run, key, *arguments):
        return run.start("work", run.config, "--join", key, "--threads", 1, *arguments)

    def held_port(self):
        """Returns a socket that has a port of this test's, and does not listen yet."""
        holder = self.enterContext(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return holder

    def assertGoesOn(self, run):
        rows = len(run.metrics)
        wait_until(lambda: len(run.metrics) > rows + 1 or run.server.poll() is not None)
        self.assertIsNone(run.server.poll(), run.server.messages)

    def stop(self, run):
        run.server.terminate()
        return run.finish(128 + signal.SIGTERM)

    def assertCompletes(self, run):
        run.work().end()
        self.assertEqual(run.finish().summary["status"], "completed")


@needs_zeromq
class Refusals(Keys):
    def refuses_all_but_its_key(self, encrypt):
        run = self.endless(encrypt=encrypt)
        run.serve()
        run.join()
        other = "5a" * 32
        refusals = [
            (run.start("work", run.config), 2, "--join FILE"),
            (self.work_with(run, "absent.key", "--give-up", 0.3), 1, "there is no join file absent.key"),
            (self.work_with(run, self.edited(run.key, "none.key", process_secret_key=None)), 2, "the processes' key, on its fourth line, is missing"),
            (self.work_with(run, self.edited(run.key, "zeros.key", process_secret_key="0" * 64)), 2, "refuses the key in"),
            (self.work_with(run, self.edited(run.key, "wrong.key", process_secret_key=other)), 2, "refuses the key in"),
            (self.work_with(run, self.edited(run.key, "foreign.key", server_public_key=other)), 2, "is not the one that wrote")]
        for process, status, reason in refusals:
            self.assertIn(reason, process.end(status))
        self.assertGoesOn(run)
        self.assertEqual(self.stop(run).summary["processes"], {"joined": 1, "left": 0, "lost": 0, "steps_repeated": 0})

    def test_no_key_and_a_wrong_key(self):
        self.refuses_all_but_its_key(encrypt=True)

    def test_no_key_and_a_wrong_key_without_encryption(self):
        self.refuses_all_but_its_key(encrypt=False)

    def refuses_a_false_server(self, encrypt):
        """The false server has the same config and port, and all that a copy of join.key would give it."""
        run, false = self.endless(encrypt=encrypt), self.endless(encrypt=encrypt)
        run.serve()
        veteran = run.join()
        self.stop(run)
        self.edited(run.folder / "server.key", f"{false.folder.name}/server.key", server_secret_key="5a" * 32)
        false.serve("--resume")
        self.assertEqual({name for name, value in fields_of(false.key).items() if value != fields_of(run.key)[name]}, {"server_public_key"})
        for process in veteran, run.work():
            self.assertIn(f"the server at 127.0.0.1:{port_of(run)} is not the one that wrote {run.key}", process.end(2))
        self.assertEqual((self.stop(false).summary["steps"], false.summary["processes"]["joined"]), (0, 0))
        run.serve("--resume")
        run.join()
        self.assertGoesOn(run)

    def test_a_false_server(self):
        self.refuses_a_false_server(encrypt=True)

    def test_a_false_server_without_encryption(self):
        self.refuses_a_false_server(encrypt=False)


@needs_zeromq
class Files(Keys):
    def test_the_keys_are_private_and_stay_good_across_a_resume(self):
        run = self.endless()
        run.serve(prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
        copy = self.write("copy.key", run.key.read_text())
        process = self.work_with(run, copy)
        wait_until((run.folder / "checkpoint.safetensors").exists)
        for end in signal.SIGKILL, signal.SIGTERM:
            for path in run.key, run.folder / "server.key":
                self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600, path)
                path.chmod(0o644)
            run.server.send_signal(end)
            run.server.wait()
            self.assertIn("resuming at version", run.serve("--resume").messages)
            self.assertEqual(run.key.read_text(), copy.read_text())
            run.wait_for(f"has joined: pid {process.pid} ")
            self.assertGoesOn(run)

    def test_a_run_that_starts_afresh_has_new_keys(self):
        run = self.short()
        run.serve()
        old = fields_of(run.key)
        self.stop(run).serve("--force")
        for name in "server_public_key", "process_secret_key":
            self.assertNotEqual(fields_of(run.key)[name], old[name])
        self.assertCompletes(run)

    def test_no_key_reaches_another_file_a_message_or_a_command_line(self):
        run = self.endless(encrypt=False)
        run.serve()
        own = run.folder / "server.key"
        secrets = {value for path in (run.key, own) for name, value in fields_of(path).items() if name.endswith("_key")}
        self.assertEqual(len(secrets), 3)
        lost, _ = run.join(), run.join()
        texts = {f"command line {program.pid}": proc_file(program.pid, "cmdline") for program in run.programs}
        lost.kill()
        given = self.folder / "given"
        damaged = self.edited(run.key, "given/damaged.key", process_secret_key=fields_of(run.key)["process_secret_key"] + "x")
        one_word = self.write("given/one_word.key", run.key.read_text().replace("\n", "").replace(" ", ""))
        mistakes = [self.work_with(run, own), self.work_with(run, damaged), self.work_with(run, one_word),
                    self.work_with(run, self.edited(run.key, "given/wrong.key", process_secret_key="5a" * 32)),
                    run.start("work", run.key, "--join", run.config), run.start("work", run.key, "--join", run.key),
                    run.start("serve", own, "--out", "other"), run.work("--set", "seed=6")]
        for process in mistakes:
            process.end(2)
        self.stop(run)
        shutil.rmtree(given)
        texts |= {path.name: text for path, text in contents(self.folder).items() if path not in (run.key, own)}
        self.assertLessEqual({"report.html", "summary.json", "processes.csv", "checkpoint.safetensors", run.server.log.name}, set(texts))
        for (name, text), secret in itertools.product(texts.items(), secrets):
            self.assertFalse(any(spelling in text for spelling in spellings(secret)), f"{name} has a key")


@needs_zeromq
class Finding(Keys):
    def test_a_process_may_start_before_the_server(self):
        run = self.short()
        process = run.work()
        wait_until(lambda: "there is no join file" in process.messages)
        run.serve()
        process.end()
        self.assertSameFile(run.finish(), self.train(self.network(workers=2, policy="sync_avg")))

    def test_a_process_may_start_on_the_join_file_of_an_earlier_run(self):
        run = self.short(timeout=0.5)
        run.serve()
        self.stop(run)
        process = run.work()
        wait_until(lambda: "no server answers" in process.messages)
        run.serve("--force")
        process.end()
        self.assertEqual(run.finish().summary["status"], "completed")

    def test_giving_up(self):
        run = self.endless()
        run.serve()
        veteran, patient = run.join("--give-up", 0.8), run.join()
        silent = self.held_port()
        silent.listen()
        address = "%s:%d" % silent.getsockname()
        start = time.monotonic()
        run.server.kill()
        unanswered = self.work_with(run, self.edited(run.key, "silent.key", address=address), "--give-up", 0.8)
        self.assertRegex(veteran.end(1), rf"(?s)lost the server.*no server answers at 127.0.0.1:{port_of(run)}.*gave up after 0.8 s")
        self.assertGreater(time.monotonic() - start, 0.5)
        self.assertRegex(unanswered.end(1), rf"{address}.*gave up after 0.8 s")
        self.assertIn("Waiting up to 300 s", patient.messages)
        patient.terminate()
        patient.end(128 + signal.SIGTERM)
        for value in "-1", "soon", "nan":
            self.assertIn("--give-up", run.work(f"--give-up={value}").end(2))

    def test_a_process_that_will_not_wait_joins_a_server_that_is_there(self):
        run = self.short()
        run.serve()
        run.work("--give-up", 0).end()
        self.assertEqual(run.finish().summary["status"], "completed")
        self.assertIn("gave up after 0 s", run.work("--give-up", 0).end(1))

    def test_a_port_in_use(self):
        holder = self.held_port()
        holder.listen()
        port = holder.getsockname()[1]
        run = self.short()
        self.assertIn(f"cannot listen on 127.0.0.1:{port}: Address already in use", run.serve("--listen", f"127.0.0.1:{port}").end(2))
        self.assertEqual(list(run.folder.glob("*")), [])
        holder.close()
        run.serve("--listen", f"127.0.0.1:{port}")
        self.assertEqual(port_of(run), port)
        self.assertCompletes(run)

    def test_a_port_in_use_spares_the_results_and_the_keys(self):
        run = self.short()
        run.serve()
        self.stop(run)
        before = contents(run.folder)
        holder = self.enterContext(socket.create_server(("127.0.0.1", port_of(run))))
        for arguments in ["--resume"], ["--force", "--listen", "%s:%d" % holder.getsockname()]:
            self.assertIn("Address already in use; give --listen", run.serve(*arguments).end(2))
            self.assertEqual(contents(run.folder), before)
        run.serve("--resume", "--listen", "127.0.0.2:0")
        self.assertCompletes(run)

    def test_a_bad_address(self):
        run = self.short(encrypt=False)
        mistakes = [(["--listen", text], f"`{text}` is not an address; give HOST:PORT")
                    for text in ("5555", "127.0.0.1", ":5555", "127.0.0.1:65536", "127.0.0.1:http", "tcp://127.0.0.1:0", "::1:0")]
        mistakes += [(["--advertise", "head"], "`head` is not an address"),
                     (["--listen", "127.0.0.1:65535"], "`encrypt: false` needs the port after 127.0.0.1:65535 too"),
                     (["--listen", "[1:2:3]:0"], "cannot listen on [1:2:3]:0")]
        for arguments, reason in mistakes:
            self.assertIn(reason, run.serve(*arguments).end(2))
            self.assertEqual(list(run.folder.glob("*")), [])
        run.serve("--listen", "localhost:0")
        self.assertCompletes(run)
