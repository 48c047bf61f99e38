// Arrays, textures and surfaces. The cases with a bug run only when they are named.
#include <array>

#include "tests/emulated/cases.cuh"

// CUDA's structs are meant to be left zero but for what is named.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

constexpr int kWidth = 8;
constexpr int kHeight = 4;
constexpr int kTexels = kWidth * kHeight;
constexpr std::size_t kRowBytes = kWidth * sizeof(float);

std::vector<float> ramp(int count, float first = 0) {
  return tabulate<float>(count, [=](int i) { return first + static_cast<float>(i); });
}

template <class T = float>
cudaArray_t makeArray(cudaExtent extent = {kWidth, kHeight, 0}, unsigned flags = 0) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
  cudaArray_t array = nullptr;
  check(cudaMalloc3DArray(&array, &format, extent, flags));
  return array;
}

cudaMemcpy3DParms copyInto(cudaArray_t array, const void* from, std::size_t texelBytes) {
  cudaExtent extent{};
  check(cudaArrayGetInfo(nullptr, &extent, nullptr, array));
  extent = {extent.width, std::max<std::size_t>(extent.height, 1), std::max<std::size_t>(extent.depth, 1)};
  return {.srcPtr = {const_cast<void*>(from), extent.width * texelBytes, extent.width, extent.height},
          .dstArray = array,
          .extent = extent,
          .kind = cudaMemcpyDefault};
}

template <class T>
cudaArray_t filled(cudaArray_t array, const std::vector<T>& values) {
  const cudaMemcpy3DParms copy = copyInto(array, values.data(), sizeof(T));
  check(cudaMemcpy3D(&copy));
  return array;
}

std::vector<float> texelsOf(cudaArray_t array) {
  std::vector<float> values(kTexels);
  check(cudaMemcpy2DFromArray(values.data(), kRowBytes, array, 0, 0, kRowBytes, kHeight, cudaMemcpyDeviceToHost));
  return values;
}

cudaResourceDesc resourceOf(cudaArray_t array) { return {cudaResourceTypeArray, {.array = {array}}}; }

cudaResourceDesc resourceOf(float* first, std::size_t count) {
  return {cudaResourceTypeLinear, {.linear = {first, cudaCreateChannelDesc<float>(), count * sizeof(float)}}};
}

cudaTextureObject_t textureOf(const cudaResourceDesc& resource, const cudaTextureDesc& sampling = {}) {
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

cudaSurfaceObject_t surfaceOf(cudaArray_t array) {
  const cudaResourceDesc resource = resourceOf(array);
  cudaSurfaceObject_t surface = 0;
  check(cudaCreateSurfaceObject(&surface, &resource));
  return surface;
}

void expectError(cudaError_t result, cudaError_t wanted, int line = __builtin_LINE()) {
  expect(result == wanted && cudaGetLastError() == wanted, __FILE__, line);
}

void copies() {
  cudaArray_t first = filled(makeArray(), ramp(kTexels));
  cudaArray_t second = filled(makeArray(), std::vector<float>(kTexels));
  const OnDevice<float> linear(ramp(kTexels, 100));
  const Stream stream;
  check(cudaMemcpy2DArrayToArray(second, 4, 1, first, 8, 2, 8, 2));
  check(cudaDeviceSynchronize());
  check(cudaMemcpy2DToArrayAsync(second, 24, 0, linear.get(), 12, 4, 2, cudaMemcpyDeviceToDevice, stream));
  check(cudaStreamSynchronize(stream));
  std::vector<float> wanted(kTexels);
  for (const auto& [at, value] : {std::pair{9, 18}, {10, 19}, {17, 26}, {18, 27}, {6, 100}, {14, 103}})
    wanted[at] = static_cast<float>(value);
  expect(texelsOf(second) == wanted);

  // These go on in the next row.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  std::vector<float> some(21);
  check(cudaMemcpyFromArray(some.data(), first, 20, 0, 84, cudaMemcpyDeviceToHost));
  expect(some == ramp(21, 5));
  check(cudaMemcpyToArray(second, 8, 1, some.data(), 84, cudaMemcpyHostToDevice));
  std::ranges::copy(some, wanted.begin() + 10);
  expect(texelsOf(second) == wanted);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaMemcpy3DParms copy = copyInto(first, linear.get(), sizeof(float));
  copy.dstPos.x = 1;
  --copy.extent.width;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &copy));
  check(cudaGraphMemcpyNodeGetParams(node, &copy));
  expect(copy.dstArray == first && copy.dstPos.x == 1 && copy.extent.width == kWidth - 1);
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  expect(texelsOf(first) == tabulate<float>(kTexels, [](int i) { return i % kWidth == 0 ? i : 99 + i; }));
  check(cudaFreeArray(first));
  check(cudaFreeArray(second));
}

struct Textures {
  cudaTextureObject_t linear, pitched, plane, bytes, volume, layers, cube, mipmap;
};

