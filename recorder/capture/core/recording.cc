#include "recorder/capture/core/recording.h"

#include <pthread.h>

#include "recorder/capture/core/process_header.h"
#include "recorder/capture/core/signals.h"

namespace rewarp {
namespace {

std::atomic<Recording*> activeRecording = nullptr;

std::atomic<bool> hasFaulted = false;

// Null in a child of vfork too, which shares our memory.
Journal* journalOfThisProcess() {
  Recording* recording = Recording::active();
  const bool isOurs = recording != nullptr && recording->journal.process() == getpid();
  return isOurs ? &recording->journal : nullptr;
}

void beforeFatalSignal(int signal) {
  Journal* journal = journalOfThisProcess();
  if (journal == nullptr) return;
  journal->control().fatalSignal = signal;
  if (!hasFaulted) journal->awaitStacks();
}

void beforeExit(int status) {
  Journal* journal = journalOfThisProcess();
  if (journal == nullptr) return;
  while (journal->control().fatalSignal != 0) pause();  // the signal came first, and decides the status
  const bool isFirst = !journal->control().exited.exchange(true);
  journal->control().exitStatus = status & 0xff;
  if (isFirst && (status & 0xff) != 0 && !hasFaulted) journal->awaitStacks();
}

bool isLaunchBlockingSet() {
  const char* value = std::getenv("CUDA_LAUNCH_BLOCKING");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

Recording::Recording(Connection connection)
    : journal(std::move(connection), pool), launchesBlock(isLaunchBlockingSet()), hasStarted(!options().startsLate()) {}

Recording* Recording::active() {
  Recording* recording = activeRecording.load(std::memory_order_acquire);
  return recording != nullptr && !recording->journal.stopped() ? recording : nullptr;
}

void Recording::activate(const char* engine, const char* capture) {
  describeProcess(header.root(), journal.startedUnixNs());
  header.root().setStartedMonotonicNs(journal.startedMonotonicNs());
  header.root().setEngine(engine);
  header.root().setCapture(capture);
  header.root().setChaos(options().chaosSeed.has_value());
  header.root().setChaosSeed(options().chaosSeed.value_or(0));
  HostSync::start(header.root());
  journal.send(RecordKind::Header, header.encode());
  activeRecording = this;
  // CUDA does not work in a child forked from here on, so there is nothing to record in one.
  pthread_atfork(nullptr, nullptr, [] { activeRecording = nullptr; });
  on_exit([](int status, void*) { beforeExit(status); }, nullptr);
  watchEndings(beforeFatalSignal, beforeExit);
}

void Recording::remark(const std::string& text) {
  if (!remarks.insert(text).second) return;
  Draft<schema::Note> note;
  note.root().setId(remarks.size());
  note.root().setRemark(text);
  journal.send(RecordKind::Note, note.encode());
}

void Recording::beforeFault() {
  if (!hasFaulted.exchange(true)) journal.awaitStacks();
}

}  // namespace rewarp
