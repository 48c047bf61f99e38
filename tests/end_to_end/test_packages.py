"""The .deb and the tarball, unpacked outside the checkout. Nothing is installed on this machine."""

import filecmp
import gzip
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from case import BUILD, REWARP, ROOT

sys.path.append(str(ROOT / "tests/gpu"))
from installation import Trial  # noqa: E402

NVIDIA = ["lib/rewarp/libcupti.so.13", "lib/rewarp/libsanitizer-public.so", "libexec/rewarp/gallery/libcudart.so.13"]


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def options_by_verb():
    """As --help lists them."""
    verbs = re.findall(r"^  (\w+) ", output(REWARP, "--help").split("Subcommands:")[1], re.M)
    helps = {verb: output(REWARP, verb, "--help") for verb in verbs}
    return {verb: set(",".join(re.findall(r"^  (-\S+)", text, re.M)).split(",")) for verb, text in helps.items()}


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name).resolve()
        output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.folder, umask=0o022)
        [cls.deb], [cls.tarball] = cls.folder.glob("*.deb"), cls.folder.glob("*.tar.gz")
        output("dpkg-deb", "--extract", cls.deb, cls.folder / "root")
        cls.usr = cls.folder / "root/usr"
        output("tar", "-C", cls.folder, "-xf", cls.tarball)
        cls.moved = (cls.folder / cls.tarball.name.removesuffix(".tar.gz")).rename(cls.folder / "my tools")

    def trial(self, tree, rewarp=None):
        return Trial(tree, Path(tempfile.mkdtemp(dir=self.folder)), rewarp)

    def test_the_tarball_stands_alone_wherever_it_is_put(self):
        (self.folder / "rewarp").symlink_to("my tools/bin/rewarp")
        self.assertIn("fuzzed", self.trial(self.moved, self.folder / "rewarp").stands_alone("cpu"))
        self.assertLess(self.tarball.stat().st_size, 30 << 20)

    def test_the_gallery_brings_its_own_cuda_runtime(self):
        gallery = self.moved / "libexec/rewarp/gallery"
        self.assertIn(f"=> {gallery}/libcudart.so.13", output("ldd", gallery / "missing_wait", env={}))

    def test_the_deb_works_and_depends_on_what_it_loads(self):
        trial = self.trial(self.usr)
        trial.record_replay_and_fuzz("cpu")
        depends = re.findall(r"(?:^|, )([\w.+-]+)", output("dpkg-deb", "--field", self.deb, "Depends"))
        needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", self.usr / "bin/rewarp"))
        provided = {Path(file).name for file in output("dpkg-query", "--listfiles", *depends).splitlines()}
        self.assertIn("libzstd.so.1", needed)
        self.assertLessEqual(set(needed), provided)
        self.assertEqual(files_in(self.usr / "lib"), files_in(BUILD / "lib"))

    def test_both_are_whole(self):
        for tree in (self.usr, self.moved):
            self.assertEqual(output(tree / "bin/rewarp", "--version"), output(REWARP, "--version"))
            for folder in ("lib/rewarp", "libexec/rewarp"):
                self.assertLessEqual(files_in(BUILD / folder), files_in(tree / folder))
            self.assertEqual(files_in(ROOT / "tools/slurm"), files_in(tree / "share/rewarp/slurm"))
            self.assertEqual(files_in(ROOT / "docs"), files_in(tree / "share/doc/rewarp/docs"))
            self.assertEqual(filecmp.cmpfiles(BUILD, tree, NVIDIA, shallow=False)[0], NVIDIA)
            own = ["README.md", "LICENSE", "NOTICE"]
            self.assertEqual(filecmp.cmpfiles(ROOT, tree / "share/doc/rewarp", own, shallow=False)[0], own)

    def test_all_that_is_bundled_has_its_licence(self):
        for tree in (self.usr, self.moved):
            licences = {path.name: path.read_text() for path in (tree / "share/doc/rewarp/licenses").iterdir()}
            for name in ("NVIDIA-CUDA.txt", "NVIDIA-Compute-Sanitizer.txt"):
                self.assertIn("End User License Agreement", licences[name])
            self.assertIn("Permission is hereby granted", licences["nlohmann-json3-dev.txt"])
            named = (ROOT / "NOTICE").read_text() + "".join(text.splitlines()[0] for text in licences.values())
            for library in (tree / "lib/rewarp").glob("*.so*"):
                self.assertTrue(library.name.startswith("librewarp") or library.resolve().name in named, library)
        self.assertIn("LGPL-3", licences)

    def test_the_manual_page_has_every_option(self):
        source = gzip.decompress((self.usr / "share/man/man1/rewarp.1.gz").read_bytes()).decode()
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
                output("bash", "-c", script, self.usr / "share/bash-completion/completions/rewarp", *words).split()
            )

        self.assertEqual(offered("rec"), {"record", "recover"})
        for verb, options in options_by_verb().items():
            self.assertEqual(offered(verb, "-"), options)
        self.assertEqual(offered("replay", "t.rwt", "--engine", ""), {"gpu", "cpu"})
        self.assertEqual(offered("replay", "--engine", "=", "c"), {"cpu"})
        self.assertEqual(offered("record", "-o", "t.rwt", "--hang-t"), {"--hang-timeout"})
        self.assertIn("bash", offered("record", "--", "bas"))
        self.assertEqual(offered("record", "./program", "--"), set())

    def test_zsh_completes(self):
        """Its completion runs only at a prompt, so keys are typed into one."""
        script = """
            zmodload zsh/zpty; zpty shell zsh -fi
            zpty -w shell 'fpath=("$FUNCTIONS" $fpath); autoload compinit; compinit -uD; rewarp() { echo "<$*>" }'
            zpty -w shell $'rewarp repl\\t--eng\\tc\\t'
            zpty -r shell said $'*<replay*>*'; print -r -- $said
        """
        for folder in (self.moved / "share/zsh/site-functions", self.usr / "share/zsh/vendor-completions"):
            variables = {"PATH": os.environ["PATH"], "TERM": "xterm", "FUNCTIONS": str(folder)}
            self.assertIn("<replay --engine cpu>", output("zsh", "-fc", script, env=variables, timeout=60))
