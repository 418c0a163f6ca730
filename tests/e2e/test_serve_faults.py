"""A process that has the key breaks the protocol. The server drops it alone, and the weights are a calm run's."""
from harness import BUILD
from served import Serving, needs_zeromq


@needs_zeromq
class Faults(Serving):
    def start_faulty(self, run, fault):
        """See tests/unit/net/faulty_process.c."""
        return run.start(run.config, run.key, fault, program=BUILD / "faulty_process")

    def survives(self, config, reasons, **executor):
        calm = self.train(config, "--quiet")
        for fault, reason in reasons.items():
            with self.subTest(fault):
                run = self.served(config, wait_for=2, **executor)
                run.serve()
                faulty, sound = self.start_faulty(run, fault), run.work()
                self.assertNotIn("warning", sound.end())
                self.assertRegex(run.finish().stderr, rf"lost process \d \(pid {faulty.pid} on .*\): {reason}")
                self.assertEqual([run.summary["processes"][key] for key in ("joined", "lost")], [2, 1])
                self.assertEqual((run.summary["status"], run.summary["steps"]), ("completed", calm.summary["steps"]))
                self.assertSameFile(run, calm)

    def synchronous(self):
        return self.network(policy="sync_avg", train={"epochs": 2})

    def test_a_malformed_message(self):
        self.survives(self.synchronous(), {"short_request": "it sent a malformed request",
                                           "future_version": "it sent a malformed request",
                                           "short_state": "it sent a state that does not load"})

    def test_a_message_out_of_turn(self):
        self.survives(self.synchronous(), {"repeated_request": "it sent a request out of turn",
                                           "foreign_worker": "it sent a request of a worker that it does not host",
                                           "unasked_state": "it sent a state that was not asked for",
                                           "second_hello": "it sent a message out of turn"})

    def test_an_oversized_message(self):
        self.survives(self.synchronous(), {"oversized_request": "it sent a message that is larger than the limit"})

    def test_a_process_that_stops_reading(self):
        """Its answers are more than its TCP buffer holds. It still sends a heartbeat every second."""
        config = self.network(policy="sync_avg", model={"plugin": "mlp", "hidden": [400, 400]}, checkpoint={"enabled": False},
                              train={"epochs": None, "steps_per_worker": 6})
        self.survives(config, {"stops_reading": "its connection"}, timeout=2, encrypt=False)

    def test_a_malformed_hello(self):
        run = self.served(self.synchronous())
        run.serve()
        self.assertIn("the server closed the connection", self.start_faulty(run, "short_hello").end())
        run.work().end()
        self.assertIn("a process did not join: its first message is malformed", run.finish().stderr)
        self.assertEqual((run.summary["status"], run.summary["processes"]["joined"]), ("completed", 1))
