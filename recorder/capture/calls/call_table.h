#pragma once

#include <deque>
#include <string_view>

#include "driver/arguments.h"
#include "recorder/capture/calls/process.h"

namespace rewarp {

// What to do about each driver function. A frontend asks for rows by name, so any source of calls can feed it.
class CallTable {
 public:
  enum class Class : std::uint8_t {
    Unknown,   // newer than rewarp, and treated as unsupported
    NoEffect,  // a frontend need not report it
    Recorded,
    Unsupported,
  };
  using Handler = void (*)(Process&, Call&, void* arguments);
  struct Handlers {
    Handler atEntry = nullptr;
    Handler onSuccess = nullptr;
  };
  struct Row {
    std::uint32_t id = 0;  // of the call in the trace
    std::string name;
    Class kind = Class::Unknown;
    const char* whyUnsupported = "rewarp does not know this call";
    bool perThread = false;  // under this spelling, stream 0 is the per-thread default stream
    Handlers handlers;
    mutable bool isNamedInTrace = false;  // under the process lock
  };

  CallTable();

  // Any name has one, which is made when first asked for and then lasts. For one thread at a time.
  const Row& rowOf(std::string_view name);

  // A handler is a lambda without captures. It takes the process, the call, and the arguments of each of the functions.
  // The driver reads those back after the entry handler, which lets that swap a host function.
  template <class... Arguments, class Lambda>
  void atEntry(Lambda /*handler*/) {
    (add(Arguments::kFunction, &Handlers::atEntry, invoke<Lambda, Arguments>), ...);
  }
  template <class... Arguments, class Lambda>
  void onSuccess(Lambda /*handler*/) {
    (add(Arguments::kFunction, &Handlers::onSuccess, invoke<Lambda, Arguments>), ...);
  }

 private:
  template <class Lambda, class Arguments>
  static void invoke(Process& process, Call& call, void* arguments) {
    Arguments none{};  // a function without parameters may come with no struct
    Lambda{}(process, call, std::is_empty_v<Arguments> ? none : *static_cast<Arguments*>(arguments));
  }
  void add(std::string_view function, Handler Handlers::* phase, Handler handler) {
    handlers_[function].*phase = handler;
  }

  std::unordered_map<std::string_view, Handlers> handlers_;
  std::deque<Row> rows_;
  std::unordered_map<std::string_view, const Row*> rowsByName_;
};

// One file here for each family.
void addArrayCalls(CallTable& table);
void addBatchCopyCalls(CallTable& table);
void addCollectiveCalls(CallTable& table);
void addContextCalls(CallTable& table);
void addCopyCalls(CallTable& table);
void addFillCalls(CallTable& table);
void addGraphCalls(CallTable& table);
void addIpcCalls(CallTable& table);
void addLaunchCalls(CallTable& table);
void addMemoryCalls(CallTable& table);
void addModuleCalls(CallTable& table);
void addStreamCalls(CallTable& table);
void addSyncCalls(CallTable& table);
void addTensorMapCalls(CallTable& table);
void addVirtualMemoryCalls(CallTable& table);
// For a row that no family has claimed.
void classifyByName(CallTable::Row& row);

}  // namespace rewarp
