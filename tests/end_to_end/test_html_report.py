"""The HTML report, as headless Chromium shows it."""

import json
import re
import shutil
import unittest

from browser import CHROMIUM, Browser
from case import FROZEN, GALLERY, ROOT, Case
from emulated import Emulated
from jobs import Jobs

PLAIN_HTTP = "http://reports.invalid/report.html"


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
        requests = {event["request"]["url"] for event in self.browser.seen("Network.requestWillBeSent")}
        self.assertLessEqual(requests, {(self.folder / "report.html").as_uri(), PLAIN_HTTP})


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
            self.assertEqual(len(page.texts(".arrow.missing")), 2)

    def test_each_operation_that_advice_names_is_in_both_orders(self):
        finding = self.finding_of("shared_event")
        page = self.open_report("out")
        write, read = (site["operation"] for site in finding["sites"])
        wait, record = map(int, re.findall(r"operation (\d+)", finding["fix"]))
        for tone, order in ("passing", [write, record, wait, read]), ("failing", [wait, read, write, record]):
            drawn = page.each(f".{tone} .operation", "node => [node.getBoundingClientRect().x, +node.textContent]")
            self.assertEqual([operation for _, operation in sorted(drawn) if operation in order], order)

    def test_a_hang_has_its_lines_its_warps_and_its_wait_for_graph(self):
        deadlock, endless = self.finding_of("lock_order"), self.fuzz_failed("endless_loop")
        page = self.open_report("out")
        self.choose(deadlock)
        self.assertEqual(page.texts(".timeline h4"), ["Failing order"])
        self.assertEqual(page.texts(".lane"), ["host thread 1", "stream 1", "block 0, warp 0", "block 1, warp 0"])
        self.assertEqual(page.texts(".stuck text").count("retrying an atomic, line 12"), 2)
        for note, words in ("stuck", "atomicCAS(second"), ("last write", "atomicCAS(first"):
            self.assertEqual(sum(words in line for line in page.texts(f'[data-note="{note}"]')), 2)
        edges = deadlock["wait_for"]
        self.assertEqual(set(page.texts(".wait-graph .node")), {edge[end] for edge in edges for end in edge})
        self.assertEqual(len(page.texts(".wait-graph path")), len(edges))
        self.assertGreaterEqual(len(page.texts(".wait-graph .node.cycle")), 2)
        self.choose(endless)
        self.assertEqual(page.texts(".timeline h4"), ["Failing order"])
        self.assertEqual(page.texts(".lane")[-1], "block 0, warp 1")

    def test_a_host_callback_is_drawn_with_who_waits_for_it(self):
        self.emulate(GALLERY / "host_callback", flags=("--hang-timeout", 1), status=124)
        self.replay("--out", "out", status=1)
        page = self.open_report("out")
        expected = ["cudaLaunchHostFunc", "cudaStreamSynchronize, waits for stream 1", "a mutex of host thread 1"]
        self.assertEqual([any(words in bar for bar in page.texts(".stuck title")) for words in expected], [True] * 3)
        sync, lock = page.texts('[data-note="stuck"]')
        self.assertIn("cudaStreamSynchronize", sync)
        self.assertIn("mutex", lock)

    def fuzz_failed(self, name):
        self.emulate(GALLERY / name, status=124)
        return self.fuzz("--out", "out", "--runs", 1, status=1)["findings"][0]


class Released(Page, Emulated):
    """The page of the results that the first release saved."""

    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "tests/results/v1/findings", self.folder / "findings")
        shutil.copy(ROOT / "tests/campaigns/v1/mixed.rwt", self.folder)
        for name in "v1/missing_wait.rwt", "v2/hang.rwt", "v2/trimmed_fault.rwt":
            shutil.copy(FROZEN / name, self.folder)
        self.open_report("findings")
        self.summaries = self.browser.texts("nav .finding p")

    def assertShows(self, index):
        self.assertEqual(self.browser.texts("main h2"), [self.summaries[index]])
        self.assertEqual(self.browser.each("nav .finding", "node => node.ariaCurrent").index("page"), index)

    def test_links_reload_back_and_forward(self):
        page = self.browser
        addresses = page.each("nav .finding", "node => node.hash")
        self.assertEqual(len(set(addresses)), 7)
        for index in 4, 6:
            page.click("nav .finding", index)
            self.assertEqual(page.evaluate("location.hash"), addresses[index])
        page.reload()
        self.assertShows(6)
        for distance, index in (-1, 4), (-1, 0), (1, 4), (1, 6):
            page.go(distance)
            self.assertShows(index)

        # A link outlives the other results of its report.
        [mixed] = [path for path in self.folder.glob("findings/*.results") if "mixed.rwt" in path.read_text()]
        self.rewarp("report", mixed, "--format", "html", "-o", "report.html")
        page.load("Page.navigate", url="about:blank")
        page.open(self.folder / "report.html", addresses[4])
        self.assertEqual((page.texts("h2"), page.texts(".notice")), ([self.summaries[4]], []))
        page.evaluate(f"location.hash = '{addresses[6]}'")
        page.await_frame()
        self.assertIn(addresses[6], page.texts(".notice")[0])

    def test_totals_a_narrow_window_and_paper(self):
        page = self.browser
        self.assertEqual(page.texts(".total"), ["7 findings"])
        self.assertEqual(page.texts(".counts li"), ["race: 3", "hang: 2", "order-dependent: 1", "fault: 1"])
        self.assertEqual(page.each("nav section", "node => node.querySelectorAll('.finding').length"), [1, 1, 4, 1])

        page.resize(360, 700)
        for index in range(7):
            page.click("nav .finding", index)
            self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 360)
            self.assertTrue(page.texts(".step:is(.first, .stuck) .operation"), self.summaries[index])

        page.evaluate(
            "addEventListener('beforeprint', () => printed = [...document.querySelectorAll('.paper h2')]"
            ".map(node => node.textContent))"
        )
        self.assertGreater(len(re.findall(rb"/Type /Page\b", page.pdf())), 2)
        self.assertEqual(page.evaluate("printed"), [*self.summaries, "What was checked"])
        self.assertEqual(page.texts(".paper"), [])

    def test_copy_says_so_in_a_file_and_on_plain_http(self):
        page = self.browser

        def assert_copies(index):
            page.click(".command button", index)
            self.assertEqual(page.texts(".command button")[index], "Copied")
            self.assertEqual(page.clipboard(), page.texts(".command code")[index])

        assert_copies(0)
        page.open_as(PLAIN_HTTP, self.folder / "report.html")
        self.assertFalse(page.evaluate("isSecureContext"))
        assert_copies(1)


