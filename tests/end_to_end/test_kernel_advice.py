"""What a report says of a race, or of an order that matters, inside a kernel."""

from emulated import Emulated, line_of


def line(mark):
    return line_of("kernel_advice.cu", f"// {mark}")


def edits_of(finding):
    return [(edit["placement"], edit["line"], edit["text"]) for edit in finding["edits"]]


class Advice(Emulated):
    def findings(self, name, *flags):
        """Of the kernel with its bug. Its twin has none."""
        self.emulate("kernel_advice", name, "fixed")
        self.fuzz("--runs", 10)
        self.emulate("kernel_advice", name)
        return self.fuzz(*flags, status=1)["findings"]


class Races(Advice):
    def test_the_widest_pair_decides_the_barrier(self):
        for levels in ("lanes,warps", "lanes"):
            [finding] = self.findings("widestPair", "--levels", levels)
            self.assertIn("two warps", finding["summary"])
            self.assertEqual(len({site["gpu_thread"][0] // 32 for site in finding["sites"]}), 2)
            self.assertEqual(finding["fix"], f"put __syncthreads() before kernel_advice.cu:{line('widestPair: fix')}")

    def test_two_misuses_of_a_helper_are_two_findings_with_their_stacks(self):
        findings = sorted(self.findings("twoMisuses"), key=edits_of)
        for finding, (earlier, later) in zip(findings, [("first", "second"), ("third", "fourth")], strict=True):
            stacks = {
                site["access"]: [(frame["function"], frame["line"]) for frame in site["gpu_stack"]]
                for site in finding["sites"]
            }
            read = [("mirrored", line("mirrored: read")), ("mirror", line("mirror: read"))]
            self.assertEqual(stacks["read"], [*read, ("twoMisuses", line(f"twoMisuses: {earlier}"))])
            call = line(f"twoMisuses: {later}")
            self.assertEqual(stacks["write"], [("mirror", line("mirror: write")), ("twoMisuses", call)])
            self.assertEqual(edits_of(finding), [("before", call, "__syncthreads();")])
        text = self.rewarp("fuzz", "t.rwt", status=1).stdout
        self.assertRegex(text, rf"in mirror, at \S+\n +from twoMisuses, at \S+:{line('twoMisuses: fourth')}\n")

    def test_races_across_turns_that_one_barrier_cures_are_one_finding(self):
        [finding] = self.findings("twoTiles")
        self.assertEqual((finding["certainty"], len(finding["merged"])), ("confirmed", 1))
        self.assertIn("different turns of a loop", finding["summary"])
        self.assertRegex(
            finding["missing"], "the read at .* is of one turn of the loop, and the write at .* of a later"
        )
        self.assertEqual(edits_of(finding), [("before", line("twoTiles: fix"), "__syncthreads();")])

    def test_an_access_with_no_line_gets_one_nearby(self):
        for finding in self.findings("mergedLoads"):
            for site in finding["sites"]:
                self.assertIn(line("mergedLoads: use") - site["line"], range(12))

    def test_no_barrier_is_placed_where_it_would_hang_or_not_help(self):
        [finding] = self.findings("insideBranch")
        self.assertEqual(finding["edits"], [])
        self.assertIn("where the whole block reaches it", finding["fix"])
        [finding] = self.findings("plainCount")
        self.assertEqual(finding["edits"], [])
        self.assertRegex(finding["fix"], f"kernel_advice.cu:{line('plainCount: update')}.* use atomics")

    def test_release_and_acquire_patterns_hold_for_one_thread_and_one_flag(self):
        for name in ("laterStore", "laterAcquire"):
            with self.subTest(name):
                self.assertEqual([finding["kind"] for finding in self.findings(name)], ["race"])

    def test_a_flag_that_one_thread_releases_for_its_block_needs_a_barrier_first(self):
        [finding] = self.findings("earlyRelease")
        self.assertEqual(edits_of(finding), [("before", line("earlyRelease: fix"), "__syncthreads();")])


class Orders(Advice):
    def test_the_default_search_reaches_the_lanes_and_blames_their_pair(self):
        for seed in range(3):
            [finding] = self.findings("lanesBehindAtomics", "--seed", seed)
            self.assertEqual(finding["kind"], "order-dependent")
            self.assertEqual([site["line"] for site in finding["sites"]], [line("byLanes: sum")] * 2)
            self.assertEqual(edits_of(finding), [("before", line("byLanes: sum"), "__syncwarp();")])

    def test_the_order_of_integer_atomics_is_a_note_unless_it_is_asked_for(self):
        for name in ("filter", "workQueue", "lockedList", "linkedList"):
            with self.subTest(name):
                self.emulate("kernel_advice", name)
                report = self.fuzz()
                [note] = report["notes"]
                self.assertRegex(note, f"{name} at kernel_advice.cu:{line(f'{name}: order')},")
                self.assertLess(report["runs"], 50)
                [finding] = self.fuzz("--atomic-order", status=1)["findings"]
                self.assertEqual(finding["kind"], "order-dependent")
                self.assertIn(line(f"{name}: order"), [site["line"] for site in finding["sites"]])

    def test_two_streams_may_append_to_one_list(self):
        self.emulate("kernel_advice", "filter+filterAndLostUpdate", "fixed")
        self.assertTrue(
            any("filter and filterAnd" in note or "Update and filter" in note for note in self.fuzz()["notes"])
        )

    def test_a_lost_update_stays_a_finding_beside_a_list(self):
        for names in ("filter,lostUpdate", "filterAndLostUpdate"):
            with self.subTest(names):
                [finding] = self.findings(names)
                self.assertEqual(finding["kind"], "order-dependent")
                for site in finding["sites"]:
                    self.assertIn("countBlock", [frame["function"] for frame in site["gpu_stack"]])
