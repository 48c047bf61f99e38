"""The .deb, the tarball and the wheel, unpacked outside the checkout. Nothing is installed on this machine."""

import filecmp
import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from case import BUILD, REWARP, ROOT

sys.path.append(str(ROOT / "tests/gpu"))
from installation import Trial  # noqa: E402

NVIDIA = ["lib/rewarp/libcupti.so.13", "libexec/rewarp/gallery/libcudart.so.13"]
SANITIZER = "libsanitizer-public.so"
PACKAGING = ROOT / "tools/packaging"
PYTHON = os.environ.get("REWARP_TEST_PYTHON") or sys.executable
IS_PORTABLE = "REWARP_PORTABLE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
HAS_DEB = not IS_PORTABLE and all(map(shutil.which, ("dpkg-deb", "dpkg-shlibdeps", "file")))

TWO_TESTS = """
import ctypes
def test_with_cuda():
    runtime, word = ctypes.CDLL("libcudart.so.13"), ctypes.c_void_p()
    assert runtime.cudaMalloc(ctypes.byref(word), ctypes.c_size_t(4)) == 0
    assert runtime.cudaMemset(word, 0, ctypes.c_size_t(4)) == 0
def test_without():
    pass
"""

# Opens the emulated driver and NCCL by each of their names, and prints how many of each the process has then.
COUNTS_LIBRARIES = """
import ctypes
for function, names in ("cuInit", ["libcuda.so.1", "libcuda.so"]), ("ncclGetVersion", ["libnccl.so.2", "libnccl.so"]):
    print(len({ctypes.cast(ctypes.CDLL(name)[function], ctypes.c_void_p).value for name in names}))
assert ctypes.CDLL("libcuda.so").cuInit(0) == 0
"""


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def files_in(folder):
    paths = {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}
    return {path for path in paths if "__pycache__" not in path.parts}


def built_files(folder):
    """Those that a package is to hold."""
    return {path for path in files_in(BUILD / folder) if path.name != SANITIZER}


def scratch_folder(case):
    folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
    case.addClassCleanup(folder.cleanup)
    return Path(folder.name).resolve()


