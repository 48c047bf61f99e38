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

  // A GPU must give the same handles when it replays the trace. Its driver keeps some of the lowest for itself, and is
  // slow to give one out again.
  CUtexObject add(const Object& object) {
    constexpr CUtexObject kFirstHandle = 64;
    constexpr CUtexObject kHandlesBeforeReuse = 4096;
    lastHandle = lastHandle < kFirstHandle + objects.size() + kHandlesBeforeReuse
                     ? std::max(lastHandle, kFirstHandle - 1) + 1
                     : kFirstHandle;
    while (!objects.try_emplace(lastHandle, object).second) ++lastHandle;
    return lastHandle;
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
  CUtexObject lastHandle = 0;
};

}  // namespace rewarp::emulator
