#include "tools/emulator/cudart/registry.h"

namespace rewarp::cudart {

Registry& registry() {
  static auto* all = new Registry;
  return *all;
}

Registry::Fatbin* Registry::addFatbin(const void* image) {
  const std::lock_guard lock(mutex_);
  return &fatbins_.emplace_back(Fatbin{image});
}

void Registry::addFunction(Fatbin* fatbin, const void* twin, const char* name) {
  const std::lock_guard lock(mutex_);
  emulator::rewarpNoteProgramKernels(fatbin->image, true);
  functions_.try_emplace(twin, Named{fatbin, name});  // a template's twin is shared by all files that use it
}

void Registry::addVariable(Fatbin* fatbin, const void* twin, const char* name, void** managed) {
  const std::lock_guard lock(mutex_);
  fatbin->variables.push_back({name, managed != nullptr});
  if (managed != nullptr) fatbin->managedPointers.emplace_back(name, managed);
  variables_.try_emplace(twin, Named{fatbin, name});
}

void Registry::removeFatbin(Fatbin* fatbin) {
  const std::lock_guard lock(mutex_);
  emulator::rewarpNoteProgramKernels(fatbin->image, false);
  const auto isInside = [&](const auto& entry) { return entry.second.fatbin == fatbin; };
  std::erase_if(functions_, isInside);
  std::erase_if(variables_, isInside);
}

CUlibrary Registry::libraryOf(Fatbin& fatbin) {
  if (fatbin.library == nullptr)
    drive(emulator::rewarpLoadProgramCode, &fatbin.library, fatbin.image, fatbin.variables.data(),
          fatbin.variables.size());
  return fatbin.library;
}

CUkernel Registry::kernel(const void* handle) {
  const std::lock_guard lock(mutex_);
  const auto found = functions_.find(handle);
  if (found == functions_.end()) return as<CUkernel>(handle);
  CUkernel kernel = nullptr;
  drive(cuLibraryGetKernel, &kernel, libraryOf(*found->second.fatbin), found->second.name);
  twins_[kernel] = handle;
  return kernel;
}

CUfunction Registry::function(const void* handle) {
  CUfunction function = nullptr;
  if (cuKernelGetFunction(&function, kernel(handle)) == CUDA_SUCCESS) return function;
  CUmodule module = nullptr;
  require(cuFuncGetModule(&module, as<CUfunction>(handle)) == CUDA_SUCCESS, cudaErrorInvalidDeviceFunction);
  return as<CUfunction>(handle);
}

const void* Registry::twinOf(CUkernel kernel) {
  const std::lock_guard lock(mutex_);
  const auto found = twins_.find(kernel);
  return found == twins_.end() ? nullptr : found->second;
}

std::span<std::uint8_t> Registry::symbol(const void* twin) {
  const std::lock_guard lock(mutex_);
  const auto found = variables_.find(twin);
  require(found != variables_.end(), cudaErrorInvalidSymbol);
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result = cuLibraryGetGlobal(&address, &size, libraryOf(*found->second.fatbin), found->second.name);
  require(result == CUDA_SUCCESS, result == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidSymbol : as<cudaError_t>(result));
  return {as<std::uint8_t*>(address), size};
}

void Registry::placeManaged(Fatbin& fatbin) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, pointer] : fatbin.managedPointers) {
    drive(cuLibraryGetManaged, pointer, nullptr, libraryOf(fatbin), name);
    variables_[*pointer] = {&fatbin, name};  // on the host, the variable's name now stands for these bytes
  }
}

}  // namespace rewarp::cudart
