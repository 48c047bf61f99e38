"""Files of results and states of campaigns that released versions wrote stay usable in every later rewarp.

campaigns/v1/mixed.rwt has a race between streams, a race between warps, an atomic exchange whose order matters and two
locks that are taken in both orders. The states are of `fuzz` on it, stopped in each of its phases.
"""

import json
import re
import shutil

from campaigns import Logged
from case import FROZEN, ROOT
from emulated import Emulated

CAMPAIGNS = ROOT / "tests/campaigns"
RESULTS = ROOT / "tests/results"
FLAGS = ["--engine", "cpu", "--jobs", 1, "--runs", 40, "--out", "findings"]
# A state is named after the trace's path as seen from its folder, or after the live command.
STATE_OF_TRACE = "findings/fuzz-2352dd97fb05-seed0-shard0of1.state"
STATE_OF_COMMAND = "findings/fuzz-010bc0febbf7-seed0-shard0of1.state"
RUNS_MADE = {"flipping": 1, "shrinking_hang": 5, "shrinking_divergence": 10, "drawing": 11, "running": 27}


def as_released(value, released):
    """Without the fields that were added since. Some words have become better."""
    if isinstance(value, dict) and isinstance(released, dict):
        value = value | ({"fix": released["fix"]} if value.get("fix") and released.get("fix") else {})
        return {name: as_released(value[name], released[name]) for name in value if name in released}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(as_released, value, released))
    return value.replace("1 of 1 output differs", "1 of 1 outputs differ") if isinstance(value, str) else value


class FrozenStates(Logged, Emulated):
    def setUp(self):
        super().setUp()
        shutil.copy(CAMPAIGNS / "v1/mixed.rwt", self.folder)
        (self.folder / "findings").mkdir()
        self.unbroken = json.loads((CAMPAIGNS / "v1/unbroken.json").read_text())
        self.unbroken_log = self.logged(CAMPAIGNS / "v1/unbroken.log")

    def test_a_campaign_makes_the_runs_and_findings_that_the_release_made(self):
        report = self.fuzz(*FLAGS, "--log", "log", trace="mixed.rwt", status=1)
        self.assertEqual(as_released(report, self.unbroken), self.unbroken)
        self.assertEqual(self.logged(), self.unbroken_log)
        race = report["findings"][0]
        again = self.replay("--schedule", race["schedule"], trace="mixed.rwt", status=1)["findings"][0]
        self.assertCountEqual(again["sites"], race["sites"])
        kinds = [finding["kind"] for finding in self.unbroken["findings"]]
        self.assertEqual(sorted(kinds), ["hang", "order-dependent", "race", "race"])

    def test_each_state_resumes_to_the_end_of_the_unbroken_campaign(self):
        states = sorted(path for path in CAMPAIGNS.glob("*/*.state") if path.stem != "live")
        self.assertEqual({path.stem for path in states}, set(RUNS_MADE))
        for state in states:
            with self.subTest(state.relative_to(CAMPAIGNS)):
                shutil.copy(state, self.folder / STATE_OF_TRACE)
                (self.folder / "log").write_text("")
                done = self.rewarp("fuzz", "mixed.rwt", *FLAGS, "--json", "--resume", "--log", "log", status=1)
                made = RUNS_MADE[state.stem]
                self.assertIn(f"resuming after {made} run", done.stderr)
                self.assertEqual(as_released(json.loads(done.stdout), self.unbroken), self.unbroken)
                self.assertEqual(self.logged(), [run for run in self.unbroken_log if run["run"] > made])

    def test_the_state_of_a_live_campaign_remembers_its_failed_runs(self):
        states = sorted(CAMPAIGNS.glob("*/live.state"))
        self.assertTrue(states)
        for state in states:
            with self.subTest(state.relative_to(CAMPAIGNS)):
                shutil.copy(state, self.folder / STATE_OF_COMMAND)
                flags = ["--engine", "cpu", "--runs", 3, "--out", "findings", "--json", "--resume"]
                report = json.loads(self.rewarp("fuzz", *flags, "--", "sh", "-c", "./program; exit 3", status=1).stdout)
                self.assertEqual(report["kept_traces"], [f"findings/chaos-{seed}/trace.rwt" for seed in range(3)])
                self.assertEqual(report["runs"], 3)
                self.assertEqual([one["summary"] for one in report["findings"]], ["the command ended with status 3"])


class FrozenResults(Emulated):
    def setUp(self):
        super().setUp()
        shutil.copytree(RESULTS / "v1/findings", self.folder / "findings")
        shutil.copy(CAMPAIGNS / "v1/mixed.rwt", self.folder)
        for name in "v1/missing_wait.rwt", "v2/hang.rwt", "v2/trimmed_fault.rwt":
            shutil.copy(FROZEN / name, self.folder)

    def test_they_are_reported_as_the_release_reported_them(self):
        for form, name in ("text", "report.txt"), ("junit", "report.xml"):
            printed = self.rewarp("report", "findings", "--format", form).stdout
            self.assertEqual(printed, (RESULTS / "v1" / name).read_text().replace("; 1 findings", "; 1 finding"))

    def test_every_finding_has_its_place_in_sarif_and_its_timelines_in_html(self):
        kinds = ["hang", "race", "race", "race", "hang", "order-dependent", "fault"]
        [run] = json.loads(self.rewarp("report", "findings", "--format", "sarif").stdout)["runs"]
        self.assertEqual([(one["ruleId"], one["level"]) for one in run["results"]], [(kind, "error") for kind in kinds])

        page = self.rewarp("report", "findings", "--format", "html").stdout
        data = json.loads(re.search(r'\{"runs":\[.*\}', page)[0])
        findings = [finding for run in data["runs"] for finding in run["findings"]]
        self.assertEqual([finding["kind"] for finding in findings], kinds)
        for finding in findings:
            self.assertTrue(finding["timelines"], finding["summary"])
            self.assertEqual(bool(finding["waitFor"]), finding["kind"] == "hang")