__global__ void lookUp(Textures textures, float* out) {
  const float4 four = tex2Dgather<float4>(textures.plane, 2, 1);
  for (const float value : {tex1Dfetch<float>(textures.linear, 5), tex1Dfetch<float>(textures.linear, kTexels),
                            tex2D<float>(textures.pitched, 9.5F, 1.5F), tex2D<float>(textures.plane, 1.75F, 1),
                            tex1D<float>(textures.bytes, -0.25F), tex3D<float>(textures.volume, 0.5F, 0.5F, 1),
                            tex2DLayered<float>(textures.layers, 1, 1, 1), texCubemap<float>(textures.cube, 0, -2, 0),
                            tex2DLod<float>(textures.mipmap, 0, 0, 0.25F), four.x, four.y, four.z, four.w}) {
    *out++ = value;
  }
}

void lookups() {
  const OnDevice<float> linear(ramp(kTexels));
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMipmappedArray_t mipmap = nullptr;
  check(cudaMallocMipmappedArray(&mipmap, &format, {2, 2, 0}, 2));
  for (const unsigned level : {0, 1}) {
    cudaArray_t array = nullptr;
    check(cudaGetMipmappedArrayLevel(&array, mipmap, level));
    filled(array, ramp(4, 100.0F * static_cast<float>(level)));
  }
  const cudaTextureDesc filtering{.filterMode = cudaFilterModeLinear};
  const Textures textures{
      textureOf(resourceOf(linear.get(), kTexels)),
      textureOf({cudaResourceTypePitch2D, {.pitch2D = {linear.get(), format, kWidth, kHeight, kRowBytes}}}),
      textureOf(resourceOf(filled(makeArray({kWidth, kHeight, 0}, cudaArrayTextureGather), ramp(kTexels))), filtering),
      textureOf(resourceOf(filled(makeArray<unsigned char>({2, 0, 0}), std::vector<unsigned char>{0, 51})),
                {.readMode = cudaReadModeNormalizedFloat, .normalizedCoords = 1}),
      textureOf(resourceOf(filled(makeArray({2, 2, 2}), ramp(8))), filtering),
      textureOf(resourceOf(filled(makeArray({2, 2, 2}, cudaArrayLayered), ramp(8)))),
      textureOf(resourceOf(filled(makeArray({1, 1, 6}, cudaArrayCubemap), ramp(6)))),
      textureOf({cudaResourceTypeMipmappedArray, {.mipmap = {mipmap}}},
                {.normalizedCoords = 1, .mipmapFilterMode = cudaFilterModeLinear, .maxMipmapLevelClamp = 1})};
  const std::vector<float> wanted = {5, 0, 15, 5.25F, 0.2F, 2, 7, 3, 25, 9, 10, 2, 1};
  const OnDevice<float> out(wanted.size());
  lookUp<<<1, 1>>>(textures, out.get());
  expect(out.values() == wanted);
  check(cudaDestroyTextureObject(textures.mipmap));
  check(cudaFreeMipmappedArray(mipmap));
}

__global__ void mirror(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(blockIdx.x);
  surf2Dwrite(surf2Dread<float>(from, 4 * (kWidth - x), y, cudaBoundaryModeZero), to, 4 * x, y);
}

void surfaces() {
  const std::array arrays = {filled(makeArray({kWidth, kHeight, 0}, cudaArraySurfaceLoadStore), ramp(kTexels)),
                             makeArray({kWidth, kHeight, 0}, cudaArraySurfaceLoadStore)};
  const std::array surfaces = {surfaceOf(arrays[0]), surfaceOf(arrays[1])};
  for (int pass = 0; pass < 6; ++pass) mirror<<<kHeight, kWidth>>>(surfaces[pass % 2], surfaces[1 - pass % 2]);
  expect(texelsOf(arrays[0]) == tabulate<float>(kTexels, [](int i) { return i % kWidth == 0 ? 0 : i; }));
  for (const cudaSurfaceObject_t surface : surfaces) check(cudaDestroySurfaceObject(surface));
}

void descriptions() {
  cudaArray_t array = makeArray<short2>();
  cudaChannelFormatDesc format{};
  check(cudaGetChannelDesc(&format, array));
  expect(format.x == 16 && format.y == 16 && format.z == 0 && format.f == cudaChannelFormatKindSigned);
  const cudaTextureObject_t texture = textureOf(
      resourceOf(array),
      {.addressMode = {cudaAddressModeMirror}, .readMode = cudaReadModeNormalizedFloat, .normalizedCoords = 1});
  cudaResourceDesc resource{};
  cudaTextureDesc sampling{};
  check(cudaGetTextureObjectResourceDesc(&resource, texture));
  check(cudaGetTextureObjectTextureDesc(&sampling, texture));
  expect(resource.resType == cudaResourceTypeArray && resource.res.array.array == array);
  expect(sampling.addressMode[0] == cudaAddressModeMirror && sampling.readMode == cudaReadModeNormalizedFloat &&
         sampling.normalizedCoords == 1);
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  expect(device.maxTexture2D[1] == 65536 && device.maxTexture2DLinear[2] == 2097120 && device.maxSurface3D[2] == 16384);
}