def options_by_verb():
    """As --help lists them."""
    verbs = re.findall(r"^  (\w+) ", output(REWARP, "--help").split("Subcommands:")[1], re.M)
    helps = {verb: output(REWARP, verb, "--help") for verb in verbs}
    return {verb: set(",".join(re.findall(r"^  (-\S+)", text, re.M)).split(",")) for verb, text in helps.items()}


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)
        generators = "TGZ;DEB" if HAS_DEB else "TGZ"
        output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generators, "-B", cls.folder, umask=0o022)
        [cls.tarball] = cls.folder.glob("*.tar.gz")
        output("tar", "-C", cls.folder, "-xf", cls.tarball)
        cls.moved = (cls.folder / cls.tarball.name.removesuffix(".tar.gz")).rename(cls.folder / "my tools")
        cls.trees = [cls.moved]
        if HAS_DEB:
            [cls.deb] = cls.folder.glob("*.deb")
            output("dpkg-deb", "--extract", cls.deb, cls.folder / "root")
            cls.usr = cls.folder / "root/usr"
            cls.trees.append(cls.usr)

    def trial(self, tree, rewarp=None):
        return Trial(tree, Path(tempfile.mkdtemp(dir=self.folder)), rewarp)

    def test_the_tarball_stands_alone_wherever_it_is_put(self):
        (self.folder / "rewarp").symlink_to("my tools/bin/rewarp")
        self.assertIn("fuzzed", self.trial(self.moved, self.folder / "rewarp").stands_alone("cpu"))
        self.assertLess(self.tarball.stat().st_size, 30 << 20)

    def test_the_gallery_brings_its_own_cuda_runtime(self):
        gallery = self.moved / "libexec/rewarp/gallery"
        self.assertIn(f"=> {gallery}/libcudart.so.13", output("ldd", gallery / "missing_wait", env={}))

    @unittest.skipUnless(HAS_DEB, "a .deb needs dpkg-dev, and a build with the system's libraries")
    def test_the_deb_works_and_depends_on_what_it_loads(self):
        trial = self.trial(self.usr)
        trial.record_replay_and_fuzz("cpu")
        depends = re.findall(r"(?:^|, )([\w.+-]+)", output("dpkg-deb", "--field", self.deb, "Depends"))
        needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", self.usr / "bin/rewarp"))
        provided = {Path(file).name for file in output("dpkg-query", "--listfiles", *depends).splitlines()}
        self.assertIn("libzstd.so.1", needed)
        self.assertLessEqual(set(needed), provided)
        self.assertEqual(files_in(self.usr / "lib"), built_files("lib"))

    def test_both_are_whole(self):
        for tree in self.trees:
            self.assertEqual(output(tree / "bin/rewarp", "--version"), output(REWARP, "--version"))
            for folder in ("lib/rewarp", "libexec/rewarp"):
                self.assertLessEqual(built_files(folder), files_in(tree / folder))
            self.assertEqual(files_in(ROOT / "tools/python"), files_in(tree / "lib/rewarp/python"))
            self.assertEqual(list(tree.rglob(SANITIZER)), [])
            self.assertEqual(files_in(ROOT / "tools/slurm"), files_in(tree / "share/rewarp/slurm"))
            self.assertEqual(files_in(ROOT / "docs"), files_in(tree / "share/doc/rewarp/docs"))
            self.assertEqual(filecmp.cmpfiles(BUILD, tree, NVIDIA, shallow=False)[0], NVIDIA)
            own = ["README.md", "LICENSE", "NOTICE"]
            self.assertEqual(filecmp.cmpfiles(ROOT, tree / "share/doc/rewarp", own, shallow=False)[0], own)

    @unittest.skipUnless(IS_PORTABLE or shutil.which("dpkg-query"), "licences are taken from dpkg or conda")
    def test_all_that_is_bundled_has_its_licence(self):
        for tree in self.trees:
            licences = {path.name: path.read_text() for path in (tree / "share/doc/rewarp/licenses").iterdir()}
            self.assertIn("End User License Agreement", licences["NVIDIA-CUDA.txt"])
            [of_json] = [text for name, text in licences.items() if name.startswith("nlohmann")]
            self.assertIn("Permission is hereby granted", of_json)
            named = (ROOT / "NOTICE").read_text() + "".join(text.splitlines()[0] for text in licences.values())
            for library in (tree / "lib/rewarp").glob("*.so*"):
                self.assertTrue(library.name.startswith("librewarp") or library.name in named, library)
        of_tarball = "".join(path.read_text() for path in (self.moved / "share/doc/rewarp/licenses").iterdir())
        self.assertRegex(of_tarball, r"GNU LESSER GENERAL PUBLIC LICENSE\s+Version 3")
        self.assertRegex(of_tarball, r"GNU GENERAL PUBLIC LICENSE\s+Version 3")

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_the_manual_page_has_every_option(self):
        source = gzip.decompress((self.moved / "share/man/man1/rewarp.1.gz").read_bytes()).decode()
        page = output("groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=500n", input=source, stderr=subprocess.STDOUT)
        self.assertNotIn("warning", page)
        self.assertIn("Replaying a trace on a GPU runs its code", page)
        sections = dict(re.findall(r"^   rewarp (\w+)(.*?)(?=^ {0,3}\S)", page, re.M | re.S))
        for verb, options in options_by_verb().items():
            self.assertLessEqual(options - {"-h", "--help"}, set(re.findall(r"-[\w-]+", sections[verb])), verb)

    def test_bash_completes(self):
        def offered(*words):
            script = 'source "$0"; COMP_WORDS=(rewarp "$@") COMP_CWORD=$#; _rewarp; echo "${COMPREPLY[*]}"'
            return set(
                output("bash", "-c", script, self.moved / "share/bash-completion/completions/rewarp", *words).split()
            )

        self.assertEqual(offered("rec"), {"record", "recover"})
        for verb, options in options_by_verb().items():
            self.assertEqual(offered(verb, "-"), options)
        self.assertEqual(offered("replay", "t.rwt", "--engine", ""), {"gpu", "cpu"})
        self.assertEqual(offered("replay", "--engine", "=", "c"), {"cpu"})
        self.assertEqual(offered("record", "-o", "t.rwt", "--hang-t"), {"--hang-timeout"})
        self.assertIn("bash", offered("record", "--", "bas"))
        self.assertEqual(offered("record", "./program", "--"), set())

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh_completes(self):
        """Its completion runs only at a prompt, so keys are typed into one."""
        script = """
            zmodload zsh/zpty; zpty shell zsh -fi
            zpty -w shell 'fpath=("$FUNCTIONS" $fpath); autoload compinit; compinit -uD; rewarp() { echo "<$*>" }'
            zpty -w shell $'rewarp repl\\t--eng\\tc\\t'
            zpty -r shell said $'*<replay*>*'; print -r -- $said
        """
        for tree, name in zip(self.trees, ("site-functions", "vendor-completions"), strict=False):
            folder = tree / "share/zsh" / name
            variables = {"PATH": os.environ["PATH"], "TERM": "xterm", "FUNCTIONS": str(folder)}
            self.assertIn("<replay --engine cpu>", output("zsh", "-fc", script, env=variables, timeout=60))


