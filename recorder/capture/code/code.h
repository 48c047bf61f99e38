#pragma once

#include <memory>
#include <set>

#include "format/base/range_map.h"
#include "format/model/memory_image.h"
#include "recorder/capture/code/module_image.h"
#include "recorder/capture/core/device_access.h"
#include "recorder/capture/memory/memory_map.h"

namespace rewarp {

// Modules, libraries and their kernels. Frameworks load far more code than they run, so an image enters the trace only
// when a launch or a global first needs it, once for each context.
class Code {
 public:
  struct Parameter {
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  struct Function {
    std::uint32_t id = 0;
    std::vector<Parameter> parameters;
    const char* whyUnsupported = nullptr;
  };
  // What a launch needs of its function, without following a pointer.
  struct Callee {
    std::uint32_t id = 0;
    std::uint32_t parameterBytes = 0;
    std::span<const Parameter> parameters;
    const char* whyUnsupported = nullptr;
  };
  using Options = std::vector<std::pair<std::uint32_t, std::int64_t>>;

  struct Variable {
    MemoryImage::Global global;
    CUcontext context = nullptr;
    bool asked = false;  // by the program, so that the trace has it already
  };

  Code(Handles& handles, MemoryMap& memory, const HostMemory& hostMemory, DeviceAccess& device)
      : handles_(handles), memory_(memory), hostMemory_(hostMemory), device_(device) {}

  // The bytes are copied unless they will last.
  void load(Call& call, CodeHandle loaded, ModuleImage image, bool lasts, Options options);
  // Enters it into the trace now.
  void use(Call& call, void* handle, std::uint32_t context) { instantiate(call, *images_.at(handle), context); }
  void beginUnload(Call& call, void* handle);
  void forgetContext(Call& call, std::uint32_t context);
  void aliasModule(CUmodule module, CUlibrary library);
  void aliasFunction(CUfunction function, CUkernel kernel) { kernelOf_[function] = kernel; }
  void nameKernel(CUlibrary library, const char* name, CUkernel kernel);

  // `handle` is a CUfunction or a CUkernel. The id is 0 if its code is unknown. It lasts while the lock is held.
  Callee callee(Call& call, void* handle, std::uint32_t context);
  void setAttribute(Call& call, void* handle, std::uint32_t attribute, std::int64_t value);
  void addGlobal(Call& call, void* handle, const char* name, Range range);
  // Those of all modules in the trace. `search` looks for the ones that were never asked for, which needs an idle
  // device.
  std::vector<Variable> variables(Call& call, bool search);

 private:
  struct Instance {
    std::uint32_t module = 0;
    std::map<std::string, std::shared_ptr<const Function>> functions;
    std::map<std::string, Range> globals;
    std::optional<std::map<std::string, Range>> found;
  };
  struct Image {
    CodeHandle loaded;
    ModuleImage bytes;
    std::vector<Bytes> copies;
    Options options;
    std::map<std::uint32_t, Instance> instances;                              // by context
    std::map<std::string, std::map<std::uint32_t, std::int64_t>> attributes;  // by kernel name
    std::map<std::string, CUkernel, std::less<>> namedKernels;
    std::set<void*> handles;  // of every kind, to forget on unload
  };
  struct Kernel {
    std::shared_ptr<Image> image;
    std::string name;
    bool isFunction = false;
    std::uint32_t lastContext = 0;
    std::shared_ptr<const Function> inLastContext;
  };

  struct RecentCallee {
    void* handle = nullptr;
    std::uint32_t context = 0;
    Callee callee;
  };
  static constexpr unsigned kBitsOfRecent = 10;

  const Function* function(Call& call, void* handle, std::uint32_t context);
  std::shared_ptr<Image> imageOf(void* handle) const;
  std::shared_ptr<Image> imageOfUnseenFunction(Call& call, CUfunction function, const std::string& name);
  std::shared_ptr<Image> imageOfKernel(Call& call, CUkernel kernel);
  std::optional<Kernel> identify(Call& call, void* handle);
  std::map<std::string, Range> findVariables(Call& call, const Image& image, CUcontext context, std::uint32_t module);
  Instance& instantiate(Call& call, Image& image, std::uint32_t context);
  void allocateManaged(Call& call, Range range);
  void emitUnload(Call& call, std::uint32_t module, const std::map<std::string, Range>& globals);

  Handles& handles_;
  MemoryMap& memory_;
  const HostMemory& hostMemory_;
  DeviceAccess& device_;
  std::unordered_map<void*, std::shared_ptr<Image>> images_;
  std::unordered_map<void*, Kernel> kernels_;
  std::array<RecentCallee, 1 << kBitsOfRecent> recent_{};  // in front of that, by a hash of the handle
  std::unordered_map<void*, CUkernel> kernelOf_;
  std::unordered_map<void*, CUlibrary> libraryOf_;  // of the kernels that were asked for by name
  std::uint32_t lastModule_ = 0;
  std::uint32_t lastFunction_ = 0;
};

}  // namespace rewarp
