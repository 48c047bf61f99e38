"""The HTML report, as headless Chromium shows it."""

import shutil
import unittest

from browser import CHROMIUM, Browser
from case import GALLERY, ROOT, Case
from emulated import Emulated
from jobs import Jobs

RED_PIXELS = """canvas => {
  const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.filter((red, i) => i % 4 === 0 && red === 0xc6 && pixels[i + 1] === 0x28).length;
}"""


@unittest.skipUnless(CHROMIUM, "Chromium is not installed")
class Page(Case):
    def open_report(self, *inputs):
        self.rewarp("report", *inputs, "--format", "html", "-o", "report.html", "--source", ROOT)
        self.browser = Browser(self.folder / "profile")
        self.addCleanup(self.browser.close)
        self.browser.open(self.folder / "report.html")
        return self.browser

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])
        requests = [event["request"]["url"] for event in self.browser.seen("Network.requestWillBeSent")]
        self.assertEqual(requests, [(self.folder / "report.html").as_uri()])


class WithNoFinding(Page, Emulated):
    def test_a_trace_that_nothing_analysed(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        self.assertEqual(self.open_report("t.rwt").texts("h2"), ["Nothing was analysed"])

    def test_a_race_that_is_suppressed(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        (self.folder / "known").write_text("race:consume")
        self.fuzz("--suppressions", "known", "--runs", 3, "--out", "out")
        self.assertEqual(self.open_report("out").texts("h2"), ["No findings; 1 suppressed"])
        topics = [remark.split(":")[0] for remark in self.browser.texts(".remarks li")]
        self.assertEqual(topics, ["suppressed", "checked", "ended"])


class Gallery(Page, Emulated):
    def finding_of(self, name):
        self.emulate_until_it_passes(GALLERY / name)
        (self.folder / "t.rwt").rename(self.folder / f"{name}.rwt")
        return self.fuzz("--out", "out", trace=f"{name}.rwt", status=1)["findings"][0]

    def choose(self, finding):
        self.browser.click("nav .finding", self.browser.texts("nav .finding p").index(finding["summary"]))
        self.assertEqual(self.browser.texts("h2"), [finding["summary"]])
        self.assertEqual(self.browser.texts(".command code")[0], finding["command"])

    def test_a_click_on_a_race_shows_its_two_accesses_and_both_orders(self):
        findings = [self.finding_of(name) for name in ("missing_wait", "missing_barrier")]
        page = self.open_report("out")
        for finding in findings:
            self.choose(finding)
            sites = finding["sites"]
            self.assertEqual(page.texts(".site .access"), [site["access"] for site in sites])
            lines = [(ROOT / site["file"]).read_text().splitlines()[site["line"] - 1] for site in sites]
            self.assertEqual(page.texts(".site .here"), lines)
            self.assertEqual(page.each(".timeline", "node => node.classList[1]"), ["passing", "failing"])
            self.assertTrue(all(page.each("canvas", RED_PIXELS)), "the missing edge is not drawn")

    def test_a_hang_has_its_wait_for_graph_and_no_order_twice(self):
        deadlock, endless = self.finding_of("lock_order"), self.fuzz_failed("endless_loop")
        page = self.open_report("out")
        self.choose(deadlock)
        edges = deadlock["wait_for"]
        self.assertEqual(set(page.texts(".wait-graph .node")), {edge[end] for edge in edges for end in edge})
        self.assertEqual(len(page.texts(".wait-graph path")), len(edges))
        self.assertGreaterEqual(len(page.texts(".wait-graph .node.cycle")), 2)
        self.choose(endless)
        self.assertEqual(page.texts(".timeline h4"), ["Failing order"])

    def fuzz_failed(self, name):
        self.emulate(GALLERY / name, status=124)
        return self.fuzz("--out", "out", "--runs", 1, status=1)["findings"][0]


class Scenarios(Page):
    def test_a_kernel_named_like_a_script_tag_stays_text(self):
        self.record("markup", 4)
        self.fuzz(status=1)
        page = self.open_report("rewarp-out")
        page.click("nav .finding")
        self.assertIn("</script><script>window.ran=1</script><img src=x", page.texts(".site")[0])
        self.assertEqual(
            page.evaluate("[typeof window.ran, document.scripts.length, document.images.length]"), ["undefined", 2, 0]
        )

    def test_the_timeline_zooms_from_the_finding_to_the_whole_and_back(self):
        self.record("markup", 5000)
        self.fuzz("--runs", 3, status=1)
        page = self.open_report("rewarp-out")

        def shown():
            _, first, _, last, _, total = page.texts(".status")[0].split()
            return int(last) - int(first) + 1, int(total)

        near, total = shown()
        self.assertGreater(total, 5000)
        page.click(".whole")
        self.assertEqual(shown()[0], total)
        page.scroll("canvas", -100)
        self.assertLess(shown()[0], total)
        page.click(".to-finding")
        self.assertEqual(shown()[0], near)

    def test_a_folder_without_its_trace_still_shows_the_finding(self):
        self.record("events", 0)
        finding = self.fuzz(status=1)["findings"][0]
        (self.folder / "t.rwt").unlink()
        shutil.move(self.folder / "rewarp-out", self.folder / "moved")
        page = self.open_report("moved")
        self.assertEqual(page.texts("h2"), [finding["summary"]])
        self.assertIn("There is no timeline", page.texts("main")[0])

    def test_a_clean_run_says_so(self):
        self.record("events", 1)
        self.fuzz("--out", "out")
        self.assertEqual(self.open_report("out").texts("h2"), ["No findings"])


class Ranks(Page, Jobs):
    def test_all_ranks_of_a_job_share_a_timeline(self):
        self.record_job(GALLERY / "ranks/skipped_collective", status=124)
        page = self.open_report("job")
        self.assertRegex(page.texts("h2")[0], "^rank 2 never came to collective 3")
        self.assertEqual(page.texts(".timeline h4"), ["The last collectives of all ranks"])
        self.assertEqual(page.evaluate("data.sequences[0].lanes"), ["ranks 0-1, 3", "rank 2"])
        marked = "data.runs[0].findings[0].timelines[0].marks.map(step => data.sequences[0].captions[step])"
        self.assertEqual(page.evaluate(marked), ["exit with status 0", "all-reduce (sum) of 1024 int32"])

    def test_a_job_with_no_finding_has_it_too(self):
        self.record_job(GALLERY / "ranks/skipped_collective_fixed")
        self.assertEqual(self.open_report("job").texts(".timeline h4"), ["The last collectives of all ranks"])
