"""Five textbook kernels on the CPU engine, beside the same loops in scalar C++ and beside Oclgrind, and a product on
wgmma. All times are the processor's, of one thread."""

import shutil
import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from measure import HERE, Bench, Benchmark, Figure, Server, Skipped, ratio

SIZES = {"saxpy": 1 << 22, "matmul": 384, "reduction": 1 << 22, "stencil": 2048, "sort": 1 << 18}
# Oclgrind would take many minutes over the others.
SMALL_SIZES = {"saxpy": 1 << 16, "matmul": 48, "reduction": 1 << 14, "stencil": 192, "sort": 1 << 11}


def start_engine(bench: Bench, *prefix: str, code: str = "cpu_kernels") -> Server:
    return Server(bench, *prefix, bench.require("libexec/cpu_kernels"), bench.require(f"libexec/{code}.ptx"))


def geometric_means(figures: Sequence[Figure]) -> list[float]:
    """Over the kernels, pair by pair."""
    return [statistics.geometric_mean(ratios) for ratios in zip(*(figure.values for figure in figures), strict=True)]


def beside_loops(bench: Bench) -> Iterator[Figure]:
    plain, checked, followed = [], [], []
    with start_engine(bench) as server:
        for kernel, size in SIZES.items():
            ways = (partial(server.ask, f"{way} {kernel} {size}") for way in ("engine", "loops", "races", "values"))
            engine, loops, races, values = bench.alternate(*ways)
            plain.append(ratio(f"  {kernel}", engine, loops))
            checked.append(ratio(f"  {kernel}", races, loops))
            followed.append(ratio(f"  {kernel}", values, races))
    yield Figure("CPU engine over scalar C++", geometric_means(plain), at_most=8, detail="geometric mean")
    yield from plain
    yield Figure("the same with race detection", geometric_means(checked), at_most=30, detail="geometric mean")
    yield from checked
    yield Figure(
        "checks of values with races, over races alone", geometric_means(followed), at_most=3, detail="geometric mean"
    )
    yield from followed


def beside_oclgrind(bench: Bench) -> Iterator[Figure]:
    if not shutil.which("oclgrind"):
        raise Skipped("needs Debian's oclgrind")
    command = "oclgrind", "--data-races", "--num-threads", 1, bench.require("libexec/cpu_kernels")
    with start_engine(bench) as engine, Server(bench, *command, HERE / "cpu_kernels/kernels.cl") as oclgrind:
        figures = [
            bench.compare(
                f"  {kernel}",
                partial(oclgrind.ask, f"opencl {kernel} {size}"),
                partial(engine.ask, f"races {kernel} {size}"),
            )
            for kernel, size in SMALL_SIZES.items()
        ]
    yield Figure(
        "Oclgrind over the CPU engine, with races", geometric_means(figures), at_least=20, detail="geometric mean"
    )
    yield from figures


def between_widths(bench: Bench) -> Iterator[Figure]:
    if "avx512vl" not in Path("/proc/cpuinfo").read_text().split():
        raise Skipped("needs a processor with AVX-512")
    with (
        start_engine(bench, "env", "REWARP_VECTORS=avx2") as narrow,
        start_engine(bench, "env", "REWARP_VECTORS=avx512") as wide,
    ):
        lines = [f"engine {kernel} {size}" for kernel, size in SIZES.items()]
        figures = [bench.compare(line, partial(narrow.ask, line), partial(wide.ask, line)) for line in lines]
    yield Figure("CPU engine with AVX2 over AVX-512", geometric_means(figures), detail="geometric mean")


def warpgroup_product(bench: Bench) -> Iterator[Figure]:
    with start_engine(bench, code="cpu_warpgroup") as server:
        ways = (partial(server.ask, f"{way} wgmma 512") for way in ("engine", "races", "values"))
        plain, checked, followed = bench.alternate(*ways)
    yield Figure("wgmma product of 512 cubed on the CPU engine", plain, "s", at_most=2)
    yield Figure("the same with race detection", checked, "s", at_most=10)
    yield Figure("the same with checks of values too", followed, "s", at_most=30)


BENCHMARKS: dict[str, Benchmark] = {
    "cpu_loops": beside_loops,
    "cpu_oclgrind": beside_oclgrind,
    "cpu_widths": between_widths,
    "cpu_wgmma": warpgroup_product,
}
