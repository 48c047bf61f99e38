// Finds the two libraries of NVIDIA that do not come with the driver. A package may lack them for their licences.
//
// The search goes through rewarp's own library folder; the folders in REWARP_NVIDIA_PATH, where the entry "none" ends
// it; NVIDIA's wheels in the Python environment that holds rewarp, or in the active one; CUDA toolkits, laid out as
// NVIDIA, conda or Debian do; and the dynamic loader's path. A library of another CUDA release than 13 is passed over.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rewarp {

struct NvidiaLibrary {
  const char* title;
  const char* file;
  // In the library's bytes, it precedes the CUDA release that built it. The Sanitizer has no function that tells.
  const char* releaseMarker;
  const char* forPip;
  const char* forConda;

  // Such as "CUPTI of CUDA 13 was not found. Install it with ...".
  std::string missing() const;
};

constexpr NvidiaLibrary kCupti{"CUPTI", "libcupti.so.13", "libcupti.so.", "nvidia-cuda-cupti==13.1.*",
                               "cuda-cupti=13.1"};
constexpr NvidiaLibrary kSanitizerApi{"the Compute Sanitizer API", "libsanitizer-public.so",
                                      "Cuda compilation tools, release ", "nvidia-cuda-sanitizer-api==13.1.*",
                                      "cuda-sanitizer-api=13.1"};

struct LibrarySearch {
  std::string path;                     // empty if there is none
  std::vector<std::string> passedOver;  // each file, and why
};

// `ownFolder` is lib/rewarp of this installation.
LibrarySearch findLibrary(const NvidiaLibrary& library, const std::filesystem::path& ownFolder);

}  // namespace rewarp
