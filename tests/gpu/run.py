#!/usr/bin/env python3
"""Checks rewarp on a real GPU of sm_90 or newer. docs/testing.md says what it needs."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import across_engines
import checking
import checks
import comparing
import cuda_rules
import differential
import failures
import fixing
import fuzzing
import handing_over
import host
import installation
import jobs
import nans
import pipelines
import production
import spreading
import staying_clean
import suites
import tensor_maps
import tensors
import variation
import viewing
from harness import Bench, Skipped

CHECKS = (
    failures.FLIGHTS | {"instruction_forms": differential.instruction_forms} | checks.CHECKS | across_engines.CHECKS
)
CHECKS |= fuzzing.CHECKS | failures.CHECKS | viewing.CHECKS | spreading.CHECKS | installation.CHECKS
CHECKS |= staying_clean.CHECKS | checking.CHECKS | tensor_maps.CHECKS | tensors.CHECKS | pipelines.CHECKS
CHECKS |= cuda_rules.CHECKS | fixing.CHECKS | host.CHECKS | variation.CHECKS | production.CHECKS | jobs.CHECKS
CHECKS |= handing_over.CHECKS | comparing.CHECKS | nans.CHECKS | suites.CHECKS


def run_check(name, tree, folder):
    bench = Bench(tree, folder / name)
    began = time.monotonic()
    try:
        verdict, detail = "ok", CHECKS[name](bench)
    except Skipped as reason:
        verdict, detail = "SKIPPED", reason
    except Exception as error:
        verdict, detail = "FAILED", f"{type(error).__name__}: {error}"[:300]
        bench.log(traceback.format_exc())
    print(f"{verdict:8}{name:24}{time.monotonic() - began:5.0f} s  {detail}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the build folder, or an installed tree")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the checks whose names match")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave traces and logs in this new folder")
    parser.add_argument("--jobs", type=int, default=min(12, os.cpu_count()))
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.1")  # the checks share the card

    names = [name for name in CHECKS if re.search(options.only, name)]
    if not names:
        parser.error(f"no check matches {options.only}")
    folder = (options.keep or Path(tempfile.mkdtemp(prefix="rewarp-"))).resolve()
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda name: run_check(name, options.tree.resolve(), folder), names))
    print(f"{verdicts.count('ok')} passed, {verdicts.count('FAILED')} failed, {verdicts.count('SKIPPED')} skipped")
    if "FAILED" in verdicts:
        sys.exit(f"each check's log is in its folder under {folder}")
    if not options.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
