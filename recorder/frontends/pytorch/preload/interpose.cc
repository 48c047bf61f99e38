// Stands between PyTorch's libraries, at the functions that tell of its blocks and of the tensors in them.
//
// These are no stable interface. But a symbol spells out its parameters, so a version that changes one passes us by,
// and the trace then says what it lacks.
//
// The allocator reports a block from inside the function that knows the shape. The shape is told only once that has
// returned, and only if the thread was given exactly one block meanwhile. So an exception, as for a lack of memory,
// leaves nothing behind that a later block could be given by mistake.
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "recorder/transport/pytorch_hooks.h"

#define REWARP_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REWARP_EMPTY                                                                                      \
  "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE" \
  "St8optionalINS1_12MemoryFormatEE"
#define REWARP_EMPTY_STRIDED \
  "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE"
#define REWARP_RESIZE "_ZN2at6native12resize_cuda_ERKNS_6TensorEN3c108ArrayRefIlEESt8optionalINS4_12MemoryFormatEE"

namespace rewarp {

// c10::IntArrayRef. Other arguments that fit a register are passed on as that.
struct Lengths {
  const std::int64_t* data;
  std::uint64_t size;
};
using Register = std::uint64_t;

// A tensor is returned through a pointer that comes first.
void reportMemory(void* block, std::int64_t size, Register allocated, Register reserved,
                  Register device) asm(REWARP_REPORT_MEMORY);
void* makeEmpty(void* result, Lengths shape, Register allocator, Register keys, Register type,
                Register format) asm(REWARP_EMPTY);
void* makeEmptyStrided(void* result, Lengths shape, Lengths strides, Register allocator, Register keys,
                       Register type) asm(REWARP_EMPTY_STRIDED);
void* resizeOnDevice(void* tensor, Lengths shape, Register format) asm(REWARP_RESIZE);

namespace {

constexpr const char* kCore = "libc10.so";
constexpr const char* kTensors = "libtorch_cpu.so";
constexpr const char* kDeviceTensors = "libtorch_cuda.so";
constexpr std::uint8_t kCudaDevice = 1;
constexpr std::uint64_t kKnownMajorVersion = 2;

struct LastBlock {
  std::uint64_t count;  // of all that the thread was given
  std::uint64_t address;
  std::uint64_t room;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local LastBlock lastBlock{};
constinit std::atomic<const PyTorchHandlers*> attached = nullptr;

void* findInLibrary(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);  // never closed, so that the answer lasts
  return handle == nullptr ? nullptr : dlsym(handle, symbol);
}

// Python opens PyTorch for itself, so it is not among the next. A copy under another name is among what the caller
// needs.
void* findOriginal(const char* library, const char* symbol, const void* caller = nullptr) {
  void* found = dlsym(RTLD_NEXT, symbol);
  if (found == nullptr) found = findInLibrary(library, symbol);
  Dl_info object;
  if (found == nullptr && caller != nullptr && dladdr(caller, &object) != 0)
    found = findInLibrary(object.dli_fname, symbol);
  dlerror();  // the program must not find our failures there
  return found;
}

template <auto& Ours>
auto original(const char* library, const char* symbol, const void* caller) {
  static std::atomic<void*> found;
  void* function = found.load(std::memory_order_relaxed);
  if (function == nullptr) [[unlikely]] {
    function = findOriginal(library, symbol, caller);
    if (function == nullptr || function == reinterpret_cast<void*>(&Ours)) {
      std::fprintf(stderr, "symbol lookup error: no library defines %s\n", symbol);
      std::abort();
    }
    found.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(&Ours)>(function);
}

// The numbers of types have never changed, but a new major version may do that. Versions before 2.9 do not tell theirs.
bool isKnownVersion() {
  constexpr unsigned kMajorShift = 56;
  static std::atomic<std::uint64_t> major;
  if (major == 0) {
    const auto version = reinterpret_cast<std::uint64_t (*)()>(findOriginal(kTensors, "aoti_torch_abi_version"));
    major = version == nullptr ? kKnownMajorVersion : version() >> kMajorShift;
  }
  return major == kKnownMajorVersion;
}

// Through PyTorch's stable interface for C. False if it does not answer.
template <class Answer>
bool askTensor(const char* function, void* tensor, Answer& answer) {
  static std::atomic<void*> found;
  if (found == nullptr) found = findOriginal(kTensors, function);
  return found != nullptr && reinterpret_cast<std::int32_t (*)(void*, Answer*)>(found.load())(tensor, &answer) == 0;
}

// Of a std::optional, which has its value and then a flag.
PyTorchTensor::Layout layoutOf(Register format) {
  const bool isGiven = static_cast<std::uint8_t>(format >> 8) != 0;
  return isGiven ? static_cast<PyTorchTensor::Layout>(format) : PyTorchTensor::Layout::Contiguous;
}

const PyTorchHandlers* attach(const PyTorchHandlers* handlers) { return attached.exchange(handlers); }

void noteBlock(std::uint64_t address, std::uint64_t room) { lastBlock = {lastBlock.count + 1, address, room}; }

void tellTensor(Lengths shape, PyTorchTensor tensor) {
  const PyTorchHandlers* handlers = attached.load(std::memory_order_acquire);
  if (handlers == nullptr || !isKnownVersion()) return;
  tensor.address = lastBlock.address;
  tensor.room = lastBlock.room;
  tensor.shape = shape.data;
  tensor.dimensions = shape.size;
  handlers->onTensor(tensor);
}

const char* findGap() {
  if (findOriginal(kCore, REWARP_REPORT_MEMORY) == nullptr)
    return "PyTorch's tensors are not recorded: this version does not report its blocks as rewarp expects";
  if (!isKnownVersion()) return "PyTorch's tensors have no shape or type: this version is newer than rewarp";
  if (findOriginal(kTensors, REWARP_EMPTY) == nullptr || findOriginal(kTensors, REWARP_EMPTY_STRIDED) == nullptr)
    return "some of PyTorch's tensors have no shape or type: this version does not make them as rewarp expects";
  return nullptr;
}

}  // namespace

extern "C" const PyTorchHooks rewarpPyTorch;
const PyTorchHooks rewarpPyTorch = {attach, noteBlock, findGap};

void reportMemory(void* block, std::int64_t size, Register allocated, Register reserved, Register device) {
  const PyTorchHandlers* handlers = attached.load(std::memory_order_acquire);
  if (handlers != nullptr && static_cast<std::uint8_t>(device) == kCudaDevice && size != 0) {
    const auto address = reinterpret_cast<std::uint64_t>(block);
    if (size > 0) noteBlock(address, size);
    handlers->onBlock(address, size);
  }
  original<reportMemory>(kCore, REWARP_REPORT_MEMORY, __builtin_return_address(0))(block, size, allocated, reserved,
                                                                                   device);
}

void* makeEmpty(void* result, Lengths shape, Register allocator, Register keys, Register type, Register format) {
  const std::uint64_t before = lastBlock.count;
  original<makeEmpty>(kTensors, REWARP_EMPTY, __builtin_return_address(0))(result, shape, allocator, keys, type,
                                                                           format);
  if (lastBlock.count == before + 1)
    tellTensor(shape, {.scalarType = static_cast<std::int8_t>(type), .layout = layoutOf(format)});
  return result;
}

void* makeEmptyStrided(void* result, Lengths shape, Lengths strides, Register allocator, Register keys, Register type) {
  const std::uint64_t before = lastBlock.count;
  original<makeEmptyStrided>(kTensors, REWARP_EMPTY_STRIDED, __builtin_return_address(0))(result, shape, strides,
                                                                                          allocator, keys, type);
  if (lastBlock.count == before + 1)
    tellTensor(shape, {.strides = strides.data, .scalarType = static_cast<std::int8_t>(type)});
  return result;
}

// Many operators make their result empty, and resize it. The tensor may be a view that starts further in its storage.
void* resizeOnDevice(void* tensor, Lengths shape, Register format) {
  const std::uint64_t before = lastBlock.count;
  void* result =
      original<resizeOnDevice>(kDeviceTensors, REWARP_RESIZE, __builtin_return_address(0))(tensor, shape, format);
  std::int32_t type = 0;
  std::int64_t bytes = 0;
  if (lastBlock.count == before + 1 && askTensor("aoti_torch_get_dtype", tensor, type) &&
      askTensor("aoti_torch_get_storage_size", tensor, bytes) && bytes > 0) {
    tellTensor(shape, {.storageBytes = static_cast<std::uint64_t>(bytes),
                       .scalarType = static_cast<std::int8_t>(type),
                       .layout = layoutOf(format)});
  }
  return result;
}

}  // namespace rewarp