@unittest.skipIf(
    subprocess.run([PYTHON, "-c", "import ensurepip"], capture_output=True).returncode, "Python has no venv"
)
class Wheel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)
        output(sys.executable, "-B", PACKAGING / "wheel_file.py", BUILD, cls.folder)
        [cls.wheel] = cls.folder.glob("*.whl")
        cls.venv = cls.folder / "my venv"
        output(PYTHON, "-m", "venv", "--system-site-packages", cls.venv)  # for pytest
        cls.pip("install", cls.wheel)
        [cls.package] = cls.venv.glob("lib/*/site-packages/rewarp")

    @classmethod
    def pip(cls, verb, *arguments):
        options = ["--isolated", "--disable-pip-version-check", "--no-cache-dir"]
        return output(cls.venv / "bin/python", "-m", "pip", *options, verb, "--no-index", *arguments)

    def trial(self, rewarp=None):
        return Trial(self.package / "tree", Path(tempfile.mkdtemp(dir=self.folder)), rewarp)

    def test_its_tag_promises_only_what_the_build_keeps(self):
        platform = "manylinux_2_28_x86_64" if IS_PORTABLE else "linux_x86_64"
        version = output(REWARP, "--version").split()[-1]
        self.assertEqual(self.wheel.name, f"rewarp-{version}-py3-none-{platform}.whl")

    def test_its_tree_stands_alone(self):
        self.assertIn("fuzzed", self.trial().stands_alone("cpu"))

    def test_its_command_records_and_fuzzes(self):
        trial = self.trial(self.venv / "bin/rewarp")
        [race] = trial.result("fuzz", trial.record("missing_wait", "cpu"), "--engine=cpu", status=1)["findings"]
        self.assertEqual(race["kind"], "race")

    def test_each_name_of_an_emulated_library_leads_to_one_copy(self):
        trial = self.trial()
        done = trial.run(trial.rewarp, "record", "--engine=cpu", "--", self.venv / "bin/python", "-c", COUNTS_LIBRARIES)
        self.assertEqual(done.stdout.split(), ["1", "1"])

    def test_its_plugin_gives_a_trace_to_the_test_that_used_cuda(self):
        python = self.venv / "bin/python"
        if subprocess.run([python, "-c", "import pytest"], capture_output=True).returncode != 0:
            self.skipTest(f"{PYTHON} lacks pytest")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "test_it.py").write_text(TWO_TESTS)
        output(python, "-m", "pytest", "--rewarp", "--rewarp-engine=cpu", "--rewarp-strict", cwd=folder)
        self.assertEqual([trace.name for trace in folder.rglob("*.rwt")], ["test_it.test_with_cuda.rwt"])

    def test_it_holds_all_but_the_libraries_of_nvidia(self):
        tree = self.package / "tree"
        expected = {Path(folder, path) for folder in ("lib/rewarp", "libexec/rewarp") for path in built_files(folder)}
        lacking = {str(path) for path in expected - files_in(tree) if not path.is_relative_to("lib/rewarp/python")}
        self.assertEqual(lacking, set(NVIDIA))
        self.assertEqual(list(tree.rglob(SANITIZER)), [])
        self.assertLessEqual(files_in(ROOT / "tools/python/rewarp"), files_in(self.package))

    def test_it_names_its_plugin_and_needs_other_packages_only_as_extras(self):
        script = """if True:
            from importlib.metadata import distribution
            print(*(f"{entry.group}={entry.value}" for entry in distribution("rewarp").entry_points))
            print(*distribution("rewarp").requires, sep="\\n")
        """
        entries, *requirements = output(self.venv / "bin/python", "-c", script).splitlines()
        self.assertIn("pytest11=rewarp.pytest_plugin", entries.split())
        found = [re.fullmatch(r'([\w-]+).*; extra == "(\w+)"', line).groups() for line in requirements]
        of_nvidia = [("nvidia-cuda-cupti", "nvidia"), ("nvidia-cuda-sanitizer-api", "nvidia")]
        self.assertEqual(found, [("numpy", "numpy"), *of_nvidia])

    @unittest.skipUnless(shutil.which("git") and (ROOT / ".git").exists(), "this is no git clone")
    def test_pip_builds_from_the_source_archive_with_no_index(self):
        """A second build would take too long, so the script that makes it hands over the wheel that is here."""
        call = "import build_backend, sys; print(build_backend.build_sdist(sys.argv[1]))"
        name = output(sys.executable, "-B", "-c", call, self.folder, cwd=PACKAGING).strip()
        output("tar", "-C", self.folder, "-xf", self.folder / name)
        source = self.folder / name.removesuffix(".tar.gz")
        self.assertTrue(os.access(source / "tools/package.sh", os.X_OK))
        (source / "tools/package.sh").write_text(f'#!/bin/sh\n[ "$1 $2 $3" = "-G WHEEL -B" ] && cp {self.wheel} "$4"\n')
        self.pip("wheel", "--wheel-dir", self.folder / "built", source)
        self.assertTrue(filecmp.cmp(self.wheel, self.folder / "built" / self.wheel.name, shallow=False))