class Orders(Emulated):
    def timelines(self):
        page = self.rewarp("report", "out", "--format", "html").stdout
        runs = json.loads(re.search(r'\{"runs":\[.*\}', page)[0])["runs"]
        return [finding["timelines"] for run in runs for finding in run["findings"]]

    def test_an_early_start_a_stale_load_and_a_late_copy_turn_the_accesses_round(self):
        for name in "dependent_launch", "narrow_scope", "tile_under_copy":
            self.emulate_until_it_passes(GALLERY / name)
            self.fuzz("--out", "out", "--runs", 10, status=1)
            [drawn] = self.timelines()
            orders = [(one["tone"], one["runs"][::2]) for one in drawn]
            self.assertEqual(orders, [("passing", [0, 1]), ("failing", [1, 0])], name)

    def test_the_order_of_one_rule_is_that_of_a_dry_run(self):
        """A schedule that has its rule twice takes a dry run."""

        def orders():
            return [drawn[-1]["runs"] for drawn in self.timelines()]

        for name in "allocator_reuse", "early_host_read", "missing_graph_edge", "stream_ordered_free":
            self.emulate_until_it_passes(GALLERY / name)
            (self.folder / "t.rwt").rename(self.folder / f"{name}.rwt")
            self.fuzz("--out", "out", "--runs", 4, trace=f"{name}.rwt", status=1)
        walked = orders()
        self.assertEqual([len(runs) > 2 for runs in walked], [True] * 4)
        for path in self.folder.glob("out/race-*.json"):
            schedule = json.loads(path.read_text())
            self.assertEqual([rule["rule"] for rule in schedule["rules"]], ["before"])
            path.write_text(json.dumps(schedule | {"rules": 2 * schedule["rules"]}))
        self.assertEqual(walked, orders())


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

    def test_the_timeline_zooms_and_pans_and_leaves_the_plain_wheel_to_the_page(self):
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
        self.assertEqual(len(page.texts(".step:is(.first, .second) .operation")), 4)
        page.scroll(".frame", -100, control=True)
        self.assertLess(shown()[0], total)
        page.click(".to-finding")
        self.assertEqual(shown()[0], near)

        def first_step_after(*keys):
            for key in keys:
                page.press(key)
            return int(page.texts(".status")[0].split()[1])

        self.assertEqual(first_step_after("0"), 1)
        middle = first_step_after("+", "+")
        self.assertGreater(first_step_after("ArrowRight"), middle)
        self.assertLess(first_step_after("ArrowLeft", "ArrowLeft"), middle)
        page.press("f")
        self.assertEqual(shown()[0], near)

        page.resize(1280, 400)
        page.evaluate("addEventListener('wheel', event => window.scrolled = !event.defaultPrevented)")
        page.scroll(".frame", 100)
        self.assertEqual((page.evaluate("scrolled"), shown()[0]), (True, near))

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

        self.replay_job("--out", "out", status=1)
        self.rewarp("report", "out", "--format", "html", "-o", "report.html")
        page.reload()
        self.assertEqual(page.evaluate(marked), ["exit with status 0", "all-reduce (sum) of 1024 int32"])

    def test_a_job_with_no_finding_has_it_too(self):
        self.record_job(GALLERY / "ranks/skipped_collective_fixed")
        self.assertEqual(self.open_report("job").texts(".timeline h4"), ["The last collectives of all ranks"])
