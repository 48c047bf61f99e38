"""Checks of the host's threads, and of its reads of mapped memory, on a GPU."""


def kinds_found(bench, program, *words, flags=(), status):
    bench.record("t.rwt", program, *words, flags=flags)
    return [finding["kind"] for finding in bench.fuzz("t.rwt", "--runs", 6, status=status)["findings"]]


def host_threads(bench):
    """With a runtime that is linked in, whose own locks must order nothing. No kernel of these cases spins."""
    program = bench.build("self_checking_host_threads")
    names = ("once", "privateMutex", "readLock", "sharedEvent")
    for name in names:
        assert kinds_found(bench, program, name, "fixed", status=0) == [], name
        assert kinds_found(bench, program, name, status=1) == ["race"], name
    return ", ".join(names)


def host_reads_mapped(bench):
    program = bench.build("self_checking_host_accesses")
    flags = ["--host-reads", "on"]
    for name in ("mapped", "beside", "flag", "laterFlag"):
        assert kinds_found(bench, program, name, "fixed", flags=flags, status=0) == [], name
    for name in ("mapped", "beside"):
        assert kinds_found(bench, program, name, flags=flags, status=1) == ["race"], name
    return "2 races found, 4 twins clean"


CHECKS = {"host_threads": host_threads, "host_reads_mapped": host_reads_mapped}
