#pragma once

#include "replayer/engines/gpu/gpu_device.h"

namespace rewarp {

// CUDA arrays, and the texture and surface objects over them.
class GpuArrays {
 public:
  explicit GpuArrays(const GpuDevice& gpu) : gpu_(gpu), driver_(gpu.driver()) {}

  void create(schema::Array::Reader array, CUstream stream);
  void destroy(std::uint32_t id);
  CUarray find(std::uint32_t id) const;

  // `address` stands for the recorded one, where the texture reads linear memory.
  void createTexture(schema::Texture::Reader texture, std::uint64_t address);
  void destroyTexture(std::uint32_t id);
  // A context takes its objects along, though the trace does not list them. They go once their handles come again.
  void noteEndOfContext();
  void releaseAll();

 private:
  struct Array {
    CUarray array = nullptr;
    CUmipmappedArray mipmap = nullptr;
    bool isLevel = false;
  };
  struct Object {
    std::uint64_t handle = 0;
    bool surface = false;
  };

  void zero(CUarray array, CUstream stream) const;
  void destroy(Object object) const;

  const GpuDevice& gpu_;
  const Driver& driver_;
  std::unordered_map<std::uint32_t, Array> arrays_;
  std::unordered_map<std::uint32_t, Object> objects_;
  std::unordered_map<std::uint64_t, std::uint32_t> olderByHandle_;  // those that were there when a context ended
};

}  // namespace rewarp
