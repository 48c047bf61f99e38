// How a program of the runtime gets at a function of the driver.
#include "tools/emulator/cudart/runtime.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::cudart {
namespace {

void findEntryPoint(const char* name, void** function, unsigned version, unsigned long long flags,
                    cudaDriverEntryPointQueryResult* status) {
  if (flags == cudaEnableDefault && thisThread().perThreadSpelling) flags = cudaEnablePerThreadDefaultStream;
  drive(cuGetProcAddress, name, function, version, flags, status);
}

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return api([&] { findEntryPoint(name, function, CUDART_VERSION, flags, status); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  return api([&] { findEntryPoint(name, function, version, flags, status); });
}

cudaError_t cudaGetExportTable(const void**, const cudaUUID_t*) {
  return api([] {
    drive(emulator::rewarpRefuse,
          "it needs a GPU: it calls the private interface of NVIDIA's runtime, as cuBLAS and NVIDIA's other libraries "
          "do when they are linked in");
  });
}

}  // extern "C"

}  // namespace rewarp::cudart
