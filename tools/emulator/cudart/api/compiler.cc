// What the code that nvcc generates calls. The toolkit's crt/host_runtime.h and crt/device_functions.h declare these.
#include <memory>
#include <utility>

#include "tools/emulator/cudart/registry.h"

namespace rewarp::cudart {
namespace {

// A <<<...>>> whose arguments are being evaluated, which may launch kernels of their own.
struct PendingLaunch {
  dim3 grid;
  dim3 block;
  std::size_t shared;
  cudaStream_t stream;
  PendingLaunch* outer;
};
thread_local PendingLaunch* pendingLaunch = nullptr;

Registry::Fatbin* fatbinOf(void** handle) { return reinterpret_cast<Registry::Fatbin*>(handle); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): nvcc's names
extern "C" {

void** __cudaRegisterFatBinary(void* image) { return reinterpret_cast<void**>(registry().addFatbin(image)); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void** module) {
  if (!emulator::rewarpIsForkedChild()) registry().removeFatbin(fatbinOf(module));
}
void __cudaRegisterFunction(void** module, const char* twin, char*, const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  registry().addFunction(fatbinOf(module), twin, name);
}
void __cudaRegisterVar(void** module, char* twin, char*, const char* name, int, size_t, int, int) {
  registry().addVariable(fatbinOf(module), twin, name, nullptr);
}
void __cudaRegisterManagedVar(void** module, void** pointer, char*, const char* name, int, size_t, int, int) {
  registry().addVariable(fatbinOf(module), pointer, name, pointer);
}
// The engine refuses a kernel that uses what these two announce: a variable of the host, or a unified function.
void __cudaRegisterHostVar(void**, const char*, char*, size_t) {}
void __cudaRegisterUnifiedTable(void**, void*, size_t, void*, size_t) {}

// Before the host first touches one of the module's __managed__ variables. That may be inside a host function.
char __cudaInitModule(void** module) {
  return static_cast<char>(apiAnywhere([&] { registry().placeManaged(*fatbinOf(module)); }) == cudaSuccess);
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* twin) {
  *kernel = reinterpret_cast<cudaKernel_t>(const_cast<void*>(twin));  // which any launch takes as well
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pendingLaunch = new PendingLaunch{grid, block, shared, stream, pendingLaunch};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void* stream) {
  if (pendingLaunch == nullptr) return thisThread().lastError = cudaErrorMissingConfiguration;
  const std::unique_ptr<PendingLaunch> launch(std::exchange(pendingLaunch, pendingLaunch->outer));
  *grid = launch->grid;
  *block = launch->block;
  *shared = launch->shared;
  *static_cast<cudaStream_t*>(stream) = launch->stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace rewarp::cudart
