// Every module has every kernel, and one global of four words, whatever its image says.
#include <sys/mman.h>

#include <map>

#include "driver/sanitizer_api.h"
#include "tests/fake_driver/fake.h"

using namespace fake;

struct CUfunc_st {
  CUmodule module;
  std::string name;
  const Kernel* kernel;
  const void* probe = nullptr;
};

struct CUmod_st {
  CUmod_st() { setKind(addressOf(global), 16, MemoryKind::Device); }

  void* global = mmap(nullptr, 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::map<std::string, CUfunc_st> functions;
};

Task fake::launchTask(CUfunction function, unsigned threads, void** parameters) {
  const std::vector<std::size_t>& sizes = function->kernel->parameterSizes;
  std::vector<std::uint64_t> values(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) std::memcpy(&values[i], parameters[i], sizes[i]);
  return [=, correlation = currentCorrelation(), probe = function->probe] {
    bool done = false;
    runProbed(probe, [&] {
      done = function->kernel->run(values.data(), threads, static_cast<std::uint32_t*>(function->module->global));
    });
    if (done) reportKernel(correlation);
    return done;
  };
}

SanitizerResult sanitizerSetCallbackData(CUfunction kernel, const void* userdata) {
  kernel->probe = userdata;
  return SANITIZER_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return FAKE_CALL(cuModuleLoadData, module, image) { *module = new CUmod_st; };
}
CUresult cuModuleUnload(CUmodule module) {
  return FAKE_CALL(cuModuleUnload, module) {
    releaseAfterQueuedWork([module] { delete module; });
  };
}
CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* jitKeys, void** jitValues,
                           unsigned jitCount, CUlibraryOption* keys, void** values, unsigned count) {
  return FAKE_CALL(cuLibraryLoadData, library, image, jitKeys, jitValues, jitCount, keys, values, count) {
    *library = reinterpret_cast<CUlibrary>(new CUmod_st);
  };
}
CUresult cuLibraryUnload(CUlibrary library) {
  delete reinterpret_cast<CUmodule>(library);
  return CUDA_SUCCESS;
}
CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  *module = reinterpret_cast<CUmodule>(library);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = &module->functions.try_emplace(name, CUfunc_st{module, name, findKernel(name)}).first->second;
  return (*function)->kernel == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return FAKE_CALL(cuModuleGetGlobal_v2, address, size, module, name) {
    if (address != nullptr) *address = addressOf(module->global);
    if (size != nullptr) *size = 16;
  };
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  return cuModuleGetGlobal(address, size, reinterpret_cast<CUmodule>(library), name);
}

// The global counts as managed once it has been asked for as such.
static CUdeviceptr managedGlobal = 0;
CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  return FAKE_CALL(cuLibraryGetManaged, address, size, library, name) {
    cuLibraryGetGlobal(address, size, library, name);
    managedGlobal = *address;
  };
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute* attribute, void** answer, CUdeviceptr address) {
  *static_cast<unsigned*>(*answer) = *attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED && address == managedGlobal;
  return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction) { return CUDA_SUCCESS; }
CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  *module = function->module;
  return CUDA_SUCCESS;
}
CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = function->name.c_str();
  return CUDA_SUCCESS;
}
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  if (index >= function->kernel->parameterSizes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = 8 * index;
  *size = function->kernel->parameterSizes[index];
  return CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return FAKE_CALL(cuFuncSetAttribute, function, attribute, value){};
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
  *blocks = 2;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra) {
  return FAKE_CALL(cuLaunchKernelEx, config, function, parameters, extra) {
    enqueue(config->hStream, launchTask(function, config->gridDimX * config->blockDimX, parameters));
  };
}
