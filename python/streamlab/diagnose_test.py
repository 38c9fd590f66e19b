"""Tests `streamlab diagnose` with no GPU. A product of matrices stands for a kernel."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

import streamlab

# It runs the command with a made-up card, which starts as the script calls `start`.
WITH_CARD = """
import json, sys
from streamlab.__main__ import main
from streamlab._diagnose import command, main_thread, tracer

def add_kernels(module):
    activity, save = module.Trace.activity, module.Trace.save

    def with_launches(trace):
        found = activity(trace)
        events = trace._profile.kineto_results.events()
        found.launches = sorted((x.start_ns(), "k") for x in events if x.name() == "aten::mm")
        return found

    def with_kernels(trace, file, bounds):
        save(trace, file, bounds)
        whole = json.loads(file.read_text())
        products = [x for x in whole["traceEvents"] if x["name"] == "aten::mm"]
        for index, x in enumerate(products):
            args = {"correlation": index + 1, "stream": 7, "device": 0}
            whole["traceEvents"] += [
                x | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "args": args},
                x | {"cat": "kernel", "name": "k", "pid": 0, "tid": 7, "args": args},
            ]
        file.write_text(json.dumps(whole))

    module.Trace.activity, module.Trace.save = with_launches, with_kernels

main_thread.AfterImport({"streamlab._diagnose.trace": add_kernels})
command._has_card = lambda: True
tracer._has_started_cuda = lambda: hasattr(sys, "has_card")
sys.exit(main())
"""

PRELUDE = """
import itertools, os, sys, time
assert "torch" not in sys.modules
import torch

def is_traced():
    return torch.autograd.profiler._is_profiler_enabled

def start():
    sys.has_card = True
    while not is_traced():
        time.sleep(0.01)

def step():
    torch.ones(2, 2) @ torch.ones(2, 2)
    time.sleep(0.005)

def until_diagnosed():
    return itertools.takewhile(
        lambda _: not os.path.exists("out/diagnosis.trace.json"), itertools.count()
    )
