// A stand-in for libcuda, CUPTI and the Compute Sanitizer API, loaded with LD_PRELOAD. Device memory is host memory,
// kernels are host functions found by name, and queued work runs only when somebody waits for it, so a missing wait
// shows.
//
// By default a wait runs the work of all streams, oldest first, and every synchronous call waits. With FAKE_LAZY, a
// call waits only for what CUDA makes it wait for; docs/testing.md has the table.
//
// FAKE_GPUS, FAKE_ARCHITECTURE, FAKE_MEMORY and FAKE_CUDA_VERSION shape the machine. FAKE_NEWEST_FIRST prefers the work
// that was queued last; FAKE_CUPTI_TAKEN plays another tool; FAKE_DAWDLE makes every third call return so many
// microseconds late; FAKE_CATCH_UP runs earlier work in the middle of each call. FAKE_FULL_GPUS and FAKE_OTHER_GPUS are
// masks of the GPUs that have no memory free, and that are of another kind; FAKE_GPU_LOG names a file that gets each
// one that is opened, and FAKE_MAP_LOG one that gets the bytes of each mapping and, negated, of each unmapping.
// FAKE_NO_NUMA plays a container that forbids placing host memory on a node.
// FAKE_MULTIPROCESSORS says how many it has, each of which holds one block. With FAKE_COPIES_TAKE_TEXTURE, a
// context keeps a texture handle for itself once it has copied from an array to the device.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "format/base/bytes.h"

namespace fake {

using rewarp::addressOf;
using rewarp::pointerTo;

std::uint64_t setting(const char* name, std::uint64_t otherwise);
bool isLazy();
std::recursive_mutex& driverMutex();
CUcontext theContext();

// Runs `body` between CUPTI's callbacks, which may change the arguments.
CUresult traced(CUpti_CallbackId id, void* arguments, const std::function<CUresult()>& body);
std::uint32_t currentCorrelation();
void reportKernel(std::uint32_t correlation);
void reportEndOfContext();

template <class Arguments>
struct Call {
  CUpti_CallbackId id;
  Arguments arguments;

  template <class Body>
  CUresult operator+(Body body) {
    return traced(id, &arguments, [&] {
      if constexpr (std::is_void_v<decltype(body(arguments))>) {
        body(arguments);
        return CUDA_SUCCESS;
      } else {
        return body(arguments);
      }
    });
  }
};

// Followed by the body, which has the arguments in `p`.
// NOLINTBEGIN(bugprone-macro-parentheses): pastes names together
#define FAKE_CALL(name, ...) \
  fake::Call<name##_params>{CUPTI_DRIVER_TRACE_CBID_##name, {__VA_ARGS__}} + [&]([[maybe_unused]] auto& p)
// NOLINTEND(bugprone-macro-parentheses)

// False means "not yet": the task stays at the head of its stream.
using Task = std::function<bool()>;
void enqueue(CUstream stream, Task task);
CUresult finish(CUstream stream);
CUresult finishAll();
// For what queued work may still use. It waits for that work; or if lazy, it returns and `release` follows the work.
CUresult releaseAfterQueuedWork(std::function<void()> release);
void raiseFault();

// A place in a stream, as an event holds it.
struct Marker {
  CUstream stream = nullptr;
  bool reached = false;
};
std::shared_ptr<Marker> enqueueMarker(CUstream stream);
void enqueueWait(CUstream stream, const std::shared_ptr<Marker>& marker);

enum class MemoryKind : std::uint8_t { Pageable, Pinned, Managed, Device };
void setKind(std::uint64_t address, std::size_t size, MemoryKind kind);
MemoryKind kindAt(std::uint64_t address);

Task launchTask(CUfunction function, unsigned threads, void** parameters);
Task copyTask(const CUDA_MEMCPY3D& copy);
void forgetTextures();

// For the kernel that is running, as its patches would.
void noteAccess(std::uint64_t address, std::uint64_t size, bool writes, std::uint64_t block = 0);
void runProbed(const void* probe, const std::function<void()>& kernel);

struct Kernel {
  std::vector<std::size_t> parameterSizes;  // each parameter lies at the next multiple of 8
  std::function<bool(const std::uint64_t* parameters, unsigned threads, std::uint32_t* global)> run;
};
const Kernel* findKernel(const std::string& name);

}  // namespace fake
