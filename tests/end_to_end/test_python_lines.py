"""Python's lines in calls and endings, for each version that is here. `.ci/run` installs all."""

import os
import shutil
import signal
import subprocess
import sys

from case import BUILD, Case

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
START = """\
import ctypes, os, sys, threading, time, traceback
cuda = ctypes.CDLL(None)
cuda.cuInit(0)
word = ctypes.c_long()
cuda.cuMemAlloc_v2(ctypes.byref(word), ctypes.c_long(4))
cuda.cuMemsetD32_v2(word, 0, ctypes.c_long(1))
sync = cuda.cuCtxSynchronize
"""
# Each sync is on the line of a `here()`, which prints what Python itself says of that line.
SHAPES = (
    """
def here():
    frame = traceback.extract_stack()[-2]
    sys.stdout.buffer.write(os.fsencode(f"{frame.name} ({frame.filename}:{frame.lineno})\\n"))

def schätze():
    for _ in range(200):
        sync(); here()
    try:
        yield 1 / 0
    except ZeroDivisionError:
        sync(); here()
"""
    + "\n" * 500
    + """
    sync(); here()

class Model:
    def __init__(self):
        [(sync(), here()) for _ in range(2)]

list(schätze())
for _ in range(50):
    Model()
worker = threading.Thread(target=lambda: (sync(), here()))
worker.start()
worker.join()
for cell in range(20):
    exec(compile("\\n" * cell + "sync(); here()", f"cell{cell:02}.py", "exec"))
"""
)
HANGS = """
def load():
    time.sleep(60)  # in the worker
def log():
    time.sleep(60)  # in the thread
if os.fork() == 0:
    load()
threading.Thread(target=log, daemon=True).start()
time.sleep(0.2)
os.abort() if sys.argv[1:] else os.wait()  # in main
"""
# What PyTorch and a package on top of it look like from outside.
PACKAGES = {
    "torch/nn.py": "def embedding(sync):\n    sync()\n",
    "torch/_dynamo/eval_frame.py": """
def _fn(compiled):
    compiled()
def compile_wrapper(rewritten):
    rewritten()
""",
    "torch/autograd.py": """
import ctypes, queue, threading
tasks = queue.SimpleQueue()
def start(sync):
    def serve():
        ctypes.CDLL(None).prctl(15, b"pt_autograd_0")
        libc, mutex, condition = ctypes.CDLL(None), *(ctypes.create_string_buffer(64) for _ in range(2))
        while done := tasks.get():
            libc.pthread_cond_timedwait(condition, mutex, (ctypes.c_long * 2)(0, 0))
            libc.usleep(50_000)
            sync()
            done.release()
    threading.Thread(target=serve, daemon=True).start()
def _engine_run_backward():
    done = threading.Lock()
    done.acquire()
    tasks.put(done)
    done.acquire()
""",
    "models/gpt.py": "from torch import nn\ndef forward(sync):\n    nn.embedding(sync)\n",
}
FRAMEWORK = """
sys.path.append("site-packages")
from models import gpt
from torch import autograd, nn
from torch._dynamo import eval_frame
gpt.forward(sync)  # through a package
nn.embedding(sync)  # through the framework
exec(compile("def launcher(): sync()", "<string>", "exec"))
exec(compile("def call(): launcher()", f"/cache/ab/cab{'x' * 49}.py", "exec"))
def model(): eval_frame._fn(call)
eval_frame.compile_wrapper(model)  # compiled
autograd.start(sync)
autograd._engine_run_backward()  # first pass
autograd._engine_run_backward()  # second pass
"""


def find_python(version):
    """Asks the command for its interpreter: a version manager may offer one that does not run."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    command = shutil.which(f"python{version}", path=f"{BUILD}/python{version}/bin:{os.environ['PATH']}")
    asked = command and subprocess.run([command, "-c", "import sys; print(sys.executable)"], capture_output=True)
    return asked and os.fsdecode(asked.stdout).strip()


def line_with(text, words):
    return next(number for number, line in enumerate(text.splitlines(), 1) if words in line)


class PythonLines(Case):
    def each_version(self, check):
        for version in VERSIONS:
            with self.subTest(version):
                if not find_python(version):
                    self.skipTest(f"Python {version} is not here")
                check(find_python(version))

    def run_script(self, python, name, text, *words, flags=(), status=0):
        (self.folder / name).write_text(START + text)
        return self.rewarp("record", "-o", "t.rwt", *flags, "--", python, name, *words, status=status, PYTHONUTF8=1)

    def test_each_call_has_the_line_that_python_names(self):
        def check(python):
            for name in ("größe.py", "训练.py", "🚀.py"):
                printed = self.run_script(python, name, SHAPES).stdout.splitlines()
                self.assertEqual([sync["python"] for sync in self.dump(kind="sync")], printed)
                self.assertIn(name, printed[0])

        self.each_version(check)

    def test_an_ending_has_the_lines_of_all_threads_and_of_workers(self):
        def check(python):
            place = {
                mark: f"job.py:{line_with(START + HANGS, f'# in {mark}')})"
                for mark in ("the worker", "the thread", "main")
            }
            job = self.start_script(python, "--idle-timeout", 0.7)
            said = self.until_sealed(job, 124)
            self.assertRegex(said, r"of child process \d+ is in no CUDA call, at load")
            for words in place.values():
                self.assertIn(words, said)
            self.until_sealed(self.start_script(python, words=["abort"]), 128 + signal.SIGABRT)
            said = self.rewarp("info", "t.rwt").stdout
            self.assertTrue(place["the thread"] in said and place["main"] in said, said)

        self.each_version(check)

    def start_script(self, python, *flags, words=()):
        (self.folder / "job.py").write_text(START + HANGS)
        return self.start(
            BUILD / "bin/rewarp", "record", "-o", "t.rwt", *flags, python, "job.py", *words, own_group=True
        )

    def until_sealed(self, job, status):
        """Then ends the worker that is left."""
        said = ""
        while "wrote t.rwt" not in said and job.poll() is None:
            said += job.stderr.readline()
        os.killpg(job.pid, signal.SIGTERM)
        self.assertEqual(job.wait(60), status, said)
        return said

    def test_the_users_line_is_named_with_the_frame_that_explains_it(self):
        for name, text in PACKAGES.items():
            path = self.folder / "site-packages" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.run_script(sys.executable, "train.py", FRAMEWORK)
        expected = [
            ("through a package", "forward"),
            ("through the framework", "embedding"),
            ("compiled", "model"),
            ("first pass", "serve"),
            ("second pass", "serve"),
        ]
        self.assertEqual(
            [(sync["python"], sync["python_library"].split()[0]) for sync in self.dump(kind="sync")],
            [
                (f"<module> ({self.folder}/train.py:{line_with(START + FRAMEWORK, '# ' + mark)})", name)
                for mark, name in expected
            ],
        )

    def test_they_can_be_left_out(self):
        for flags, count in (["--python-lines"], 1), (["--no-python-lines"], 0):
            self.run_script(sys.executable, "job.py", "sync()", flags=flags)
            self.assertEqual(sum("python" in sync for sync in self.dump(kind="sync")), count)
