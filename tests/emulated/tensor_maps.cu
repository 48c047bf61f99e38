// Tensor maps as a program of the runtime uses them: what the driver takes and refuses, and copies that a GPU refuses.
#include <cuda.h>

#include <functional>
#include <string_view>

#include "tests/emulated/cases.cuh"

namespace {

constexpr int kWidth = 40;
constexpr int kHeight = 12;
constexpr int kBoxWidth = 32;
constexpr int kBoxHeight = 8;

template <class Function>
Function* entryPoint(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, CUDART_VERSION, cudaEnableDefault));
  expect(function != nullptr);
  return reinterpret_cast<Function*>(function);
}

#define DRIVER(name) entryPoint<decltype(name)>(#name)

// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are numbers
void* pointerTo(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Arguments that each of the functions takes as they stand.
struct Encoding {
  CUresult tiled() {
    return DRIVER(cuTensorMapEncodeTiled)(&map, type, rank, pointer(), sizes, strides, box, steps, interleave, swizzle,
                                          promotion, fill);
  }
  CUresult im2col() {
    return DRIVER(cuTensorMapEncodeIm2col)(&map, type, rank, pointer(), sizes, strides, lower, upper, box[0], pixels,
                                           steps, interleave, swizzle, promotion, fill);
  }
  CUresult wide() {
    return DRIVER(cuTensorMapEncodeIm2colWide)(&map, type, rank, pointer(), sizes, strides, lower[0], upper[0], box[0],
                                               pixels, steps, interleave, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, swizzle,
                                               promotion, fill);
  }
  void* pointer() const { return pointerTo(address); }

  CUtensorMap map{};
  std::uint64_t address = 1 << 20;
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_INT32;
  cuuint32_t rank = 3;
  cuuint64_t sizes[6] = {kWidth, kHeight, 1, 1, 1, 1};
  cuuint64_t strides[5] = {kWidth * 4, kWidth* kHeight * 4};
  cuuint32_t box[6] = {kBoxWidth, kBoxHeight, 1, 1, 1, 1};
  cuuint32_t steps[6] = {1, 1, 1, 1, 1, 1};
  int lower[4] = {};
  int upper[4] = {};
  cuuint32_t pixels = kBoxHeight;
  CUtensorMapInterleave interleave{};
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  CUtensorMapL2promotion promotion{};
  CUtensorMapFloatOOBfill fill{};
};

using Change = std::function<void(Encoding&)>;
using Encode = CUresult (Encoding::*)();

void expectResults(std::initializer_list<Encode> functions, CUresult result, std::initializer_list<Change> changes) {
  for (const Encode encode : functions) {
    for (const Change& change : changes) {
      Encoding encoding;
      change(encoding);
      const bool isRight = (encoding.*encode)() == result;
      if (!isRight) std::fprintf(stderr, "change %td does not give %d\n", &change - changes.begin(), result);
      expect(isRight);
    }
  }
}

void arguments() {
  check(cudaFree(nullptr));
  const auto all = {&Encoding::tiled, &Encoding::im2col, &Encoding::wide};
  expectResults(all, CUDA_SUCCESS,
                {[](Encoding& e) { e.address = 0; }, [](Encoding& e) { e.address = (1ULL << 57) - 16; },
                 [](Encoding& e) { e.rank = 5; }, [](Encoding& e) { e.sizes[0] = 1ULL << 32; },
                 [](Encoding& e) { e.strides[0] = 0; }, [](Encoding& e) { e.strides[1] = (1ULL << 40) - 16; },
                 [](Encoding& e) { e.steps[1] = 8; }, [](Encoding& e) { e.box[0] = 4; },
                 [](Encoding& e) { e.interleave = CU_TENSOR_MAP_INTERLEAVE_32B; }});
  expectResults(
      all, CUDA_ERROR_INVALID_VALUE,
      {[](Encoding& e) { e.address += 8; }, [](Encoding& e) { e.address = 1ULL << 57; },
       [](Encoding& e) { e.type = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B; }, [](Encoding& e) { e.rank = 0; },
       [](Encoding& e) { e.rank = 6; }, [](Encoding& e) { e.sizes[2] = 0; },
       [](Encoding& e) { e.sizes[0] = (1ULL << 32) + 1; }, [](Encoding& e) { e.strides[0] += 8; },
       [](Encoding& e) { e.strides[1] = 1ULL << 40; }, [](Encoding& e) { e.box[0] = 0; },
       [](Encoding& e) { e.box[0] = 6; }, [](Encoding& e) { e.steps[0] = 0; }, [](Encoding& e) { e.steps[2] = 9; },
       [](Encoding& e) { e.interleave = static_cast<CUtensorMapInterleave>(3); },
       [](Encoding& e) { e.swizzle = CU_TENSOR_MAP_SWIZZLE_64B; },
       [](Encoding& e) { e.swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B; },
       [](Encoding& e) { e.fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA; },
       [](Encoding& e) {
         e.interleave = CU_TENSOR_MAP_INTERLEAVE_32B;
         e.strides[1] += 16;
       },
       [](Encoding& e) {
         e.interleave = CU_TENSOR_MAP_INTERLEAVE_16B;
         e.rank = 2;
       }});
  const auto boxOfRows = [](cuuint32_t rows) {
    return [=](Encoding& e) {
      e.swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
      e.box[0] = 256;
      e.box[1] = e.pixels = rows;
    };
  };
  expectResults(all, CUDA_SUCCESS, {boxOfRows(228)});
  expectResults(all, CUDA_ERROR_INVALID_VALUE, {boxOfRows(229)});
  expectResults({&Encoding::tiled}, CUDA_SUCCESS, {[](Encoding& e) { e.rank = 1; }});
  expectResults({&Encoding::tiled}, CUDA_ERROR_INVALID_VALUE, {[](Encoding& e) { e.box[1] = 257; }});
  expectResults({&Encoding::im2col, &Encoding::wide}, CUDA_SUCCESS,
                {[](Encoding& e) { e.pixels = 1024; }, [](Encoding& e) { e.lower[0] = -32768; },
                 [](Encoding& e) { e.upper[0] = 1 - kHeight; }});
  expectResults({&Encoding::im2col, &Encoding::wide}, CUDA_ERROR_INVALID_VALUE,
                {[](Encoding& e) { e.rank = 2; }, [](Encoding& e) { e.pixels = 0; },
                 [](Encoding& e) { e.pixels = 1025; }, [](Encoding& e) { e.upper[0] = 32768; },
                 [](Encoding& e) { e.upper[0] = -kHeight; }, [](Encoding& e) { e.sizes[1] = 1ULL << 31; },
                 [](Encoding& e) {
                   e.rank = 5;
                   e.lower[0] = -17;
                 }});
}

void replacedAddress() {
  check(cudaFree(nullptr));
  Encoding moved;
  Encoding direct;
  direct.address += 48;
  check(moved.tiled());
  check(direct.tiled());
  for (const std::uint64_t address : {0ULL, 8ULL, 1ULL << 57}) {
    expect(DRIVER(cuTensorMapReplaceAddress)(&moved.map, pointerTo(address)) == CUDA_ERROR_INVALID_VALUE);
  }
  check(DRIVER(cuTensorMapReplaceAddress)(&moved.map, direct.pointer()));
  expect(std::memcmp(&moved.map, &direct.map, sizeof moved.map) == 0);
}

// Fills a box with the numbers from 1 on, as the swizzle wants them, and adds it to the tensor.
__global__ void addBox(int x, int y, const __grid_constant__ CUtensorMap map, unsigned shift) {
  __shared__ alignas(1024) int box[2 * kBoxHeight][kBoxWidth];
  box[threadIdx.y][threadIdx.x ^ threadIdx.y * 4] = static_cast<int>(threadIdx.y * kBoxWidth + threadIdx.x) + 1;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0 || threadIdx.y != 0) return;
  asm volatile(
      "cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group [%0, {%1, %2, 0}], [%3];"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&map),
      "r"(x), "r"(y), "r"(static_cast<unsigned>(__cvta_generic_to_shared(box)) + shift)
      : "memory");
}

