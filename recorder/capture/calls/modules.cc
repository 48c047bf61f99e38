#include "format/base/file.h"
#include "recorder/capture/calls/call_table.h"

namespace rewarp {
namespace {

std::optional<Code::Options> codeOptions(Call& call, unsigned count, const CUjit_option* keys, void** values) {
  Code::Options options;
  for (unsigned i = 0; i < count; ++i) {
    if (keys[i] == CU_JIT_GLOBAL_SYMBOL_ADDRESSES) {
      call.refuse("it binds device symbols to host addresses");
      return std::nullopt;
    }
    if (values != nullptr && std::ranges::count(kCodeOptions, keys[i]) > 0) {
      options.emplace_back(keys[i], static_cast<std::uint32_t>(addressOf(values[i])));
    }
  }
  return options;
}

void load(Process& process, Call& call, CodeHandle handle, const void* image, bool lasts,
          std::optional<Code::Options> options) {
  if (options) process.code.load(call, handle, ModuleImage::at(image), lasts, std::move(*options));
}

void loadFile(Process& process, Call& call, CodeHandle handle, const char* path, std::optional<Code::Options> options) {
  const InputFile file(path);
  Bytes image = file.read(0, file.size());
  image.push_back(0);  // ends PTX
  if (options) process.code.load(call, handle, {{image}}, false, std::move(*options));
}

bool promisesToLast(const cuLibraryLoadData_args& p) {
  for (unsigned i = 0; i < p.numLibraryOptions; ++i) {
    if (p.libraryOptions[i] != CU_LIBRARY_BINARY_IS_PRESERVED) continue;
    return p.libraryOptionValues == nullptr || p.libraryOptionValues[i] != nullptr;  // cuBLAS gives no values
  }
  return false;
}

// Either result may be left out by the caller.
void addGlobal(Process& process, Call& call, void* handle, const char* name, const CUdeviceptr* address,
               const std::size_t* size, bool isLibrary) {
  if (address == nullptr) return;
  std::size_t bytes = size == nullptr ? 0 : *size;
  if (size == nullptr) {
    isLibrary ? call.ask(&Driver::cuLibraryGetGlobal, nullptr, &bytes, static_cast<CUlibrary>(handle), name)
              : call.ask(&Driver::cuModuleGetGlobal, nullptr, &bytes, static_cast<CUmodule>(handle), name);
  }
  process.code.addGlobal(call, handle, name, Range::sized(*address, bytes));
}

}  // namespace

void addModuleCalls(CallTable& table) {
  table.onSuccess<cuModuleLoad_args>(
      [](Process& process, Call& call, auto& p) { loadFile(process, call, *p.module, p.fname, Code::Options()); });
  table.onSuccess<cuModuleLoadData_args>(
      [](Process& process, Call& call, auto& p) { load(process, call, *p.module, p.image, false, Code::Options()); });
  table.onSuccess<cuModuleLoadFatBinary_args>([](Process& process, Call& call, auto& p) {
    load(process, call, *p.module, p.fatCubin, false, Code::Options());
  });
  table.onSuccess<cuModuleLoadDataEx_args>([](Process& process, Call& call, auto& p) {
    load(process, call, *p.module, p.image, false, codeOptions(call, p.numOptions, p.options, p.optionValues));
  });
  table.onSuccess<cuLibraryLoadData_args>([](Process& process, Call& call, auto& p) {
    load(process, call, *p.library, p.code, promisesToLast(p),
         codeOptions(call, p.numJitOptions, p.jitOptions, p.jitOptionsValues));
  });
  table.onSuccess<cuLibraryLoadFromFile_args>([](Process& process, Call& call, auto& p) {
    loadFile(process, call, *p.library, p.fileName,
             codeOptions(call, p.numJitOptions, p.jitOptions, p.jitOptionsValues));
  });
  table.atEntry<cuModuleUnload_args>(
      [](Process& process, Call& call, auto& p) { process.code.beginUnload(call, p.hmod); });
  table.atEntry<cuLibraryUnload_args>(
      [](Process& process, Call& call, auto& p) { process.code.beginUnload(call, p.library); });

  table.onSuccess<cuLibraryGetModule_args>(
      [](Process& process, Call&, auto& p) { process.code.aliasModule(*p.pMod, p.library); });
  table.onSuccess<cuLibraryGetKernel_args>(
      [](Process& process, Call&, auto& p) { process.code.nameKernel(p.library, p.name, *p.pKernel); });
  table.onSuccess<cuKernelGetFunction_args>(
      [](Process& process, Call&, auto& p) { process.code.aliasFunction(*p.pFunc, p.kernel); });
  table.onSuccess<cuModuleGetGlobal_v2_args>(
      [](Process& process, Call& call, auto& p) { addGlobal(process, call, p.hmod, p.name, p.dptr, p.bytes, false); });
  table.onSuccess<cuLibraryGetGlobal_args, cuLibraryGetManaged_args>([](Process& process, Call& call, auto& p) {
    addGlobal(process, call, p.library, p.name, p.dptr, p.bytes, true);
  });

  table.onSuccess<cuFuncSetAttribute_args>(
      [](Process& process, Call& call, auto& p) { process.code.setAttribute(call, p.hfunc, p.attrib, p.value); });
  table.onSuccess<cuKernelSetAttribute_args>(
      [](Process& process, Call& call, auto& p) { process.code.setAttribute(call, p.kernel, p.attrib, p.val); });
}

}  // namespace rewarp
