// A softmax does not subtract each row's maximum, so one large score overflows, and the loss is NaN three kernels
// later. The mask of minus infinity is in memory before that, and does no harm.
#include <cmath>

#include "kernels/gallery/gallery.cuh"

constexpr int kSide = 32;

__global__ void maskFuture(float* scores) {
  if (threadIdx.x > blockIdx.x) scores[blockIdx.x * kSide + threadIdx.x] = -INFINITY;
}

__global__ void exponentiate(const float* scores, float* weights) {
  const float* row = scores + blockIdx.x * kSide;
  float largest = 0;
  for (int i = 0; i < kSide && FIXED; ++i) largest = fmaxf(largest, row[i]);
  weights[blockIdx.x * kSide + threadIdx.x] = __expf(row[threadIdx.x] - largest);
}

__global__ void normalise(const float* weights, float* shares) {
  float sum = 0;
  for (int i = 0; i < kSide; ++i) sum += weights[blockIdx.x * kSide + i];
  shares[blockIdx.x * kSide + threadIdx.x] = weights[blockIdx.x * kSide + threadIdx.x] / sum;
}

__global__ void addSquares(const float* shares, float* loss) {
  float sum = 0;
  for (int i = 0; i < kSide * kSide; ++i) sum += shares[i] * shares[i];
  *loss = sum;
}

float* deviceFloats() { return reinterpret_cast<float*>(deviceInts()); }

int main() {
  std::vector<float> batch(kCount, 1);
  batch[20 * kSide + 7] = 100;
  float* scores = deviceFloats();
  float* weights = deviceFloats();
  float* shares = deviceFloats();
  float* loss = deviceFloats();
  check(cudaMemcpy(scores, batch.data(), kBytes, cudaMemcpyHostToDevice));
  maskFuture<<<kSide, kSide>>>(scores);
  exponentiate<<<kSide, kSide>>>(scores, weights);
  normalise<<<kSide, kSide>>>(weights, shares);
  addSquares<<<1, 1>>>(shares, loss);
  float result = 0;
  check(cudaMemcpy(&result, loss, sizeof result, cudaMemcpyDeviceToHost));
  std::printf("the loss is %s\n", std::isfinite(result) ? "finite" : "NaN");
  return std::isfinite(result) ? 0 : 1;
}
