#include "format/code/linkage.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "format/base/file.h"

namespace rewarp {
namespace {

bool holdsText(std::string_view bytes, std::string_view text) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

// One that cannot be read has no sections.
class HostObject {
 public:
  struct Section {
    Elf_Scn* handle = nullptr;
    GElf_Shdr header{};

    std::string_view bytes() const {
      const Elf_Data* data = elf_rawdata(handle, nullptr);
      if (data == nullptr || data->d_buf == nullptr) return {};
      return {static_cast<const char*>(data->d_buf), data->d_size};
    }
  };

  explicit HostObject(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr));
    elf_getshdrstrndx(elf_.get(), &sectionNames_);
  }

  Section section(std::string_view name) const {
    for (Section found; (found.handle = elf_nextscn(elf_.get(), found.handle)) != nullptr;) {
      gelf_getshdr(found.handle, &found.header);
      if (stringAt(sectionNames_, found.header.sh_name) == name) return found;
    }
    return {};
  }

  std::vector<std::string_view> dynamicNames(int tag) const {
    const Section table = section(".dynamic");
    Elf_Data* entries = elf_getdata(table.handle, nullptr);
    std::vector<std::string_view> names;
    GElf_Dyn entry{};
    for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
      if (entry.d_tag == tag) names.push_back(stringAt(table.header.sh_link, entry.d_un.d_val));
    }
    return names;
  }

  // The functions of that table whose names start with one of the prefixes.
  std::vector<FunctionSymbol> functions(std::string_view tableName,
                                        std::initializer_list<std::string_view> prefixes) const {
    const Section table = section(tableName);
    Elf_Data* symbols = elf_getdata(table.handle, nullptr);
    std::vector<FunctionSymbol> found;
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      if (symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      const std::string_view name = stringAt(table.header.sh_link, symbol.st_name);
      if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }))
        found.push_back({std::string(name), symbol.st_value, symbol.st_size});
    }
    return found;
  }

  std::string buildId() const {
    const void* bytes = nullptr;
    const ssize_t size = dwelf_elf_gnu_build_id(elf_.get(), &bytes);
    std::string digits;
    for (ssize_t i = 0; i < size; ++i) digits += fmt::format("{:02x}", static_cast<const std::uint8_t*>(bytes)[i]);
    return digits;
  }

  const char* debugLink() const {
    GElf_Word checksum = 0;
    return dwelf_elf_gnu_debuglink(elf_.get(), &checksum);
  }

 private:
  std::string_view stringAt(std::size_t table, std::size_t offset) const {
    const char* found = elf_strptr(elf_.get(), table, offset);
    return found == nullptr ? "" : found;
  }

  Descriptor file_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::size_t sectionNames_ = 0;
};

// It goes by the runtime's texts, which stripping leaves. Few files have kernels or import mkfifo, as the runtime does,
// so few are searched. The message is put together here, or rewarp's own files would hold it.
bool holdsRuntime(const HostObject& object) {
  if (object.section(".nvFatBinSegment").handle == nullptr && !holdsText(object.section(".dynstr").bytes(), "mkfifo"))
    return false;
  const std::string_view constants = object.section(".rodata").bytes();
  return holdsText(constants, "cuGetExportTable") &&
         holdsText(constants, fmt::format("CUDA driver version is {} for CUDA runtime version", "insufficient"));
}

// Where gdb looks. libdw's own search would also ask a debuginfod server about each of NVIDIA's libraries.
std::vector<std::filesystem::path> debugFilesOf(const HostObject& object, const std::string& path) {
  const std::filesystem::path system = "/usr/lib/debug";
  std::vector<std::filesystem::path> files;
  if (const char* link = object.debugLink()) {
    std::error_code ignored;
    const std::filesystem::path folder = std::filesystem::canonical(path, ignored).parent_path();
    files = {folder / link, folder / ".debug" / link, system / folder.relative_path() / link};
  }
  if (const std::string id = object.buildId(); !id.empty())
    files.push_back(system / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
  return files;
}

bool isSameBuild(const HostObject& a, const HostObject& b) {
  const GElf_Shdr code = a.section(".text").header;
  const GElf_Shdr other = b.section(".text").header;
  return a.buildId() == b.buildId() && code.sh_addr == other.sh_addr && code.sh_size == other.sh_size;
}

bool hasFunction(const std::vector<FunctionSymbol>& functions, std::string_view name) {
  return std::ranges::find(functions, name, &FunctionSymbol::name) != functions.end();
}

// Empty if they were stripped. A static runtime's are local or hidden, and NVIDIA's shared one exports them.
std::vector<FunctionSymbol> runtimeFunctionsOf(const HostObject& object, const std::string& path) {
  const auto listed = [](const HostObject& file, std::string_view table) {
    std::vector<FunctionSymbol> functions = file.functions(table, {"cuda", "__cuda", "nvrtcCreateProgram"});
    const bool isWhole = hasFunction(functions, "__cudaRegisterFatBinary") && hasFunction(functions, "cudaMalloc");
    return isWhole ? functions : std::vector<FunctionSymbol>();
  };
  std::vector<FunctionSymbol> functions = listed(object, ".symtab");
  if (functions.empty()) functions = listed(object, ".dynsym");
  for (const std::filesystem::path& file : debugFilesOf(object, path)) {
    if (!functions.empty()) break;
    const HostObject debug(file);
    if (isSameBuild(object, debug)) functions = listed(debug, ".symtab");
  }
  return functions;
}

// Each of the two names came with its version. The first went again with the next.
InnerRuntime kindOfRuntime(const std::vector<FunctionSymbol>& functions) {
  if (functions.empty()) return InnerRuntime::Stripped;
  if (hasFunction(functions, "cudaGetDeviceProperties_v2")) return InnerRuntime::Cuda12;
  return hasFunction(functions, "cudaMemDiscardBatchAsync") ? InnerRuntime::Cuda13 : InnerRuntime::BeforeCuda12;
}

}  // namespace

CudaLinkage cudaLinkageOf(const std::string& path) {
  const HostObject object(path);
  CudaLinkage linkage;
  for (const std::string_view needed : object.dynamicNames(DT_NEEDED)) {
    if (needed.starts_with("libcudart.so")) linkage.runtime = needed;
    linkage.needsDriver |= needed.starts_with("libcuda.so");
  }
  if (!holdsRuntime(object)) return linkage;
  linkage.functions = runtimeFunctionsOf(object, path);
  linkage.inner = kindOfRuntime(linkage.functions);
  linkage.hasNvrtcInside = hasFunction(linkage.functions, "nvrtcCreateProgram");
  return linkage;
}

std::string whyNotEmulable(const CudaLinkage& linkage, const std::string& name) {
  if (linkage.inner == InnerRuntime::Stripped) {
    return name +
           " has the CUDA runtime linked in and is stripped, so the emulator cannot find the runtime's functions. Do "
           "not strip it, or build it with `nvcc -cudart shared`";
  }
  if (linkage.inner == InnerRuntime::BeforeCuda12)
    return name + " has a runtime older than CUDA 12 in it. To emulate it, build it with CUDA 12 or 13";
  if (!linkage.runtime.empty() && linkage.runtime != "libcudart.so.12" && linkage.runtime != "libcudart.so.13")
    return fmt::format("{} uses {}. To emulate it, build it with CUDA 12 or 13", name, linkage.runtime);
  return {};
}

}  // namespace rewarp
