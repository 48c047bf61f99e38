// What every function of the emulated runtime shares.
//
// The runtime is a thin layer: a function turns its arguments into the driver's, and calls the emulated driver. All
// state is the driver's, but for each thread's last error and the registry of the program's kernels and variables.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <kj/function.h>

#include <bit>
#include <cstdint>
#include <span>
#include <type_traits>

namespace rewarp::cudart {

// Ends the call with that result.
struct Failure {
  cudaError_t error;
};

inline void require(bool holds, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!holds) throw Failure{otherwise};
}

// What an argument points to.
template <class T>
T& at(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// The runtime's handles, enums, errors and most of its structs are the driver's under other names.
template <class To, class From>
To as(From value) {
  if constexpr (std::is_convertible_v<From, To>) {
    return value;
  } else if constexpr (std::is_enum_v<To> || std::is_enum_v<From>) {
    return static_cast<To>(value);
  } else {
    return std::bit_cast<To>(value);  // NOLINT(bugprone-bitwise-pointer-cast): the two APIs differ in const
  }
}

// Calls the driver, and fails as it does.
template <class... Parameters, class... Arguments>
void drive(CUresult (*function)(Parameters...), Arguments... arguments) {
  const CUresult result = function(as<Parameters>(arguments)...);
  require(result == CUDA_SUCCESS, as<cudaError_t>(result));
}

inline void requireDevice(int device) { drive(cuDeviceGet, &device, device); }

inline int currentDevice() {
  int device = 0;
  drive(cuCtxGetDevice, &device);
  return device;
}

inline int attributeOfDevice(CUdevice_attribute attribute) {
  int value = 0;
  drive(cuDeviceGetAttribute, &value, attribute, 0);
  return value;
}

// It has no destructor, because calls come in until the thread's very end.
struct ThreadState {
  bool perThreadSpelling = false;
  cudaError_t lastError = cudaSuccess;
};

ThreadState& thisThread();

// Runs the body of an exported function, in the thread's context or else the first primary one. A Failure becomes its
// result.
cudaError_t api(kj::FunctionParam<void()> body, const char* name = __builtin_FUNCTION());
// The same, but allowed inside a host function.
cudaError_t apiAnywhere(kj::FunctionParam<void()> body, const char* name = __builtin_FUNCTION());
CUcontext primaryContextOf(int device);

}  // namespace rewarp::cudart
