"""Runs Python with the built package, in an interpreter that has pytest and NumPy, with no GPU."""

import os
import subprocess
import sys
import unittest

from case import BUILD, Case

PYTHON = os.environ.get("REWARP_TEST_PYTHON") or sys.executable


class PythonCase(Case):
    @classmethod
    def setUpClass(cls):
        if subprocess.run([PYTHON, "-c", "import numpy, pytest"], capture_output=True).returncode != 0:
            raise unittest.SkipTest(f"{PYTHON} lacks pytest or NumPy")

    def python(self, *arguments, **options):
        return self.command(PYTHON, "-B", *arguments, LD_PRELOAD="", PYTHONPATH=BUILD / "lib/rewarp/python", **options)
