"""tally.count and tally.events."""

import multiprocessing
import os
import pickle
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import tally
from support import Case, touch


def counted(times):
    with tally.count("page-faults", scope="thread") as counts:
        for _ in range(times):
            touch()
    return counts


def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


class Count(Case):
    def test_it_reads_by_name_during_and_after_the_block(self):
        with tally.count("task-clock", "page-faults") as counts:
            touch()
            self.assert_faults(counts["page-faults"])
            touch()
        touch()
        self.assert_faults(counts["page-faults"], 2)
        self.assertIsInstance(counts["page-faults"], int)
        self.assertEqual(list(counts), ["task-clock", "page-faults"])
        self.assertEqual(counts.shares, {"task-clock": 1, "page-faults": 1})
        self.assertEqual(repr(counts), repr(dict(counts)))
        self.assertRaises(KeyError, lambda: counts["cycles"])

    def test_it_nests_and_starts_again_from_zero(self):
        inner = tally.count("page-faults", multiplex=True)
        with tally.count("page-faults") as outer:
            for _ in range(3):
                with inner:
                    touch()
                    self.assertRaisesRegex(tally.Error, "already running", inner.start)
        self.assert_faults(inner["page-faults"])
        self.assert_faults(outer["page-faults"], 3)
        self.assertEqual(inner.intervals, {"page-faults": (inner["page-faults"],) * 2})

    def test_it_may_stop_before_its_block_ends(self):
        with tally.count("page-faults") as counts:
            counts.stop()
            touch()
        self.assert_faults(counts["page-faults"], 0)
        self.assertRaisesRegex(tally.Error, "not running", counts.stop)

    def test_an_exception_passes_through_and_the_counters_are_given_back(self):
        before = os.listdir("/proc/self/fd")
        with self.assertRaises(ZeroDivisionError), tally.count("page-faults") as counts:
            touch()
            raise ZeroDivisionError
        self.assert_faults(counts["page-faults"])
        tally.count("page-faults").start()
        self.assertRaises(tally.Error, tally.count("page-faults", "nothing").start)
        self.assertEqual(os.listdir("/proc/self/fd"), before)

    def test_an_error_has_its_kind_cause_and_remedy_in_any_process(self):
        with self.assertRaises(tally.Error) as caught:
            tally.count("page-fault").start()
        for error in (caught.exception, pickle.loads(pickle.dumps(caught.exception))):
            self.assertEqual((error.kind, error.code), ("unknown-event", -7))
            self.assertIn("page-faults", error.remedy.lower())
            self.assertIn(error.remedy, str(error))
            self.assertTrue(error.cause)
        self.assertRaisesRegex(tally.Error, "not started", tally.count("page-faults").read)
        self.assertRaisesRegex(TypeError, "string of its own", tally.count, ["page-faults"])

    def test_a_ratio_is_not_rounded(self):
        (self.folder / "events").write_text("EVENT,HALF,DERIVED_INFIX,N0/(N0+N1),page-faults,minor-faults\n")
        text = """
            with tally.count("HALF") as counts:
                touch()
            print(round(counts["HALF"], 2))
            tally.count("HALF", scope="process").start()
            """
        result = self.program(text, status=1, PAPI_USER_EVENTS_FILE="events")
        self.assertEqual(result.stdout, "0.5\n")
        self.assertIn("HALF does not add up over threads", result.stderr)

    def test_each_thread_counts_its_own(self):
        with ThreadPoolExecutor(4) as pool:
            for times, counts in enumerate(pool.map(counted, range(8))):
                self.assert_faults(counts["page-faults"], times)

    def test_the_process_scope_counts_old_and_new_threads(self):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(touch).result()
            with tally.count("page-faults", scope="process") as counts:
                touch()
                pool.submit(touch).result()
                thread = threading.Thread(target=touch)
                thread.start()
                thread.join()
        self.assert_faults(counts["page-faults"], 3)

    def test_the_process_scope_counts_shared_accounts_once(self):
        with ThreadPoolExecutor(1) as pool, open(os.devnull, "wb", buffering=0) as null:
            pool.submit(touch).result()
            with tally.count("io:::wchar", "page-faults", "net:::lo:rx:bytes", scope="process") as counts:
                null.write(bytes(100))
                pool.submit(null.write, bytes(1000)).result()
        self.assertEqual(counts["io:::wchar"], 1100)
        self.assertEqual(list(counts.read()), ["io:::wchar", "page-faults", "net:::lo:rx:bytes"])

    def test_the_process_scope_bears_threads_that_come_and_go(self):
        for _ in range(200):
            threads = [threading.Thread(target=time.sleep, args=[delay * 1e-4]) for delay in range(4)]
            for thread in threads:
                thread.start()
            with tally.count("task-clock", scope="process") as counts:
                for thread in threads:
                    thread.join()
            self.assertGreater(counts["task-clock"], 0)

    def test_it_warns_if_other_threads_did_the_work(self):
        with ThreadPoolExecutor(1) as pool, warnings.catch_warnings():
            warnings.simplefilter("error")
            with self.assertWarnsRegex(tally.Note, 'scope="process"') as caught, tally.count("task-clock"):
                pool.submit(spin).result()
            self.assertEqual(caught.filename, __file__)
            with tally.count("task-clock", scope="thread") as counts:
                pool.submit(spin).result()
            self.assertLess(counts["task-clock"], 50e6)
            with tally.count("task-clock"):
                spin()

    def test_workers_return_their_counts_and_leave_the_parents_alone(self):
        for method in ("fork", "spawn"):
            with self.subTest(method), tally.count("page-faults", scope="thread") as parents:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    self.assert_faults(pool.apply(counted, [8])["page-faults"], 8)
                    before = parents["page-faults"]
                    touch()
                    self.assert_faults(parents["page-faults"] - before)

    def test_a_forked_child_leaves_its_parents_block_but_gets_no_counts(self):
        text = """
            import os
            with tally.count("page-faults", scope="thread") as counts:
                child = os.fork()
            if child == 0:
                print("left the block")
                counts["page-faults"]
            os.wait()
            """
        result = self.program(text)
        self.assertEqual(result.stdout, "left the block\n")
        self.assertIn("tally.Error: this count belongs to the parent process", result.stderr)


class Events(Case):
    def test_each_has_its_facts_and_a_name_that_counts(self):
        events = {event["name"]: event for event in tally.events()}
        clock = events["task-clock"]
        self.assertEqual(clock.keys(), tally.Event.__annotations__.keys())
        self.assertEqual((clock["unit"], clock["scope"], clock["role"]), ("ns", "thread", "clock"))
        self.assertEqual((clock["modes"], events["page-faults"]["modes"]), (["user", "kernel"], ["user"]))
        for name in (name for name, event in events.items() if event["kind"] == "software"):
            with tally.count(name) as counts:
                self.assertGreaterEqual(counts[name], 0)

    def test_a_pattern_narrows_them(self):
        names = [event["name"] for event in tally.events("*-FAULTS")]
        self.assertIn("page-faults", names)
        self.assertNotIn("task-clock", names)
        self.assertEqual(tally.events("--no such event"), [])
