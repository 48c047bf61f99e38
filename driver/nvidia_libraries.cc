#include "driver/nvidia_libraries.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>
#include <sstream>

#include "format/base/error.h"
#include "format/base/file.h"

namespace rewarp {
namespace {

using Path = std::filesystem::path;

constexpr int kCudaRelease = 13;
constexpr const char* kSearchVariable = "REWARP_NVIDIA_PATH";
constexpr const char* kEndOfSearch = "none";

// Below a folder of libraries, the `nvidia` folder of wheels, and the root of a toolkit.
constexpr const char* kSubfolders[] = {"",
                                       "cu13/lib",
                                       "lib64",
                                       "lib",
                                       "extras/CUPTI/lib64",
                                       "targets/x86_64-linux/lib",
                                       "compute-sanitizer",
                                       "lib/nvidia-cuda-toolkit/compute-sanitizer"};

std::vector<Path> foldersIn(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value == nullptr ? "" : value);
  std::vector<Path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

// Those of its entries whose names start so, the last in the alphabet first.
std::set<Path, std::greater<>> entriesOf(const Path& folder, std::string_view start) {
  std::set<Path, std::greater<>> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(start)) entries.insert(entry->path());
  }
  return entries;
}

void addWheelFolders(const Path& ownFolder, std::vector<Path>& roots) {
  // In a wheel, our folder is site-packages/rewarp/tree/lib/rewarp.
  const Path tree = ownFolder.parent_path().parent_path();
  if (tree.filename() == "tree") roots.push_back(tree.parent_path().parent_path() / "nvidia");
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const Path& environment : foldersIn(variable)) {
      for (const Path& python : entriesOf(environment / "lib", "python3"))
        roots.push_back(python / "site-packages/nvidia");
    }
  }
}

void addToolkits(std::vector<Path>& roots) {
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    std::ranges::move(foldersIn(variable), std::back_inserter(roots));
  for (const Path& folder : foldersIn("PATH")) {
    for (const char* program : {"nvcc", "compute-sanitizer"}) {
      std::error_code missing;
      const Path file = std::filesystem::canonical(folder / program, missing);
      if (!missing) roots.push_back(file.parent_path().parent_path());
    }
  }
  roots.emplace_back("/usr/local/cuda");
  std::ranges::copy(entriesOf("/usr/local", "cuda-13"), std::back_inserter(roots));
}

// Only the loader knows its cache, and it tells only by loading.
Path pathByLoader(const char* file) {
  void* library = dlopen(file, RTLD_LAZY);
  if (library == nullptr) {
    dlerror();  // a recorded program must not find our failure there
    return {};
  }
  link_map* object = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object));
  Path path = object->l_name;
  dlclose(library);
  return path;
}

// Throws Error with the reason. A file that names no release gets its chance.
void requireUsable(const NvidiaLibrary& library, const Path& path) {
  const InputFile file(path);
  const Bytes bytes = file.read(0, file.size());
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  Elf64_Ehdr header{};
  if (content.starts_with(ELFMAG) && bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.e_machine != EM_X86_64) fail(Status::CannotRun, "{} is not a library for x86-64", path.string());
  const std::size_t marker = content.find(library.releaseMarker);
  if (marker == std::string_view::npos) return;
  int release = kCudaRelease;
  const std::string_view rest = content.substr(marker + std::strlen(library.releaseMarker));
  std::from_chars(rest.begin(), rest.end(), release);
  if (release != kCudaRelease) fail(Status::CannotRun, "{} was built with CUDA {}", path.string(), release);
}

class Searcher {
 public:
  explicit Searcher(const NvidiaLibrary& library) : library_(library) {}

  bool tryFile(const Path& path) {
    std::error_code missing;
    const Path file = std::filesystem::canonical(path, missing);
    if (missing || !tried_.insert(file).second) return false;
    try {
      requireUsable(library_, path);
    } catch (const Error& error) {
      result.passedOver.emplace_back(error.what());
      return false;
    }
    result.path = std::filesystem::absolute(path);
    return true;
  }

  bool tryRoot(const Path& root) {
    return std::ranges::any_of(kSubfolders, [&](const char* folder) { return tryFile(root / folder / library_.file); });
  }

  LibrarySearch result;

 private:
  const NvidiaLibrary& library_;
  std::set<Path> tried_;
};

}  // namespace

std::string NvidiaLibrary::missing() const {
  return fmt::format(
      "{0} of CUDA {1} was not found. Install it with `pip install '{2}'` or `conda install -c conda-forge "
      "{3}`, or name the folder of {4} in {5}",
      title, kCudaRelease, forPip, forConda, file, kSearchVariable);
}

LibrarySearch findLibrary(const NvidiaLibrary& library, const std::filesystem::path& ownFolder) {
  Searcher searcher(library);
  if (searcher.tryFile(ownFolder / library.file)) return searcher.result;
  for (const Path& root : foldersIn(kSearchVariable)) {
    if (root == kEndOfSearch || searcher.tryRoot(root)) return searcher.result;
  }
  std::vector<Path> roots;
  addWheelFolders(ownFolder, roots);
  addToolkits(roots);
  for (const Path& root : roots) {
    if (searcher.tryRoot(root)) return searcher.result;
  }
  for (const Path& folder : foldersIn("LD_LIBRARY_PATH")) {
    if (searcher.tryFile(folder / library.file)) return searcher.result;
  }
  searcher.tryFile(pathByLoader(library.file));
  return searcher.result;
}

}  // namespace rewarp
