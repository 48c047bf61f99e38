#include "tests/gpu/programs/common.cuh"

namespace {

constexpr std::size_t kSide = 32;
constexpr std::size_t kRowBytes = kSide * sizeof(float);

struct Objects {
  cudaTextureObject_t array, linear, pitched, volume, mipmap;
  cudaSurfaceObject_t surface;
};

__global__ void sample(Objects objects, float* out) {
  const int column = static_cast<int>(threadIdx.x);
  const int row = static_cast<int>(blockIdx.x);
  const float x = static_cast<float>(column) + 0.25F;
  const float y = static_cast<float>(row) + 0.75F;
  const float sum = tex2D<float>(objects.array, x, y) + tex1Dfetch<float>(objects.linear, column) +
                    tex2D<float>(objects.pitched, y, x) + tex3D<float>(objects.volume, x, y, 2.5F) +
                    tex2DLod<float>(objects.mipmap, x / kSide, y / kSide, 1);
  out[row * kSide + column] = sum;
  surf2Dwrite(-sum, objects.surface, column * 4, row);
}

cudaTextureObject_t textureOf(const cudaResourceDesc& resource) {
  cudaTextureDesc sampling{};
  sampling.filterMode = resource.resType == cudaResourceTypeLinear ? cudaFilterModePoint : cudaFilterModeLinear;
  sampling.normalizedCoords = resource.resType == cudaResourceTypeMipmappedArray;
  sampling.maxMipmapLevelClamp = 1;
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

cudaResourceDesc resourceOf(cudaArray_t array) { return {cudaResourceTypeArray, {.array = {array}}, 0}; }

}  // namespace

int main() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  std::vector<float> host = ramp<float>(kSide * kSide * 4);
  float* linear = deviceRamp<float>(host.size());
  cudaArray_t flat = nullptr;
  cudaArray_t volume = nullptr;
  cudaArray_t written = nullptr;
  cudaArray_t level = nullptr;
  cudaMipmappedArray_t mipmap = nullptr;
  check(cudaMallocArray(&flat, &format, kSide, kSide));
  check(cudaMallocArray(&written, &format, kSide, kSide, cudaArraySurfaceLoadStore));
  check(cudaMalloc3DArray(&volume, &format, {kSide, kSide, 4}));
  check(cudaMallocMipmappedArray(&mipmap, &format, {kSide, kSide, 0}, 2));
  check(cudaGetMipmappedArrayLevel(&level, mipmap, 1));
  check(cudaMemcpy2DToArray(flat, 0, 0, host.data(), kRowBytes, kRowBytes, kSide, cudaMemcpyHostToDevice));
  check(cudaMemcpy2DToArray(level, 0, 0, linear, kRowBytes, kRowBytes / 2, kSide / 2, cudaMemcpyDeviceToDevice));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {host.data(), kRowBytes, kSide, kSide};
  copy.dstArray = volume;
  copy.extent = {kSide, kSide, 4};
  copy.kind = cudaMemcpyHostToDevice;
  check(cudaMemcpy3D(&copy));

  check(cudaDestroyTextureObject(textureOf(resourceOf(flat))));  // its handle is used again
  std::vector<cudaTextureObject_t> spare(40);  // and so are these, in an order that the driver chooses
  for (cudaTextureObject_t& texture : spare) texture = textureOf(resourceOf(flat));
  for (std::size_t i = 0; i < spare.size(); i += 2) check(cudaDestroyTextureObject(spare[i]));
  Objects objects{textureOf(resourceOf(flat)),
                  textureOf({cudaResourceTypeLinear, {.linear = {linear, format, kRowBytes}}, 0}),
                  textureOf({cudaResourceTypePitch2D, {.pitch2D = {linear, format, kSide, kSide, kRowBytes}}, 0}),
                  textureOf(resourceOf(volume)),
                  textureOf({cudaResourceTypeMipmappedArray, {.mipmap = {mipmap}}, 0}),
                  0};
  const cudaResourceDesc surface = resourceOf(written);
  check(cudaCreateSurfaceObject(&objects.surface, &surface));

  float* out = deviceRamp<float>(kSide * kSide);
  sample<<<kSide, kSide>>>(objects, out);
  showDevice("sampled", out, kSide * kSide);
  check(
      cudaMemcpy2DFromArray(host.data(), kRowBytes, written, 16, 2, kRowBytes / 2, kSide / 2, cudaMemcpyDeviceToHost));
  show("surface", host.data(), host.size() * sizeof(float));
  check(cudaDestroySurfaceObject(objects.surface));
  check(cudaFreeArray(written));
}
