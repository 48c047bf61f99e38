// The loops here are what the engine is measured against, so this file is built without vectorising.
#include "tools/benchmarks/cpu_kernels/workloads.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <random>

#include "replayer/simulator/instructions/small_floats.h"

namespace rewarp::benchmark {
namespace {

constexpr int kBlock = 256;
constexpr int kTile = 16;

std::uint32_t word(int value) { return static_cast<std::uint32_t>(value); }

// Small whole numbers, so that all sums are exact and results must be equal.
Arrays randomArrays(std::initializer_list<int> lengths) {
  std::minstd_rand random(1);
  Arrays arrays;
  for (const int length : lengths) {
    std::ranges::generate(arrays.emplace_back(length), [&] { return static_cast<float>(random() % 16); });
  }
  return arrays;
}

Workload saxpy(int count) {
  constexpr float kFactor = 3;
  const auto loops = [count](Arrays& arrays) {
    const float* x = arrays[0].data();
    float* y = arrays[1].data();
    for (int i = 0; i < count; ++i) y[i] += kFactor * x[i];
  };
  const std::vector parameters = {std::bit_cast<std::uint32_t>(kFactor), word(count)};
  return {"saxpy", randomArrays({count, count}), {word(count / kBlock), 1}, {kBlock, 1}, {parameters}, loops};
}

void multiplyTile(const float* a, const float* b, float* c, std::size_t side) {
  float sums[kTile][kTile] = {};
  for (std::size_t start = 0; start < side; start += kTile) {
    for (int y = 0; y < kTile; ++y) {
      for (int x = 0; x < kTile; ++x) {
        for (int k = 0; k < kTile; ++k) sums[y][x] += a[y * side + start + k] * b[(start + k) * side + x];
      }
    }
  }
  for (int y = 0; y < kTile; ++y) std::copy_n(sums[y], kTile, &c[y * side]);
}

Workload matmul(int side) {
  const auto loops = [side](Arrays& arrays) {
    for (int row = 0; row < side; row += kTile) {
      for (int column = 0; column < side; column += kTile) {
        multiplyTile(&arrays[0][row * side], &arrays[1][column], &arrays[2][row * side + column], side);
      }
    }
  };
  const int area = side * side;
  const std::uint32_t tiles = side / kTile;
  return {"matmul", randomArrays({area, area, area}), {tiles, tiles}, {kTile, kTile}, {{word(side)}}, loops};
}

// A and the transpose of B are of f16, with two numbers in each float of their arrays.
Workload wgmma(int side) {
  constexpr int kRowsOfGroup = 64;
  const int area = side * side;
  const Arrays numbers = randomArrays({area, area});
  Arrays inputs(2, Floats(area / 2));
  inputs.emplace_back(area);
  for (std::size_t factor = 0; factor < numbers.size(); ++factor) {
    const auto half = [&](int at) { return cpu::kHalf.encode(numbers[factor][at]); };
    for (int at = 0; at < area; at += 2) inputs[factor][at / 2] = std::bit_cast<float>(half(at) | half(at + 1) << 16);
  }
  const auto loops = [side, numbers](Arrays& arrays) {
    for (int at = 0; at < side * side; ++at) {
      const float* row = &numbers[0][at / side * side];
      arrays[2][at] = std::inner_product(row, row + side, &numbers[1][at % side * side], 0.F);
    }
  };
  const std::uint32_t tiles = side / kRowsOfGroup;
  return {"wgmma", inputs, {tiles, tiles}, {128, 1}, {{word(side)}}, loops};
}

Workload reduction(int count) {
  const int blocks = count / kBlock;
  const auto loops = [blocks](Arrays& arrays) {
    const float* values = arrays[0].data();
    for (int block = 0; block < blocks; ++block) {
      float partial[kBlock];
      for (int i = 0; i < kBlock; ++i) partial[i] = values[block * kBlock + i];
      for (int width = kBlock / 2; width > 0; width /= 2) {
        for (int i = 0; i < width; ++i) partial[i] += partial[i + width];
      }
      arrays[1][block] = partial[0];
    }
  };
  return {"reduction", randomArrays({count, blocks}), {word(blocks), 1}, {kBlock, 1}, {{}}, loops};
}

Workload stencil(int side) {
  const auto loops = [side](Arrays& arrays) {
    const float* from = arrays[0].data();
    float* to = arrays[1].data();
    for (int y = 1; y < side - 1; ++y) {
      for (int at = y * side + 1; at < (y + 1) * side - 1; ++at) {
        to[at] = 0.5F * from[at] + 0.125F * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
      }
    }
  };
  const int area = side * side;
  return {"stencil", randomArrays({area, area}), {word(side / 32), word(side / 8)}, {32, 8}, {{word(side)}}, loops};
}

void sortStage(float* keys, int pairs, int run, int distance) {
  for (int pair = 0; pair < pairs; ++pair) {
    const int low = 2 * pair - (pair & (distance - 1));
    const float a = keys[low];
    const float b = keys[low + distance];
    const bool swaps = (a > b) == ((low & run) == 0);
    keys[low] = swaps ? b : a;
    keys[low + distance] = swaps ? a : b;
  }
}

Workload sort(int count) {
  std::vector<std::vector<std::uint32_t>> stages;
  for (int run = 2; run <= count; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) stages.push_back({word(run), word(distance)});
  }
  const auto loops = [count, stages](Arrays& arrays) {
    for (const auto& stage : stages) sortStage(arrays[0].data(), count / 2, stage[0], stage[1]);
  };
  return {"sort", randomArrays({count}), {word(count / 2 / kBlock), 1}, {kBlock, 1}, stages, loops};
}

}  // namespace

Workload workloadOf(const std::string& kernel, int size) {
  const std::map<std::string, Workload (*)(int)> makers = {{"saxpy", saxpy},         {"matmul", matmul},
                                                           {"reduction", reduction}, {"stencil", stencil},
                                                           {"sort", sort},           {"wgmma", wgmma}};
  return makers.at(kernel)(size);
}

}  // namespace rewarp::benchmark
