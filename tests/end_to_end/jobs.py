"""Records a program of several ranks into a folder, under emulation."""

import json
import shutil

from emulated import PROGRAMS, Emulated


class Jobs(Emulated):
    def record_job(self, program, *case, flags=(), folder="job", **options):
        shutil.rmtree(self.folder / folder, ignore_errors=True)
        (self.folder / folder).mkdir()
        command = [PROGRAMS / program, *case]
        return self.rewarp("record", "--engine", "cpu", "-o", f"{folder}/job.rwt", *flags, "--", *command, **options)

    def trace_of(self, rank, folder="job"):
        [path] = (self.folder / folder).glob(f"*.rank{rank}.rwt" if rank else "job.rwt")
        return path.relative_to(self.folder)

    def replay_job(self, *flags, **options):
        return self.replay(*flags, trace="job", **options)

    def fuzz_job(self, *flags, **options):
        return self.fuzz(*flags, trace="job", **options)

    def lineup(self, *inputs):
        """The findings of `report`, as SARIF has them."""
        sarif = json.loads(self.rewarp("report", *(inputs or ["job"]), "--format", "sarif").stdout)
        return sarif["runs"][0]["results"]

    def assertAllEqual(self, report):
        self.assertGreater(report["outputs"]["checked"], 0)
        counts = report["outputs"]["differing"], report["outputs"]["rounding"], report["unchecked_outputs"]
        self.assertEqual((counts, report["findings"]), ((0, 0, 0), []))
