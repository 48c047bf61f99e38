// CUTLASS's warp-specialised products for Hopper, with tensor maps and clusters. -DPINGPONG picks the other schedule.
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cstdio>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <vector>

namespace {

using cute::Int;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Hopper = cutlass::arch::Sm90;
using TensorCores = cutlass::arch::OpClassTensorOp;
using Cluster = cute::Shape<Int<2>, Int<1>, Int<1>>;
#ifdef PINGPONG
using Tile = cute::Shape<Int<64>, Int<64>, Int<64>>;
using LoopSchedule = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized;
#else
using Tile = cute::Shape<Int<128>, Int<64>, Int<64>>;
using LoopSchedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
#endif

using Epilogue =
    cutlass::epilogue::collective::CollectiveBuilder<Hopper, TensorCores, Tile, Cluster,
                                                     cutlass::epilogue::collective::EpilogueTileAuto, float, float,
                                                     Half, Rows, 8, Half, Rows, 8, EpilogueSchedule>::CollectiveOp;
using Loop = cutlass::gemm::collective::CollectiveBuilder<Hopper, TensorCores, Half, Rows, 8, Half, Columns, 8, float,
                                                          Tile, Cluster, cutlass::gemm::collective::StageCount<3>,
                                                          LoopSchedule>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Loop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

constexpr int kM = 256;
constexpr int kN = 192;
constexpr int kK = 320;

// Small whole numbers, so that every order of the sum is exact.
struct Matrix {
  Matrix(int size, unsigned seed) : values(size) {
    for (Half& value : values) {
      seed = seed * 1664525 + 1013904223;
      value = Half(static_cast<int>((seed >> 16) % 5) - 2);
    }
    cudaMalloc(&onDevice, size * sizeof(Half));
    cudaMemcpy(onDevice, values.data(), size * sizeof(Half), cudaMemcpyHostToDevice);
  }

  std::vector<Half> values;
  Half* onDevice = nullptr;
};

}  // namespace

int main() {
  const Matrix a(kM * kK, 1);
  const Matrix b(kN * kK, 2);
  const Matrix c(kM * kN, 3);
  Matrix d(kM * kN, 4);
  Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                            {kM, kN, kK, 1},
                            {a.onDevice, {kK, {}, 0}, b.onDevice, {kK, {}, 0}},
                            {{1.0F, 1.0F}, c.onDevice, {kN, {}, 0}, d.onDevice, {kN, {}, 0}}};
  arguments.hw_info.sm_count = 2;  // so each block goes through several tiles
  if (Gemm().run(arguments) != cutlass::Status::kSuccess) return 2;
  if (cudaMemcpy(d.values.data(), d.onDevice, d.values.size() * sizeof(Half), cudaMemcpyDeviceToHost) != cudaSuccess)
    return 2;
  const std::vector<float> left(a.values.begin(), a.values.end());
  const std::vector<float> right(b.values.begin(), b.values.end());
  int wrong = 0;
  for (int at = 0; at < kM * kN; ++at) {
    float sum = c.values[at];
    for (int k = 0; k < kK; ++k) sum += left[at / kN * kK + k] * right[at % kN * kK + k];
    wrong += sum != static_cast<float>(d.values[at]);
  }
  std::printf("%d wrong\n", wrong);
  return wrong != 0;
}
