"""SARIF and JUnit, and the results that they are made from."""

import json
import shutil
from xml.etree import ElementTree

from case import GALLERY, ROOT, Case
from emulated import Emulated

SOURCE = "kernels/gallery/missing_wait.cu"


class Reports(Case):
    def sarif(self, *inputs):
        log = json.loads(self.rewarp("report", *inputs, "--format", "sarif").stdout)
        self.assertEqual(log["version"], "2.1.0")
        (run,) = log["runs"]
        self.assertLessEqual(
            {one["ruleId"] for one in run["results"]}, {rule["id"] for rule in run["tool"]["driver"]["rules"]}
        )
        return run["results"]

    def junit(self, *inputs):
        return ElementTree.fromstring(self.rewarp("report", *inputs, "--format", "junit").stdout)


class Gallery(Reports, Emulated):
    def test_sarif_has_both_locations_and_the_same_fingerprints_for_another_recording(self):
        shutil.copytree(ROOT / "kernels", self.folder / "kernels")
        results = []
        for seed, name in enumerate(["missing_wait", "missing_wait", "missing_barrier"]):
            self.emulate_until_it_passes(GALLERY / name)
            sites = self.fuzz("--out", f"out{seed}", "--seed", seed, status=1)["findings"][0]["sites"]
            (result,) = self.sarif(f"out{seed}", "--source", ".")
            self.assertEqual((result["ruleId"], result["level"]), ("race", "error"))
            places = [one["physicalLocation"] for one in result["locations"] + result["relatedLocations"]]
            self.assertEqual(
                [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places],
                [(f"kernels/gallery/{name}.cu", site["line"]) for site in sites],
            )
            results.append(result["partialFingerprints"])
        self.assertEqual(results[0], results[1])
        self.assertFalse(set(results[0].values()) & set(results[2].values()))

        source = self.folder / SOURCE
        source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.sarif("out0", "--source", ".")[0]["partialFingerprints"], results[0])

    def test_a_recording_that_hung_is_a_failure_by_itself(self):
        self.emulate(GALLERY / "endless_loop", status=124)
        self.assertEqual([result["ruleId"] for result in self.sarif("t.rwt")], ["hang"])
        self.assertEqual(self.junit("t.rwt").find(".//failure").get("type"), "hang")


class Scenarios(Reports):
    def test_junit_fails_each_finding_and_passes_a_clean_trace(self):
        self.record("events", 1)
        (self.folder / "t.rwt").rename(self.folder / "clean.rwt")
        self.fuzz("--out", "out", trace="clean.rwt")
        self.record("events", 0)
        (finding,) = self.fuzz("--out", "out", status=1)["findings"]
        suites = self.junit("out")
        self.assertEqual((suites.get("tests"), suites.get("failures")), ("2", "1"))
        self.assertEqual(
            {suite.get("name"): suite.get("failures") for suite in suites}, {"fuzz clean.rwt": "0", "fuzz t.rwt": "1"}
        )
        self.assertEqual(suites.find(".//failure").get("message"), finding["summary"])
        self.assertIn(finding["command"], suites.find(".//failure").text)
        self.assertIn(finding["summary"], self.rewarp("report", "out").stdout)

    def test_a_later_run_replaces_its_results(self):
        self.record("events", 0)
        self.fuzz(status=1)
        self.record("events", 1)
        self.fuzz()
        self.assertEqual(self.sarif("rewarp-out"), [])

    def test_shards_give_each_finding_once(self):
        self.record("events", 0)
        for shard in 0, 1:
            self.fuzz("--shard", f"{shard}/2", "--out", f"out{shard}", status=1)
        self.assertEqual(len(self.sarif("out0", "out1")), 1)

    def test_markup_in_a_name_stays_text(self):
        self.record("markup", 0)
        self.fuzz(status=1)
        self.assertIn("<script>window.ran=1</script>", self.junit("rewarp-out").find(".//failure").text)
        self.assertIn(r"\[a\](1)", self.sarif("rewarp-out")[0]["locations"][0]["message"]["text"])

    def test_sarif_doubles_braces_in_every_message_and_leaves_harmless_brackets(self):
        self.record("events", 0)
        self.fuzz(status=1)
        (path,) = (self.folder / "rewarp-out").glob("*.results")
        results = json.loads(path.read_text())
        (finding,) = results["report"]["findings"]
        words = "main::{lambda()#1} at element [0, 4] of {0}"
        finding["summary"] = finding["fix"] = results["report"]["stopped"] = words
        results["remarks"] = [words]
        for site in finding["sites"]:
            site["description"] = site["kernel"] = words
        path.write_text(json.dumps(results))
        (run,) = json.loads(self.rewarp("report", "rewarp-out", "--format", "sarif").stdout)["runs"]
        (result,) = run["results"]
        notifications = run["invocations"][0]["toolExecutionNotifications"]
        holders = [result, *result["locations"], *result["relatedLocations"], *notifications]
        doubled = "main::{{lambda()#1}} at element [0, 4] of {{0}}"
        self.assertEqual([holder["message"]["text"].count(doubled) for holder in holders], [2, 1, 1, 1, 1])
        self.assertTrue(result["message"]["text"].endswith(" See [the other access](1)."))
        self.assertEqual(result["locations"][0]["logicalLocations"][0]["fullyQualifiedName"], words)

    def test_bad_input_is_refused_and_no_input_is_overwritten(self):
        self.record("events", 0)
        self.fuzz(status=1)
        self.assertRefused(2, "t.rwt", "report", "rewarp-out", "--format", "html", "-o", "t.rwt")
        self.info()
        (results,) = (self.folder / "rewarp-out").glob("*.results")
        for text in results.read_text()[:200], '{"version": 1}', "[" * 100_000:
            results.write_text(text)
            self.assertRefused(3, results.name, "report", "rewarp-out", "--format", "sarif")
        results.write_text('{"version": 99}')
        self.assertRefused(3, "newer rewarp", "report", "rewarp-out")
