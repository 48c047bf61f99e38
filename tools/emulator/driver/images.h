// Arrays, and texture and surface objects, as the program described them. Their texels are the engine's.
#pragma once

#include <map>
#include <optional>

#include "tools/emulator/driver/failure.h"

struct CUarray_st {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CUcontext owner = nullptr;
  std::uint64_t bytes = 0;  // 0 for a level of a mipmap
  CUmipmappedArray mipmap = nullptr;
};

struct CUmipmappedArray_st {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CUcontext owner = nullptr;
  std::uint64_t bytes = 0;
  std::vector<CUarray> levels{};  // null until the program asks for one
};

namespace rewarp::emulator {

struct ImageStore {
  struct Object {
    CUDA_RESOURCE_DESC resource{};
    std::optional<CUDA_TEXTURE_DESC> sampling{};  // a surface has none
    std::optional<CUDA_RESOURCE_VIEW_DESC> view{};
  };

  // With the lowest free handle, as a GPU's driver has it, so that a GPU can replay the trace.
  CUtexObject add(const Object& object) {
    CUtexObject handle = objects.size() + 1;
    if (!objects.empty() && objects.rbegin()->first >= handle) {
      for (handle = 1; objects.contains(handle);) ++handle;
    }
    objects[handle] = object;
    return handle;
  }

  // Returns how many bytes that frees. Its objects keep their handles, which the trace does not give back either.
  std::uint64_t forgetContext(CUcontext context) {
    std::uint64_t freed = 0;
    const auto goes = [&](const auto& array) {
      if (array.owner == context) freed += array.bytes;
      return array.owner == context;
    };
    arrays.removeIf(goes);
    mipmaps.removeIf(goes);
    return freed;
  }

  Table<CUarray_st> arrays;
  Table<CUmipmappedArray_st> mipmaps;
  std::map<CUtexObject, Object> objects;
};

}  // namespace rewarp::emulator
