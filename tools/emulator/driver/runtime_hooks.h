// What the emulated runtime needs of the emulated driver besides the driver API. NVIDIA's two libraries share a private
// interface for the like.
#pragma once

#include <cuda.h>
#include <kj/function.h>

#include <cstdint>

namespace rewarp::emulator {

struct RuntimeCall {
  const char* name;
  bool perThreadSpelling;  // stream 0 is the per-thread default stream
  bool allowedInHostFunction;
  CUresult (*body)(void* data);
  void* data;
};

struct ProgramVariable {
  const char* name;
  bool managed;
};

// A function in a file that holds NVIDIA's runtime, with a name like the runtime's.
struct RuntimeFunction {
  const char* name;
  std::uint64_t address;
  std::uint64_t size;
  bool isOfCuda12;
};

extern "C" {

// Starts CUDA if need be, and runs the body as one call. The trace names the driver calls in it after the runtime's
// function, and holds the body's result if that is a failure.
CUresult rewarpRunRuntimeCall(const RuntimeCall* call);
// Ends the program, which needs something that the emulator lacks.
CUresult rewarpRefuse(const char* reason);
// As cuLibraryLoadData, for code that nvcc put into the program. Only these of its variables get addresses in the
// trace.
CUresult rewarpLoadProgramCode(CUlibrary* library, const void* image, const ProgramVariable* variables, size_t count);
// The program has kernels in that image, or has them no longer. The device's architecture follows from these. It does
// not start CUDA.
void rewarpNoteProgramKernels(const void* image, bool isLoaded);
// The result of the kernel that faulted, if one has. It does not start CUDA.
CUresult rewarpStickyError();
// CUDA does not work in a child that was forked after it started.
bool rewarpIsForkedChild();
// Lists none unless the file holds a runtime that the emulated one can stand in for. It needs no constructor to have
// run.
void rewarpListRuntimeFunctions(const char* path, kj::FunctionParam<void(const RuntimeFunction&)> take);

}  // extern "C"

}  // namespace rewarp::emulator
