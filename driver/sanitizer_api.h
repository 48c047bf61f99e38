// The Compute Sanitizer API, as far as rewarp calls it. The names and values are those of NVIDIA's own headers, so that
// rewarp builds without them. tests/end_to_end/test_setup.py compares the two.
#pragma once

#include <cuda.h>

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): NVIDIA's own
enum SanitizerResult : int {
  SANITIZER_SUCCESS = 0,
  SANITIZER_ERROR_INVALID_PARAMETER = 1,
  SANITIZER_ERROR_MAX_LIMIT_REACHED = 10,
};

enum Sanitizer_InstructionId : int {
  SANITIZER_INSTRUCTION_BLOCK_ENTER = 1,
  SANITIZER_INSTRUCTION_BLOCK_EXIT = 2,
  SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS = 3,
  SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS = 4,
  SANITIZER_INSTRUCTION_BARRIER = 6,
  SANITIZER_INSTRUCTION_MEMCPY_ASYNC = 14,
  SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED = 30,
  SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL = 35,
  SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL = 37,
  SANITIZER_INSTRUCTION_CUDA_BARRIER_ATTEMPT = 39,
};

enum Sanitizer_CallbackDomain : int;
using Sanitizer_SubscriberHandle = struct Sanitizer_Subscriber_st*;

extern "C" {
using Sanitizer_CallbackId = std::uint32_t;
using Sanitizer_CallbackFunc = void (*)(void*, Sanitizer_CallbackDomain, Sanitizer_CallbackId, const void*);

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle*, Sanitizer_CallbackFunc, void*);
SanitizerResult sanitizerAddPatchesFromFile(const char*, CUcontext);
SanitizerResult sanitizerPatchInstructions(Sanitizer_InstructionId, CUmodule, const char*);
SanitizerResult sanitizerPatchModule(CUmodule);
SanitizerResult sanitizerSetCallbackData(CUfunction, const void*);
SanitizerResult sanitizerGetFunctionPcAndSize(CUmodule, const char*, std::uint64_t*, std::uint64_t*);
SanitizerResult sanitizerGetResultString(SanitizerResult, const char**);
}
// NOLINTEND(readability-identifier-naming, performance-enum-size)
