#include "tools/emulator/driver/emulator.h"

#include "recorder/frontends/python/python_stack.h"
#include "recorder/frontends/pytorch/tensors.h"
#include "tools/emulator/driver/emulated_access.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::emulator {
namespace {

using Inside = ThreadState::Inside;

// Null until CUDA starts.
Capture* recorder = nullptr;
std::atomic<Executor*> theExecutor = nullptr;
bool forked = false;

// A process that outlives `record` has no other driver to turn to.
Connection connectIfPossible(const char* socketName) try {
  return Connection::to(socketName);
} catch (const std::exception& error) {
  fmt::print(stderr, "rewarp: process {} is not recorded: {}\n", getpid(), error.what());
  return Connection::none();
}

void startEmulation() {
  const char* socketName = std::getenv(kSupervisorVariable);
  if (socketName == nullptr) fail(Status::CannotRun, "this CUDA driver works only under `rewarp record --engine cpu`");
  deviceArchitecture();  // before anything is recorded, since it may refuse
  auto* capture = new Capture(connectIfPossible(socketName), *new DeviceOrder, *new EmulatedAccess);
  Draft<schema::Device> model;
  capture->process.recording.driver.describe(0, model.root());
  state().model = Owned<schema::Device>(model.reader());
  followPython(capture->process.recording);
  followPyTorch(capture->process);
  capture->activate("cpu", "emulator");
  theExecutor = new Executor(capture->process, state().model);
  recorder = capture;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::atexit([] {
    if (!forked) executor().flush();
  });
}

// The trace names the function that the program called, not the one that it amounts to.
Call& enterCall() {
  Call& call = recorder->callOfThisThread();
  recorder->enter(call, recorder->table.rowOf(thisThread().call));
  call.perThreadSpelling = thisThread().perThreadSpelling;
  call.context = Contexts::top();
  call.nccl = thisThread().nccl;
  return call;
}

CUresult runBody(kj::FunctionParam<void()>& body) try {
  body();
  return CUDA_SUCCESS;
} catch (const Failure& failure) {
  return failure.error;
} catch (const std::exception& error) {
  if (recorder == nullptr || thisThread().answersCapture) endProgram(static_cast<int>(Status::CannotRun), error.what());
  withRecorder([&](Process&, Call& call) { call.refuse(error.what()); });  // the executor ends the program there
  return CUDA_ERROR_NOT_SUPPORTED;
}

// What the program itself calls, in the driver or the runtime.
CUresult runOutermost(Inside library, const char* name, bool startsCuda, kj::FunctionParam<void()> body) {
  if (forked) return CUDA_ERROR_NOT_INITIALIZED;
  const auto keepErrno = kj::defer([saved = errno] { errno = saved; });
  const InsideRewarp hidden;
  const std::lock_guard lock(state().mutex);
  ThreadState& thread = thisThread();
  thread.inside = Inside::Driver;
  thread.call = name;
  thread.resultRecorded = false;
  auto checked = [&] {
    if (recorder == nullptr && startsCuda) startEmulation();
    require(recorder != nullptr, CUDA_ERROR_NOT_INITIALIZED);
    require(stickyError() == CUDA_SUCCESS, stickyError());
    thread.inside = library;
    body();
  };
  kj::FunctionParam<void()> whole = checked;
  const CUresult result = runBody(whole);
  thread.inside = Inside::Driver;
  if (result != CUDA_SUCCESS && recorder != nullptr && !thread.resultRecorded)
    recorder->finish(enterCall(), recorder->table.rowOf(name), nullptr, result);
  thread.inside = Inside::Program;
  return result;
}

}  // namespace

State& state() {
  static auto* all = new State;
  return *all;
}

ThreadState& thisThread() {
  thread_local ThreadState thread;
  return thread;
}

Executor& executor() { return *theExecutor; }

Process& recordedProcess() { return recorder->process; }

CUresult stickyError() { return theExecutor == nullptr ? CUDA_SUCCESS : executor().fault(); }

CUresult api(kj::FunctionParam<void()> body, const char* name) {
  ThreadState& thread = thisThread();
  if (thread.inside == Inside::Runtime) {
    thread.inside = Inside::Driver;
    const auto backToRuntime = kj::defer([&] { thread.inside = Inside::Runtime; });
    return runBody(body);
  }
  if (InsideRewarp::now()) {
    thread.answersCapture = true;
    const auto answered = kj::defer([&] { thread.answersCapture = false; });
    return runBody(body);
  }
  if (Executor::insideHostFunction()) return CUDA_ERROR_NOT_PERMITTED;
  return runOutermost(Inside::Driver, name, false, body);
}

void recordCall(const char* function, void* arguments, Answer answer) {
  const CallTable::Row& row = recorder->table.rowOf(function);
  Call& call = enterCall();
  CUresult result = CUDA_SUCCESS;
  recorder->runEntryHandler(call, row, arguments);
  call.thread.locked([&] { result = answer(call); });
  if (call.blocks) {
    state().mutex.unlock();
    executor().awaitCallOf(call.thread.id());
    state().mutex.lock();
    result = stickyError();
  }
  recorder->finish(call, row, arguments, result);
  thisThread().resultRecorded = result != CUDA_SUCCESS;
  require(result == CUDA_SUCCESS, result);
}

void waitInCall(Call& call, kj::FunctionParam<void()> wait) {
  call.thread.unlocked([&] {
    state().mutex.unlock();
    const auto relock = kj::defer([] { state().mutex.lock(); });
    wait();
  });
}

void withRecorder(kj::FunctionParam<void(Process&, Call&)> body) {
  Call& call = enterCall();
  call.entering = false;
  call.thread.locked([&] { body(recorder->process, call); });
  recorder->leave(call);
}

void noteOrigin(CUgraphNode node) {
  withRecorder([&](Process& process, Call& call) { process.nodeOrigins.added(call, node->graph, node); });
}

extern "C" {

CUresult cuInit(unsigned flags) {
  if (Executor::insideHostFunction()) return CUDA_ERROR_NOT_PERMITTED;
  if (InsideRewarp::now()) return CUDA_SUCCESS;
  return runOutermost(Inside::Driver, "cuInit", true, [&] { require(flags == 0); });
}

CUresult rewarpRunRuntimeCall(const RuntimeCall* call) {
  if (Executor::insideHostFunction() && !call->allowedInHostFunction) return CUDA_ERROR_NOT_PERMITTED;
  thisThread().perThreadSpelling = call->perThreadSpelling;
  const auto restore = kj::defer([] { thisThread().perThreadSpelling = false; });
  return runOutermost(Inside::Runtime, call->name, true, [&] {
    const CUresult result = call->body(call->data);
    require(result == CUDA_SUCCESS, result);
  });
}

CUresult rewarpRefuse(const char* reason) {
  return api([&] { fail(Status::CannotRun, "{}", reason); });
}

CUresult rewarpStickyError() { return stickyError(); }

bool rewarpIsForkedChild() { return forked; }

}  // extern "C"

}  // namespace rewarp::emulator
