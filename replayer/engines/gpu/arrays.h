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

  // The driver takes handles for itself when it first copies between an array and the device, and keeps them as long as
  // the context. A replay has only one, and the recording's later contexts may have been given those. So this keeps
  // `Needs::heldHandles` from the driver, each with a stand-in while nothing else has it.
  void holdHandles();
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
  // False if the driver does not give that handle.
  bool make(Object wanted, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
            const CUDA_RESOURCE_VIEW_DESC* view) const;
  bool makeStandIn(std::uint64_t handle);
  void destroy(Object object) const;

  const GpuDevice& gpu_;
  const Driver& driver_;
  std::unordered_map<std::uint32_t, Array> arrays_;
  std::unordered_map<std::uint32_t, Object> objects_;
  std::unordered_map<std::uint64_t, std::uint32_t> olderByHandle_;  // those that were there when a context ended
  std::set<std::uint64_t> standIns_;
  CUarray arrayOfStandIns_ = nullptr;
};

}  // namespace rewarp
