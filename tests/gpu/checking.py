"""`rewarp check` finds planted bugs of bounds, lifetimes and uninitialised memory."""

import json
import re
import shutil
import sys
from functools import partial

from harness import HERE, ROOT, Skipped
from jobs import DISTRIBUTED, ranks_of, record_job

sys.path.append(str(ROOT / "tests/end_to_end"))
import value_gallery
from block_uses import RIGHT, WRONG

SCRIPT = HERE / "workloads/wrong_values.py"
# Case: the kind, and the comment of its line.
WRONG_VALUES = {
    "one_past": ("bounds", "# stores"),
    "long_overrun": ("bounds", "# stores"),
    "used_read": ("bounds", "# loads"),
    "into_parameter": ("bounds", "# stores"),
    "empty_sum": ("uninitialised", "# sums"),
    "empty_index_add": ("uninitialised", "# adds"),
    "unwritten_rows": ("uninitialised", "# multiplies"),
    "stale_graph": ("lifetime", "# captured"),
}


def line_with(path, words):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if words in line)


def check(bench, *flags, status):
    return json.loads(bench.run(bench.rewarp, "check", "t.rwt", "--json", *flags, status=status, timeout=300).stdout)


def wrong_value(case, bench):
    kind, comment = WRONG_VALUES[case]
    bench.record("t.rwt", "python3", SCRIPT, case)
    [finding] = check(bench, status=1)["findings"]
    site = finding["sites"][0]
    line = site["line"] if site["file"].endswith(".py") else site["python"]["line"]
    assert (finding["kind"], line) == (kind, line_with(SCRIPT, comment)), finding
    assert finding["kind"] == bench.replay("t.rwt", "--schedule", finding["schedule"], status=1)["findings"][0]["kind"]
    return finding["summary"][-150:]


def leftovers_in_job(bench):
    record_job(bench, "job", *ranks_of(DISTRIBUTED, 2), "leftovers", 3)
    [finding] = json.loads(bench.run(bench.rewarp, "check", "job", "--json", status=1).stdout)["findings"]
    site = finding["sites"][0]
    expected = "uninitialised", 1, line_with(DISTRIBUTED, "# accumulates")
    assert (finding["kind"], site["rank"], site["python"]["line"]) == expected, finding
    return finding["facts"][0]


def uses_of_blocks(bench):
    """By footprints alone, as for kernels without PTX."""
    program = bench.build("self_checking_block_uses", "-lineinfo")
    bench.record("t.rwt", program, *RIGHT)
    check(bench, status=0)
    for case, (kind, access, words) in WRONG.items():
        bench.record("t.rwt", program, case)
        [finding] = check(bench, "--no-hand-over", "--checks", "bounds,lifetime", status=1)["findings"][:1]
        site = finding["sites"][0]
        line = line_with(ROOT / "tests/emulated/block_uses.cu", words)
        assert (finding["kind"], site["access"], site["line"]) == (kind, access, line), (case, finding)
    return f"{len(WRONG)} wrong uses found, and {len(RIGHT)} right ones clean"


def gallery(name, bench):
    kind, words = value_gallery.EXPECTED[name]
    program = bench.tree / "libexec/rewarp/gallery" / name
    bench.record("t.rwt", f"{program}_fixed")
    check(bench, *value_gallery.CHECKS, status=0)
    bench.record("t.rwt", program, status=None)
    [finding] = check(bench, *value_gallery.CHECKS, status=1)["findings"]
    line = line_with(ROOT / f"kernels/gallery/values/{name}.cu", words)
    assert (finding["kind"], finding["sites"][0]["line"]) == (kind, line), finding
    return f"{kind} ({finding['certainty']})"


def sanitized(bench, tool, *command):
    if shutil.which("compute-sanitizer") is None:
        raise Skipped("no compute-sanitizer")
    said = bench.run("compute-sanitizer", "--tool", tool, *command, status=None).stdout
    return int(re.search(r"SUMMARY: (\d+)", said)[1])


def sanitized_gallery(bench):
    """It only takes the figures of the README."""
    programs = {name: bench.tree / "libexec/rewarp/gallery" / name for name in value_gallery.EXPECTED}
    tools = ("memcheck", "initcheck")
    return ", ".join(
        f"{name} by {tool}" for name in programs for tool in tools if sanitized(bench, tool, programs[name])
    )


def sanitized_script(tool, bench):
    """Likewise."""
    return f"{sanitized(bench, tool, 'python3', SCRIPT, 'all')} errors in all {len(WRONG_VALUES)} cases"


CHECKS = {
    **{f"check_wrong_{case}": partial(wrong_value, case) for case in WRONG_VALUES},
    **{f"check_gallery_{name}": partial(gallery, name) for name in value_gallery.EXPECTED},
    "check_wrong_job": leftovers_in_job,
    "check_blocks": uses_of_blocks,
    "sanitizer_values": sanitized_gallery,
    **{f"sanitizer_{tool}_script": partial(sanitized_script, tool) for tool in ("memcheck", "initcheck")},
}
