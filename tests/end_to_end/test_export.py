"""`rewarp export`, read as Perfetto reads it."""

import itertools
import json

from case import FROZEN, Case


class Perfetto(Case):
    def export(self, *flags, trace="t.rwt"):
        self.events = json.loads(self.rewarp("export", trace, "--format", "perfetto", *flags).stdout)["traceEvents"]
        self.tracks = {event["tid"]: event["args"]["name"] for event in self.events if event["name"] == "thread_name"}
        self.slices = self.having(ph="X")
        for event in self.slices:
            event["span"] = round(1000 * event["ts"]), round(1000 * (event["ts"] + event["dur"]))

    def having(self, **fields):
        return [event for event in self.events if fields.items() <= event.items()]

    def slice_under(self, event):
        at = round(1000 * event["ts"])
        around = [one for one in self.slices if one["tid"] == event["tid"] and one["span"][0] <= at < one["span"][1]]
        return max(around, key=lambda one: one["span"][0])

    def arrows(self, name):
        ends = {event["id"]: event for event in self.having(ph="f", name=name)}
        return [(self.slice_under(one), self.slice_under(ends[one["id"]])) for one in self.having(ph="s", name=name)]

    def test_each_launch_is_on_its_stream_and_a_wait_is_an_arrow(self):
        self.record("events", 1)
        self.export()
        launches = self.dump("--kernel", "")
        self.assertEqual(
            {one["args"]["operation"]: self.tracks[one["tid"]] for one in self.having(cat="kernel")},
            {launch["id"]: f"stream {launch['stream']}" for launch in launches if "kernel" in launch},
        )
        self.assertTrue(any(a["cat"] == b["cat"] == "kernel" and a["tid"] != b["tid"] for a, b in self.arrows("wait")))
        self.assertTrue(any("Synchronize" in call["name"] for _, call in self.arrows("sync")))

    def test_findings_are_marked_on_their_operations(self):
        self.record("events", 0)
        (finding,) = self.fuzz(status=1)["findings"]
        self.export("--findings", "rewarp-out")
        operations = {site["operation"] for site in finding["sites"]}
        self.assertEqual([one["name"] for one in self.having(ph="X", cat="finding")], ["race: " + finding["summary"]])
        self.assertEqual(
            {self.slice_under(mark)["args"]["operation"] for mark in self.having(ph="i", cat="finding")}, operations
        )
        self.assertEqual([{end["args"]["operation"] for end in arrow} for arrow in self.arrows("race")], [operations])

    def test_nvtx_ranges_nest_around_their_calls(self):
        self.record("nested-ranges")
        self.export()
        (outer,), (inner,) = (self.having(ph="X", cat="nvtx", name=name) for name in ("outer", "inner"))
        calls = [one["span"] for one in self.having(cat="call") if "Launch" in one["name"]]
        self.assertTrue(
            outer["span"][0] < inner["span"][0] < calls[0][0] < inner["span"][1] < calls[-1][0] < outer["span"][1]
        )
        self.assertEqual([event["ph"] for event in self.having(name="epoch")], ["b", "e"])
        self.assertEqual(len(self.having(ph="i", name="halfway")), 1)

    def test_in_traces_of_real_gpus_slices_nest_and_arrows_lead_forward(self):
        traces = sorted(FROZEN.glob("*/*.rwt"))
        self.assertTrue(traces)
        for trace in traces:
            with self.subTest(trace.name):
                self.export(trace=trace)
                threads = [name for name in self.tracks.values() if name.startswith("thread")]
                self.assertGreater(len(threads), 0)
                ordered = sorted(self.slices, key=lambda one: (one["tid"], one["span"][0], -one["span"][1]))
                for _, track in itertools.groupby(ordered, lambda one: one["tid"]):
                    ends = []
                    for one in track:
                        ends = [end for end in ends if end > one["span"][0]] + [one["span"][1]]
                        self.assertEqual(ends, sorted(ends, reverse=True), one)
                starts = {event["id"]: event["ts"] for event in self.having(ph="s")}
                self.assertTrue(all(starts[event["id"]] < event["ts"] for event in self.having(ph="f")))

    def test_the_trace_is_not_overwritten(self):
        self.record("events", 1)
        self.assertRefused(2, "t.rwt", "export", "t.rwt", "-o", "t.rwt")
        self.assertEqual(self.info()["ending"], "exit")
