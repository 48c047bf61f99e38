#include "recorder/frontends/python/python_stack.h"

#include <dlfcn.h>
#include <pthread.h>

#include <utility>

#include "format/model/thresholds.h"
#include "recorder/transport/python_reader.h"

namespace rewarp {
namespace {

using Frames = std::vector<PythonReader::Frame>;

struct Interpreter {
  PythonReader reader;
  void* (*stateOfThisThread)();
  int (*isInitialized)();
};

bool isAutogradThread() {
  char name[16] = {};
  pthread_getname_np(pthread_self(), name, sizeof name);
  return std::string_view(name).starts_with("pt_autograd");
}

// PyTorch runs a backward pass on a thread of its own, while the caller waits. That thread's calls get the caller's
// frames on top of their own.
//
// Other threads may change their frames at any moment, so they are looked at through the kernel, which is safe but
// slow. It is done once for each pass: the autograd thread sleeps on a condition variable between two.
class BackwardCaller {
 public:
  void refresh(const PythonReader& reader);

  Frames frames;  // none unless exactly one thread waits for a pass
  std::uint64_t fingerprint = 0;

 private:
  bool mayBeAnotherPass();
  bool startsPasses(const PythonReader& reader, PythonReader::Frame frame);

  const ThreadClock* clock_ = InsideRewarp::thisThread().clock;
  std::optional<unsigned> waits_;
  std::chrono::steady_clock::time_point lastCall_;
  std::set<std::uint64_t> codeThatStartsPasses_;
};

// Without the preloaded library, a pause stands in for the wait.
bool BackwardCaller::mayBeAnotherPass() {
  constexpr std::chrono::microseconds kShortestPause{100};
  if (clock_ != nullptr) return std::exchange(waits_, clock_->waits) != clock_->waits;
  const auto now = std::chrono::steady_clock::now();
  return now - std::exchange(lastCall_, now) > kShortestPause;
}

bool BackwardCaller::startsPasses(const PythonReader& reader, PythonReader::Frame frame) {
  if (codeThatStartsPasses_.contains(frame.code)) return true;
  if (reader.functionOf(frame) != "_engine_run_backward") return false;
  codeThatStartsPasses_.insert(frame.code);
  return true;
}

void BackwardCaller::refresh(const PythonReader& reader) {
  if (!mayBeAnotherPass()) return;
  const PythonReader careful = reader.through(getpid());
  std::vector<std::uint64_t> callers;
  for (const auto& [thread, state] : careful.threads()) {
    if (thread == pthread_self()) continue;
    careful.readFrames(state, 1, frames);
    if (!frames.empty() && startsPasses(careful, frames.front())) callers.push_back(state);
  }
  frames.clear();
  if (callers.size() == 1) reader.readFrames(callers.front(), thresholds::kDeepestPythonStack, frames);
  fingerprint = reader.fingerprint(frames);
  lastCall_ = std::chrono::steady_clock::now();
}

class PythonStack final : public InterpreterStack {
 public:
  explicit PythonStack(const Interpreter& interpreter) : interpreter_(interpreter) {
    needsDeepNativeStack = isAutogradThread();
    if (needsDeepNativeStack) caller_.emplace();
  }

  std::uint64_t read() override {
    if (interpreter_.isInitialized() == 0) return 0;  // it frees the frames of all threads as it ends
    if (caller_) caller_->refresh(interpreter_.reader);
    const std::uint64_t seed = caller_ ? caller_->fingerprint : 0;
    state_ = addressOf(interpreter_.stateOfThisThread());
    return state_ == 0 ? seed : interpreter_.reader.fingerprint(state_, seed, places_);
  }

  void describe(schema::Note::Builder note) const override {
    Frames all;
    if (state_ != 0) interpreter_.reader.readFrames(state_, thresholds::kDeepestPythonStack, all);
    if (caller_) all.insert(all.end(), caller_->frames.begin(), caller_->frames.end());
    interpreter_.reader.describe(all, [&](unsigned count) { return note.initSite(count); });
  }

 private:
  const Interpreter& interpreter_;
  std::uint64_t state_ = 0;
  std::optional<BackwardCaller> caller_;
  PythonReader::Places places_;
};

}  // namespace

void followPython(Recording& recording) try {
  if (!recording.options().pythonLines) return;
  const auto reader = PythonReader::find(PythonReader::kOwnMemory,
                                         [](const char* symbol) { return addressOf(dlsym(RTLD_DEFAULT, symbol)); });
  dlerror();  // the program must not find our failures there
  if (!reader) return;
  const Interpreter interpreter{*reader,
                                reinterpret_cast<void* (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState")),
                                reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"))};
  recording.makeInterpreterStack = [interpreter] { return std::make_unique<PythonStack>(interpreter); };
} catch (const PythonReader::Unknown& unknown) {
  recording.remark(std::string("calls have no Python line: ") + unknown.what());
}

}  // namespace rewarp