struct Addition {
  Addition() { encoding.address = reinterpret_cast<std::uint64_t>(tensor.get()); }
  cudaError_t run() {
    check((encoding.*encode)());
    if (damage) damage(reinterpret_cast<unsigned char*>(&encoding.map));
    addBox<<<1, dim3(kBoxWidth, filledRows)>>>(x, y, encoding.map, shift);
    return cudaDeviceSynchronize();
  }

  OnDevice<int> tensor{std::vector<int>(kWidth * kHeight, 1000)};
  Encoding encoding;
  Encode encode = &Encoding::tiled;
  std::function<void(unsigned char*)> damage;
  int x = 16;
  int y = 7;
  unsigned shift = 0;
  int filledRows = kBoxHeight;
};

void clippedBox() {
  Addition addition;
  check(addition.run());
  expect(addition.tensor.values() == tabulate<int>(kWidth * kHeight, [&](int i) {
           const int column = i % kWidth - addition.x;
           const int row = i / kWidth - addition.y;
           return 1000 + (column >= 0 && row >= 0 ? row * kBoxWidth + column + 1 : 0);
         }));
}

// Five rows of the box lie within the tensor.
int addPartOfBox(int rows) {
  Addition addition;
  addition.filledRows = rows;
  check(addition.run());
  return addition.tensor.values().front() == 1000 ? 0 : 1;
}

// Prints the name of the error, after which the program can do no more.
int makeMistake(std::string_view name) {
  Addition addition;
  if (name == "odd-start") addition.x = 1;
  if (name == "negative") addition.y = -1;
  if (name == "misaligned") addition.shift = 64;
  if (name == "rank") addition.encoding.rank = 2;
  if (name == "mode") addition.encode = &Encoding::im2col;
  if (name == "type") addition.encoding.type = CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (name == "overrun") ++addition.encoding.sizes[1];
  if (name == "misaligned-tensor") addition.damage = [](unsigned char* bytes) { bytes[0] ^= 8; };
  if (name == "unknown-bit") addition.damage = [](unsigned char* bytes) { bytes[11] ^= 1; };
  std::printf("%s\n", cudaGetErrorName(addition.run()));
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "rows") return addPartOfBox(std::stoi(argv[2]));
  if (argc == 3 && std::strcmp(argv[1], "mistake") == 0) return makeMistake(argv[2]);
  return runCases(argc, argv,
                  {{"arguments", arguments}, {"replaced-address", replacedAddress}, {"clipped-box", clippedBox}});
}
