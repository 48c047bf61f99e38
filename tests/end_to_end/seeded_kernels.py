"""Writes random kernels that pass values between threads, each with one of its barriers left out."""

import random

BARRIER = "__syncthreads();"
CUB_CALLS = [("Scan", "Scan(s).InclusiveSum(v, v);"), ("Reduce", "v += Reduce(s).Sum(v) * (t == 0);")]
START = """\
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
constexpr int kThreads = 128;
using Reduce = cub::BlockReduce<int, kThreads>;
using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
"""


def nested(head, lines):
    return [head + " {", *("  " + line for line in lines), "}"]


class Kernel:
    """A row of exchanges through one array: all threads write it, wait, read what others wrote, and wait again."""

    def __init__(self, name, seed, uses_cub=False):
        self.name = name
        self.random = random.Random(seed)
        self.helpers = []
        self.uses_cub = uses_cub
        self.memory = "__shared__ int s[kThreads];"
        if uses_cub:
            algorithm, self.cub_call = self.random.choice(CUB_CALLS)
            self.memory = f"__shared__ {algorithm}::TempStorage s;"
        elif self.random.random() < 0.3:
            self.memory = "int* s = scratch + blockIdx.x * kThreads;"
        self.body = [line for _ in range(self.random.randint(2, 3)) for line in self.part(depth=0)]

    def helper(self, lines):
        name = f"{self.name}_helper{len(self.helpers)}"
        inlining = self.random.choice(["__forceinline__", "__noinline__"])
        self.helpers.append(
            nested(f"__device__ {inlining} int {name}(int* s, int t, int v, int n)", [*lines, "return v;"])
        )
        return [f"v = {name}(s, t, v, n);"]

    def perhaps_in_helper(self, lines):
        return self.helper(lines) if self.random.random() < 0.3 and not self.uses_cub else lines

    def write(self):
        return self.random.choice(
            [
                ["s[t] = v;"],
                ["if (t % 2 == 0)", "  s[t] = v;", "else", "  s[t] = v * 3 + n;"],
                nested("if (t < 64)", ["s[t] = v;", "s[t + 64] = v + 1;"]),
                ["if (t < 32)", *nested("for (int i = t; i < kThreads; i += 32)", ["s[i] = v + i;"])],
            ]
        )

    def read(self):
        return self.random.choice(
            [
                ["v += s[kThreads - 1 - t];"],
                ["v += s[t ^ 96];", "v ^= s[(t + 33) % kThreads];"],
                nested("if (t >= 64)", ["v += s[t - 64];"]),
                nested("for (int i = 0; i < kThreads; i += 31)", ["v += s[i];"]),
                ["for (int i = t % 3; i < n * 30; i += 7) v += s[i];"],
                nested("if (s[(t + 70) % kThreads] > 9)", ["v += 2;"]),
            ]
        )

    def exchange(self):
        if self.uses_cub:
            return [self.cub_call, BARRIER]
        if self.random.random() < 0.2:
            step = [*nested("if (t < half)", ["s[t] += s[t + half];"]), BARRIER]
            return [
                "s[t] = v;",
                BARRIER,
                *nested("for (int half = 64; half > 0; half /= 2)", step),
                "v += s[0];",
                BARRIER,
            ]
        lines = [*self.perhaps_in_helper(self.write()), BARRIER, *self.perhaps_in_helper(self.read())]
        return [*self.perhaps_in_helper(lines), BARRIER]

    def part(self, depth):
        if depth == 2 or self.random.random() < 0.5:
            return self.exchange()
        turn = f"turn{depth}"
        head = f"for (int {turn} = 0; {turn} < {self.random.choice(['n', '2'])}; ++{turn})"
        return nested(head, [line for _ in range(self.random.randint(1, 2)) for line in self.part(depth + 1)])

    def lines(self):
        head = f"__global__ void {self.name}(int* out, int* scratch, int n)"
        start = [self.memory, "const int t = threadIdx.x;", "int v = t;"]
        kernel = nested(head, [*start, *self.body, "out[blockIdx.x * kThreads + t] = v;"])
        return [line for function in [*self.helpers, kernel] for line in function]

    def lines_with_bug(self):
        """Not the last barrier, which may be needless."""
        lines = self.lines()
        barriers = [index for index, line in enumerate(lines) if line.strip() == BARRIER]
        lines[self.random.choice(barriers[:-1])] = "// a barrier is missing here"
        return lines


def program(kernels):
    """The text of a program that runs each of the kernels, given by name with its lines."""
    main = [
        "int *out, *scratch, result[2 * kThreads];",
        "cudaMalloc(&out, sizeof result);",
        "cudaMalloc(&scratch, sizeof result);",
    ]
    for name in kernels:
        main += [
            f"{name}<<<2, kThreads>>>(out, scratch, 3);",
            "cudaMemcpy(result, out, sizeof result, cudaMemcpyDefault);",
        ]
    lines = [line for kernel in kernels.values() for line in kernel]
    return START + "\n".join([*lines, *nested("int main()", main)]) + "\n"
