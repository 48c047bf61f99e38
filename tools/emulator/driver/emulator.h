// What every function of the emulated driver shares.
//
// A function checks its arguments, hands out handles and addresses, and then tells capture the driver call that it
// amounts to. Capture makes operations of that, and the executor runs them. So the emulator has no model of CUDA's
// order of its own. Checking comes first because the executor cannot take work back.
//
// Calls take turns under one lock, which a call gives up only while it waits for the device. Capture asks questions of
// this driver as it would of NVIDIA's. Those are answered inside the call that caused them, and are not recorded.
#pragma once

#include <kj/function.h>

#include "recorder/capture/capture.h"
#include "tools/emulator/driver/address_space.h"
#include "tools/emulator/driver/code.h"
#include "tools/emulator/driver/contexts.h"
#include "tools/emulator/driver/executor.h"
#include "tools/emulator/driver/images.h"
#include "tools/emulator/driver/model.h"
#include "tools/emulator/driver/streams.h"

struct CUmemPoolHandle_st {
  std::map<CUmemPool_attribute, std::uint64_t> attributes;
};

namespace rewarp::emulator {

struct PhysicalMemory {
  std::uint64_t size = 0;
  CUmemAllocationProp properties{};
  std::shared_ptr<SharedObject> shared{};  // if it may be exported
  unsigned handles = 1;
  unsigned mappings = 0;
};

struct State {
  std::mutex mutex;
  Owned<schema::Device> model;  // as the trace's header has it
  Contexts contexts;
  Streams streams;
  GraphStore graphs;
  CodeStore code;
  AddressSpace memory;
  ImageStore images;
  Table<PhysicalMemory, CUDA_ERROR_INVALID_VALUE> physicals;
  Table<CUmemPoolHandle_st, CUDA_ERROR_INVALID_VALUE> pools;
  CUmemoryPool defaultPool = pools.add();
  CUmemoryPool currentPool = defaultPool;
  std::unordered_map<std::uint64_t, CUmemoryPool> poolOf;  // by address
};

// It has no destructor, because calls come in until the thread's very end.
struct ThreadState {
  enum class Inside : std::uint8_t { Program, Runtime, Driver };

  Inside inside{};
  const char* call = nullptr;
  bool perThreadSpelling = false;
  bool resultRecorded = false;
  bool answersCapture = false;
  const NcclQueries* nccl = nullptr;  // in a call of NCCL
  CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

State& state();
ThreadState& thisThread();
Executor& executor();
Process& recordedProcess();
inline GraphStore& graphStore() { return state().graphs; }
inline CUctx_st& currentContext() { return state().contexts[Contexts::top()]; }
inline void requireDevice(CUdevice device) {
  require(device >= 0 && device < deviceCount(), CUDA_ERROR_INVALID_DEVICE);
}

// No batch may go to the legacy stream.
inline void requireBatchStream(CUstream stream) {
  require(stream != CU_STREAM_LEGACY && (stream != nullptr || thisThread().perThreadSpelling));
}

// Runs the body of an exported function. A Failure becomes its result; any other exception ends the program.
CUresult api(kj::FunctionParam<void()> body, const char* name = __builtin_FUNCTION());
// The result of the kernel that faulted, if one has.
CUresult stickyError();

// Records one driver call, and waits if that call blocks. `answer` is for one whose result depends on the device.
using Answer = kj::FunctionParam<CUresult(Call&)>;
void recordCall(const char* function, void* arguments, Answer answer);

template <class Arguments>
void record(Arguments arguments, Answer answer = [](Call&) { return CUDA_SUCCESS; }) {
  recordCall(Arguments::kFunction, &arguments, answer);
}

// For an `answer` that takes long. Other threads may make calls meanwhile.
void waitInCall(Call& call, kj::FunctionParam<void()> wait);

// For what no driver call says. The body runs under the recorder's lock.
void withRecorder(kj::FunctionParam<void(Process&, Call&)> body);
// The call in hand has given the node its arguments.
void noteOrigin(CUgraphNode node);

}  // namespace rewarp::emulator