void errors() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  const cudaChannelFormatDesc threeChannels{8, 8, 8, 0, cudaChannelFormatKindUnsigned};
  cudaArray_t array = nullptr;
  expectError(cudaMallocArray(&array, &threeChannels, 8, 8), cudaErrorInvalidChannelDescriptor);
  expectError(cudaMallocArray(&array, &format, 1 << 20), cudaErrorInvalidValue);
  expectError(cudaMalloc3DArray(&array, &format, {8, 4, 6}, cudaArrayCubemap), cudaErrorInvalidValue);

  array = makeArray();
  const std::vector<float> host(2 * kTexels);
  expectError(cudaMemcpy2DToArray(array, 4, 0, host.data(), 64, kRowBytes, 1, cudaMemcpyDefault),
              cudaErrorInvalidValue);
  expectError(cudaMemcpy2DToArray(array, 0, 0, host.data(), 64, 4, 1, cudaMemcpyDeviceToHost),
              cudaErrorInvalidMemcpyDirection);

  const auto create = [](const cudaResourceDesc& resource, const cudaTextureDesc& sampling) {
    cudaTextureObject_t texture = 0;
    return cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  };
  const OnDevice<float> linear(kTexels);
  expectError(create(resourceOf(linear.get() + 1, 4), {}), cudaErrorInvalidValue);
  expectError(create(resourceOf(array), {.readMode = cudaReadModeNormalizedFloat}), cudaErrorInvalidNormSetting);
  expectError(create(resourceOf(makeArray<int>()), {.filterMode = cudaFilterModeLinear}),
              cudaErrorInvalidFilterSetting);
}

void afterReset() {
  check(cudaDeviceReset());
  surfaces();
}

__global__ void fetch(cudaTextureObject_t texture, int index, float* out) { *out = tex1Dfetch<float>(texture, index); }

__global__ void setFirst(float* values) { *values = 1; }

__global__ void shiftInPlace(cudaSurfaceObject_t surface) {
  const int x = 4 * static_cast<int>(threadIdx.x);
  const auto next = surf1Dread<float>(surface, x + 4, cudaBoundaryModeClamp);
  surf1Dwrite(next + 1, surface, x);
}

void overrun() {
  const OnDevice<float> linear(kTexels);
  fetch<<<1, 1>>>(textureOf(resourceOf(linear.get(), 2 * kTexels)), kTexels, linear.get());
  check(cudaDeviceSynchronize());
}

void destroyedTexture() {
  const OnDevice<float> linear(kTexels);
  const cudaTextureObject_t texture = textureOf(resourceOf(linear.get(), kTexels));
  check(cudaDestroyTextureObject(texture));
  fetch<<<1, 1>>>(texture, 0, linear.get());
  check(cudaDeviceSynchronize());
}

void freedArray() {
  cudaArray_t array = makeArray({64, 0, 0}, cudaArraySurfaceLoadStore);
  const cudaSurfaceObject_t surface = surfaceOf(array);
  check(cudaFreeArray(array));
  shiftInPlace<<<1, 1>>>(surface);
  check(cudaDeviceSynchronize());
}

void beyondSurface() {
  shiftInPlace<<<1, 65>>>(surfaceOf(makeArray({64, 0, 0}, cudaArraySurfaceLoadStore)));
  check(cudaDeviceSynchronize());
}

void threadRace() {
  shiftInPlace<<<1, 64>>>(surfaceOf(makeArray({64, 0, 0}, cudaArraySurfaceLoadStore)));
  check(cudaDeviceSynchronize());
}

void streamRace() {
  const OnDevice<float> linear(kTexels);
  const OnDevice<float> out(1);
  const cudaTextureObject_t texture = textureOf(resourceOf(linear.get(), kTexels));
  const Stream producer;
  const Stream consumer;
  setFirst<<<1, 1, 0, producer>>>(linear.get());
  fetch<<<1, 1, 0, consumer>>>(texture, 0, out.get());
  check(cudaDeviceSynchronize());
  out.values();
}

int main(int argc, char** argv) {
  if (argc == 1) {
    return runCases(argc, argv,
                    {{"copies", copies},
                     {"lookups", lookups},
                     {"surfaces", surfaces},
                     {"descriptions", descriptions},
                     {"errors", errors},
                     {"after-reset", afterReset}});
  }
  return runCases(argc, argv,
                  {{"surfaces", surfaces},
                   {"overrun", overrun},
                   {"destroyed-texture", destroyedTexture},
                   {"freed-array", freedArray},
                   {"beyond-surface", beyondSurface},
                   {"thread-race", threadRace},
                   {"stream-race", streamRace}});
}
