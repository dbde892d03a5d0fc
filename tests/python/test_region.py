"""tally.region, in whole programs."""

import tally
from support import Case


class Region(Case):
    def test_blocks_and_decorators_nest(self):
        rows = self.regions("""
            import inspect, pickle

            @tally.region("étape")
            def step(times: int = 1):
                "Some work."
                touch(times * PAGES)
                return times

            class Solver:
                @tally.region("method")
                def fail(self):
                    step()
                    raise KeyError

                @tally.region("static")
                @staticmethod
                def half(number):
                    return number / 2

            assert (step.__doc__, str(inspect.signature(step))) == ("Some work.", "(times: int = 1)")
            with pickle.loads(pickle.dumps(tally.region("solve"))):
                assert step(times=2) + step() == Solver().half(6)
                try:
                    Solver().fail()
                except KeyError:
                    pass
            """)
        calls = {"solve": 1, "solve/étape": 2, "solve/static": 1, "solve/method": 1, "solve/method/étape": 1}
        self.assertEqual({path: row["calls"] for path, row in rows.items()}, calls)
        self.assert_faults(rows["solve"]["value"], 4)
        self.assert_faults(rows["solve/étape"]["value"], 3)

    def test_a_wrong_use_is_an_error(self):
        self.assertRaisesRegex(TypeError, "must be str", tally.region, len)
        self.assertRaises(ValueError, tally.region, "a\0b")
        self.assertRaisesRegex(TypeError, "can decorate a function", tally.region("class"), Case)
        self.assertRaisesRegex(tally.Error, "longer than", tally.region("é" * 40_000).start)
        with tally.region("outer") as outer, tally.region("inner"):
            self.assertRaisesRegex(tally.Error, "innermost one open on this thread is 'inner'", outer.stop)

    def test_threads_share_a_region(self):
        row = self.regions("""
            import threading
            barrier = threading.Barrier(4)

            @tally.region("work")
            def work():
                barrier.wait()
                touch()
                barrier.wait()

            for _ in range(4):
                threading.Thread(target=work).start()
            """)["work"]
        self.assertEqual((row["calls"], row["threads"]), (4, 4))
        self.assert_faults(row["value"], 4)
        self.assert_faults(row["thread_max"])

    def test_a_generator_counts_its_own_steps(self):
        rows = self.regions("""
            import inspect

            @tally.region("produce")
            def produce():
                try:
                    touch()
                    assert (yield 1) == "sent"
                    touch()
                    yield 2
                except KeyError:
                    return "caught"
                finally:
                    touch()

            assert inspect.isgeneratorfunction(produce)
            first, second = produce(), produce()
            assert next(first) == next(second) == 1
            with tally.region("consume"):
                touch()
            assert first.send("sent") == 2
            touch()
            second.close()
            try:
                first.throw(KeyError())
            except StopIteration as end:
                assert end.value == "caught"
            """)
        self.assertEqual(rows.keys(), {"produce", "consume"})
        self.assert_faults(rows["produce"]["value"], 5)

    def test_tasks_count_their_own_steps(self):
        rows = self.regions("""
            import asyncio

            async def work(times):
                for _ in range(times):
                    touch()
                    await asyncio.sleep(0)
                return times

            @tally.region("stream")
            async def stream():
                try:
                    while True:
                        try:
                            yield await work(1)
                        except KeyError:
                            yield "caught"
                finally:
                    await work(1)

            @tally.region("cancelled")
            async def cancelled():
                try:
                    await asyncio.sleep(100)
                finally:
                    touch()

            async def main():
                global unfinished
                waiting = asyncio.create_task(cancelled())
                two, three = tally.region("two")(work), tally.region("three")(work)
                assert await asyncio.gather(two(2), three(3), work(4)) == [2, 3, 4]
                waiting.cancel()
                closed, unfinished = stream(), stream()
                assert await closed.asend(None) == await unfinished.asend(None) == 1
                assert await closed.athrow(KeyError()) == "caught"
                await closed.aclose()

            asyncio.run(main())
            """)
        expected = {"two": 2, "three": 3, "cancelled": 1, "stream": 4}
        self.assertEqual(rows.keys(), expected.keys())
        for path, times in expected.items():
            self.assert_faults(rows[path]["value"], times)

    def test_a_pools_workers_keep_their_regions(self):
        # The pool ends them with SIGTERM or, after a fork, with os._exit.
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                rows = self.regions(f"""
                    import multiprocessing

                    @tally.region("{method}")
                    def work(_):
                        touch()

                    if __name__ == "__main__":
                        context = multiprocessing.get_context("{method}")
                        with context.Pool(2) as pool:
                            pool.map(work, range(4))
                        work(0)
                        child = context.Process(target=work, args=[0])
                        child.start()
                        child.join()
                    """)
                self.assertEqual({path: row["calls"] for path, row in rows.items()}, {method: 6})
                self.assert_faults(rows[method]["value"], 6)

    def test_workers_in_turn_are_one_run_and_the_next_program_is_another(self):
        text = """
            import multiprocessing

            @tally.region("work")
            def work():
                pass

            if __name__ == "__main__":
                for method in ("fork", "spawn", "forkserver", "forkserver", "spawn"):
                    child = multiprocessing.get_context(method).Process(target=work)
                    child.start()
                    child.join()
            """
        for _ in range(2):
            self.assertEqual(self.regions(text)["work"]["calls"], 5)

    def test_a_program_loads_its_own_regions(self):
        text = """
            with tally.region("solve"):
                touch()
            print(*(row["value"] for row in tally.load("papi_hl_output") if row["metric"] == "page-faults"))
            """
        self.assert_faults(int(self.program(text).stdout))

    def test_regions_work_while_the_interpreter_shuts_down(self):
        rows = self.regions("""
            import atexit

            class Last:
                def __del__(self, region=tally.region("finalizer")):
                    with region:
                        pass

            @tally.region("generator")
            def unfinished():
                yield

            last, generator = Last(), unfinished()
            next(generator)
            atexit.register(tally.region("atexit")(touch))
            running = tally.count("page-faults").start()
            """)
        self.assertEqual(rows.keys(), {"finalizer", "generator", "atexit"})
        self.assert_faults(rows["atexit"]["value"])

    def test_a_daemon_thread_may_be_in_a_region_at_exit(self):
        self.program("""
            import threading
            ready = threading.Event()

            def forever():
                while True:
                    with tally.region("daemon"), tally.count("page-faults"):
                        pass
                    ready.set()

            threading.Thread(target=forever, daemon=True).start()
            ready.wait()
            """)
        self.assertGreater(self.regions()["daemon"]["calls"], 0)