"""

ONE_KERNEL = '[{"ph": "X", "cat": "kernel", "name": "k", "ts": 0, "dur": 1}]'


class CommandCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *words):
        package = str(Path(streamlab.__file__).parent.parent)
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": package, "CUDA_VISIBLE_DEVICES": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A job in the background ignores Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status):
        output, errors = process.communicate(timeout=300)
        self.assertEqual(process.returncode, status, errors)
        return output, " ".join(errors.split())

    def command(self, status, *words):
        return self.finish(self.start("-m", "streamlab", *words), status)


class TraceTest(CommandCase):
    def test_it_needs_no_pytorch_and_takes_flags_on_either_side(self):
        (self.folder / "a b.json").write_text(ONE_KERNEL)
        (self.folder / "torch.py").write_text("raise ImportError")
        output, _ = self.command(0, "diagnose", "--json", "a b.json", "--out", "page")
        self.assertEqual(json.loads(output)["kernels"], 1)
        self.assertTrue((self.folder / "page/diagnosis.html").exists())

    def test_misuse_is_named(self):
        (self.folder / "job.py").write_text("open('ran', 'w')")
        for words, message in (
            (["none.json"], "none.json"),
            (["none.py"], "there is no script none.py"),
            (["none.json", "--stop"], "unknown flag --stop"),
            (["--window=0", "job.py"], "no number of seconds"),
            (["--bus=fast", "job.py"], "--bus=fast"),
            (["job.py"], "no CUDA GPU here, so the script was not run"),
        ):
            with self.subTest(words):
                self.assertIn(message, self.command(2, "diagnose", *words)[1])
        self.assertFalse((self.folder / "ran").exists())

    def test_the_version_is_the_packages(self):
        output, _ = self.command(0, "--version")
        self.assertEqual(output, f"streamlab {streamlab.__version__}\n")


class ScriptTest(CommandCase):
    def launch(self, body, *flags, window=0.2, arguments=()):
        (self.folder / "job.py").write_text(PRELUDE + textwrap.dedent(body))
        flags = f"--window={window}", "--out=out", *flags
        return self.start("-c", WITH_CARD, "diagnose", *flags, "job.py", *arguments)

    def test_a_script_is_diagnosed_after_it_loads_and_then_runs_to_its_end(self):
        body = """
            log = open("log", "w")
            start()
            time.sleep(1)
            loader = torch.utils.data.DataLoader(range(10**6), num_workers=1)
            with torch.profiler.record_function("epoch"):
                for _ in zip(until_diagnosed(), loader):
                    step()
            assert not is_traced()
            print("done", sys.argv[1:])
            log.write("kept")
        """
        output, errors = self.finish(self.launch(body, "--json", arguments=["-h"]), 0)
        found = json.loads(output)
        self.assertGreaterEqual(found["steps"], 3)
        self.assertLessEqual(found["steps"], found["kernels"])
        self.assertRegex(errors, r"at job.py:\d+. A step is one batch of a DataLoader")
        self.assertIn("done ['-h']", errors)
        self.assertEqual((self.folder / "log").read_text(), "kept")

    def test_a_short_script_is_diagnosed_however_it_ends(self):
        for ending, status, message in (
            ("sys.exit()", 0, "A step is one repeat"),
            ("sys.exit(3)", 2, "the script exited with 3"),
            ("1 / 0", 2, "ZeroDivisionError"),
        ):
            with self.subTest(ending):
                body = f"start()\nfor _ in range(9): step()\n{ending}"
                output, errors = self.finish(self.launch(body, window=1000), status)
                self.assertIn("as the mean of 6,", output)
                self.assertIn(message, errors)

    def test_ctrl_c_gives_the_diagnosis_and_lets_the_script_clean_up(self):
        body = """
            import atexit
            atexit.register(print, "cleaned")
            start()
            for _ in range(9): step()
            print("ready", flush=True)
            while True: time.sleep(0.1)
        """
        process = self.launch(body, window=1000)
        self.assertEqual(process.stdout.readline(), "ready\n")
        process.send_signal(signal.SIGINT)
        self.assertRegex(self.finish(process, 0)[0], "(?s)9 kernels.*cleaned")

    def test_stop_ends_a_compiled_loop_that_never_would(self):
        body = """
            compiled = torch.compile(lambda x: x @ x, backend="aot_eager", fullgraph=True)
            x = torch.ones(300, 300)
            compiled(x)
            start()
            with torch.compiler.set_stance("fail_on_recompile"):
                while True: compiled(x)
        """
        output, errors = self.finish(self.launch(body, "--stop"), 0)
        self.assertIn("A step, as the mean", output)
        self.assertIn("because of --stop", errors)

    def test_stop_is_not_lost_in_one_of_dynamos_guards(self):
        body = """
            guards = {"__name__": "torch._dynamo.guards", "step": step}
            exec("def guard(): [step() for _ in range(6)]", guards)
            start()
            while True:
                step()
                try: guards["guard"]()
                except KeyboardInterrupt: os._exit(3)  # Dynamo would go on.
        """
        self.assertIn(
            "because of --stop", self.finish(self.launch(body, "--stop"), 0)[1]
        )

    def test_the_scripts_own_profiler_keeps_working(self):
        body = """
            start()
            for _ in range(9): step()
            with torch.profiler.profile() as own:
                for _ in range(4): step()
            print(sum(x.name == "aten::mm" for x in own.events()), "products")
        """
        output, errors = self.finish(self.launch(body, window=1000), 0)
        self.assertRegex(output, "(?s)4 products.*9 kernels")
        self.assertIn("a profiler of its own", errors)

    def test_a_profiler_on_another_thread_wakes_a_main_thread_that_waits(self):
        body = """
            import threading
            def profile():
                with torch.profiler.profile() as own:
                    step()
                print(sum(x.name == "aten::mm" for x in own.events()), "products")
            start()
            for _ in range(9): step()
            thread = threading.Thread(target=profile)
            thread.start()
            thread.join()
        """
        output, _ = self.finish(self.launch(body, window=1000), 0)
        self.assertIn("1 products", output)
        self.assertIn("9 kernels", output)

    def test_a_script_with_no_work_for_the_card_is_told_so(self):
        output, errors = self.finish(self.launch("print('done')"), 2)
        self.assertEqual(output, "done\n")
        self.assertIn("gave the GPU no work", errors)


if __name__ == "__main__":
    unittest.main()
