#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "tests/gpu/programs/common.cuh"

int main() {
  constexpr int kKeys = 1 << 20;
  thrust::device_vector<unsigned> keys = ramp<unsigned>(kKeys);
  mix<<<kKeys / 256, 256>>>(keys.data().get(), 7);
  thrust::sort(keys.begin(), keys.end());
  thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
  std::printf("sum %u\n", thrust::reduce(keys.begin(), keys.end()));
  showDevice("keys", keys.data().get(), kKeys);

  constexpr int kSide = 384;
  constexpr std::size_t kCells = std::size_t{kSide} * kSide;
  const float* a = deviceRamp<float>(kCells);
  float* product = deviceRamp<float>(kCells);
  const float alpha = 1e-6F;
  const float beta = 0.5F;
  float norm = 0;
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, kSide, kSide, kSide, &alpha, a, kSide, a, kSide, &beta, product,
                    kSide));
  check(cublasSnrm2(blas, kCells, product, 1, &norm));
  std::printf("norm %a\n", norm);
  showDevice("product", product, kCells);
  check(cublasDestroy(blas));
}
