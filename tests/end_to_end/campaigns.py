"""Follows a campaign by its --log."""

import json
import os
import time

from case import REWARP, Case


class Logged(Case):
    def logged(self, name="log"):
        path = self.folder / name
        return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []

    def stop_after(self, runs, how, *words):
        """Signals the whole group, as a terminal or a batch system does."""
        process = self.start("setsid", REWARP, "fuzz", "--json", "--log", "log", *words)
        while process.poll() is None and (len(self.logged()) < runs or os.getpgid(process.pid) != process.pid):
            time.sleep(0.002)
        if process.poll() is None:
            os.killpg(process.pid, how)
        return json.loads(process.communicate()[0] or "null")

    def assertNoOverlap(self, log):
        owners = {}
        for run in log:
            self.assertEqual(owners.setdefault(json.dumps(run["rules"]), run["shard"]), run["shard"], run)
