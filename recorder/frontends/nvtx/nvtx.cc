// NVTX loads this library through NVTX_INJECTION64_PATH and lets it fill in its table of functions.
#include <set>

#include "recorder/capture/capture.h"
#include "recorder/frontends/nvtx/names.h"

namespace rewarp {
namespace {

using Action = schema::Range::Action;

// Handles of domains and registered strings are pointers to these.
const char* intern(const std::string& name) {
  static std::mutex mutex;
  static auto* names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names->insert(name).first->c_str();
}

// False before CUDA has started, when there is no trace yet.
bool record(Action action, nvtxDomainHandle_t domain, const std::string& name, std::uint64_t id = 0) {
  Capture* capture = Capture::active();
  if (capture == nullptr) return false;
  Call& call = capture->callOfThisThread();
  if (call.depth > 0) return false;
  call.beginEvent();
  call.thread.locked([&] {
    call.thread.emit([&](auto op) {
      auto range = op.initRange();
      range.setAction(action);
      if (!name.empty()) range.setName(name);
      if (domain != nullptr) range.setDomain(reinterpret_cast<const char*>(domain));
      range.setId(id);
    });
    capture->process.snapshots.noteRange(call, action, name, id);
  });
  return true;
}

thread_local int depth = 0;
thread_local int recordedDepth = 0;
std::atomic<nvtxRangeId_t> lastRange = 0;
constexpr nvtxRangeId_t kUnrecordedRange = UINT64_MAX;

template <class Name>
void mark(nvtxDomainHandle_t domain, const Name* name) {
  record(Action::MARK, domain, nvtxText(name));
}

template <class Name>
int push(nvtxDomainHandle_t domain, const Name* name) {
  recordedDepth += record(Action::PUSH, domain, nvtxText(name));
  return depth++;
}

int pop(nvtxDomainHandle_t domain) {
  if (depth == 0) return -1;
  if (recordedDepth > 0) recordedDepth -= record(Action::POP, domain, {});
  return --depth;
}

template <class Name>
nvtxRangeId_t start(nvtxDomainHandle_t domain, const Name* name) {
  const nvtxRangeId_t id = ++lastRange;
  return record(Action::START, domain, nvtxText(name), id) ? id : kUnrecordedRange;
}

void end(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
  if (id != kUnrecordedRange) record(Action::END, domain, {}, id);
}

template <auto Function, class... Args>
auto inDefaultDomain(Args... args) {
  return Function(nullptr, args...);
}

template <class Name>
const char* registerString(nvtxDomainHandle_t /*domain*/, const Name* name) {
  return intern(nvtxText(name));
}

class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <class Function>
  void set(unsigned id, Function* function) {
    if (id < size_ && table_[id] != nullptr)
      std::memcpy(static_cast<void*>(table_[id]), static_cast<void*>(&function), sizeof(void*));
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void install(const NvtxExportTableCallbacks& callbacks) {
  using Event = nvtxEventAttributes_t;
  FunctionTable plain(callbacks, NVTX_CB_MODULE_CORE);
  const auto setForName = [&]<class Name>(const Name*, unsigned markId, unsigned startId, unsigned pushId) {
    plain.set(markId, inDefaultDomain<mark<Name>, const Name*>);
    plain.set(startId, inDefaultDomain<start<Name>, const Name*>);
    plain.set(pushId, inDefaultDomain<push<Name>, const Name*>);
  };
  setForName(static_cast<Event*>(nullptr), NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx,
             NVTX_CBID_CORE_RangePushEx);
  setForName("", NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA, NVTX_CBID_CORE_RangePushA);
  setForName(L"", NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW, NVTX_CBID_CORE_RangePushW);
  plain.set(NVTX_CBID_CORE_RangeEnd, inDefaultDomain<end, nvtxRangeId_t>);
  plain.set(NVTX_CBID_CORE_RangePop, inDefaultDomain<pop>);

  FunctionTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, mark<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, registerString<char>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, registerString<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, inDefaultDomain<registerString<char>, const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, inDefaultDomain<registerString<wchar_t>, const wchar_t*>);
}

}  // namespace
}  // namespace rewarp

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exportTable) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(exportTable(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  rewarp::install(*callbacks);
  return 1;
}