class Portability(unittest.TestCase):
    """The check that stops a package for glibc 2.28, on libraries that are made to fail it."""

    def complaints(self, name, *flags, version="GLIBC_2.28", needed="libm.so.6"):
        with tempfile.TemporaryDirectory() as scratch:
            tree, other = Path(scratch, "tree"), Path(scratch, "other.so")
            tree.mkdir()
            Path(scratch, "map").write_text(f"{version} {{ global: f; }};")
            link = ["c++", "-shared", "-fPIC", "-nostdlib", "-xc++", "-"]
            of_other = [f"-Wl,-soname,{needed},--version-script={scratch}/map", "-o", other]
            output(*link, *of_other, input='extern "C" void f() {}')
            output(*link, "-xnone", other, *flags, "-o", tree / name, input='extern "C" void f(); void g() { f(); }')
            command = [sys.executable, "-B", PACKAGING / "portability.py", tree]
            done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        # conda-forge's compiler adds its own folder to each search path.
        return [line.strip() for line in done.stderr.splitlines()[1:] if "/conda/lib" not in line]

    def test_versions(self):
        for version in ("GLIBC_2.3.4", "GLIBC_2.28", "GLIBCXX_3.4.24", "GCC_7.0.0"):
            self.assertEqual(self.complaints("a.so", version=version), [])
        for version in ("GLIBC_2.29", "GLIBC_ABI_DT_RELR", "GLIBCXX_3.4.30", "CXXABI_1.3.13", "GCC_12.0.0"):
            self.assertEqual(self.complaints("a.so", version=version), [f"a.so needs {version}"])

    def test_libraries(self):
        self.assertEqual(self.complaints("a.so", needed="libstdc++.so.6"), [])
        self.assertEqual(self.complaints("a.so", needed="libz.so.1"), ["a.so needs libz.so.1, which the tree lacks"])
        self.assertEqual(self.complaints("a.so", "-Wl,-rpath,/opt"), ["a.so looks for libraries in /opt"])
        shadowing = "librewarp-a.so would bring libstdc++.so.6 into the recorded program"
        self.assertEqual(self.complaints("librewarp-a.so", needed="libstdc++.so.6"), [shadowing])
