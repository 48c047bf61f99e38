#include "recorder/supervisor/thread_stacks.h"

#include <elfutils/libdwfl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "format/model/thresholds.h"
#include "recorder/supervisor/process_tree.h"
#include "recorder/transport/python_reader.h"

namespace rewarp {
namespace {

using ThreadStop = schema::Ending::ThreadStop;

constexpr std::size_t kDeepestStack = 64;
// A thread may be in the driver, where nothing interrupts it.
constexpr int kMillisecondsToStop = 200;

constexpr std::size_t kMostSampledThreads = 2048;
constexpr std::size_t kMostSampledChildren = 64;

struct SampledThread {
  pid_t id = 0;
  std::string name;
  bool isSeized = false;
  std::optional<int> signal;  // to pass on; nothing unless it has stopped
};

std::vector<SampledThread> threadsOf(const std::filesystem::path& tasks) {
  std::vector<SampledThread> threads;
  std::error_code gone;
  for (std::filesystem::directory_iterator task(tasks, gone), end; task != end; task.increment(gone)) {
    std::string name;
    std::getline(std::ifstream(task->path() / "comm"), name);
    // That one runs an emulated program's callbacks.
    const bool isOurs = name.starts_with("rewarp-") && name != "rewarp-host";
    if (!isOurs && threads.size() < kMostSampledThreads)
      threads.push_back({std::stoi(task->path().filename()), name, false, {}});
  }
  return threads;
}

// It only peeks, so that an exit is left to the parent.
void stopAll(std::vector<SampledThread>& threads) {
  for (SampledThread& thread : threads) {
    thread.isSeized = ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) == 0 &&
                      ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr) == 0;
  }
  int waited = 0;
  for (SampledThread& thread : threads) {
    for (siginfo_t info{};
         thread.isSeized && waitid(P_PID, thread.id, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;) {
      if (info.si_pid == thread.id) thread.signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
      if (thread.signal || ++waited > kMillisecondsToStop) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

// The interpreter is the program, or a library with Python in its name. The program's own copy of a variable comes
// first.
std::optional<PythonReader> findPython(Dwfl* session, pid_t process) try {
  struct Search {
    std::string program;
    std::map<std::string, std::uint64_t> symbols;
  };
  std::error_code gone;
  Search search{std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), gone), {}};
  const auto visit = [](Dwfl_Module* module, void**, const char* path, Dwarf_Addr, void* data) -> int {
    auto& [program, symbols] = *static_cast<Search*>(data);
    if (path != program && !std::filesystem::path(path).filename().string().starts_with("libpython"))
      return DWARF_CB_OK;
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
      const bool isPythons = name != nullptr && std::string_view(name).substr(0, 3).find("Py") != std::string::npos;
      if (isPythons && symbol.st_shndx != SHN_UNDEF && (path == program || !symbols.contains(name)))
        symbols[name] = address;
    }
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session, visit, &search, 0);
  return PythonReader::find(process, [&](const char* name) { return search.symbols[name]; });
} catch (const PythonReader::Unknown&) {  // the library has said so in the trace
  return std::nullopt;
}

// glibc waits for a mutex with a futex call on its first word, whose value is then 2.
pid_t holderOfAwaitedMutex(pid_t thread, const user_regs_struct& registers) {
  if (registers.orig_rax != SYS_futex) return 0;
  const int command = static_cast<int>(registers.rsi) & FUTEX_CMD_MASK;
  if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || static_cast<int>(registers.rdx) != 2) return 0;
  const std::uint64_t owner = registers.rdi + offsetof(pthread_mutex_t, __data.__owner);
  return static_cast<pid_t>(ptrace(PTRACE_PEEKDATA, thread, pointerTo(owner), nullptr));
}

void unwind(Dwfl* session, pid_t thread, ThreadStop::Builder stop) {
  std::vector<Dwarf_Addr> calls;
  const auto visit = [](Dwfl_Frame* frame, void* found) -> int {
    auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(found);
    Dwarf_Addr address = 0;
    bool isExact = false;
    if (!dwfl_frame_pc(frame, &address, &isExact)) return DWARF_CB_ABORT;
    addresses.push_back(address - !isExact);
    return addresses.size() < kDeepestStack ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session, thread, visit, &calls);
  auto frames = stop.initStack(calls.size());
  for (unsigned i = 0; i < calls.size(); ++i) {
    Dwarf_Addr bias = 0;
    Dwfl_Module* module = dwfl_addrmodule(session, calls[i]);
    if (module != nullptr && dwfl_module_getelf(module, &bias) != nullptr) {
      frames[i].setObject(dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr));
    }
    frames[i].setAddress(calls[i] - bias);
  }
}

ThreadStacks sampleAll(pid_t process, const std::function<void()>& beforeResuming) {
  static const Dwfl_Callbacks callbacks{
      dwfl_linux_proc_find_elf,
      [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) { return -1; },
      nullptr, nullptr};
  const std::filesystem::path tasks = fmt::format("/proc/{}/task", process);
  std::vector<SampledThread> threads = threadsOf(tasks);
  stopAll(threads);
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&callbacks), dwfl_end);
  const bool readable = dwfl_linux_proc_report(session.get(), process) == 0 &&
                        dwfl_report_end(session.get(), nullptr, nullptr) == 0 &&
                        dwfl_linux_proc_attach(session.get(), process, true) == 0;
  const std::optional<PythonReader> python = readable ? findPython(session.get(), process) : std::nullopt;
  const auto pythonStates = python ? python->threads() : std::map<std::uint64_t, std::uint64_t>();

  ThreadStacks stops;
  for (const SampledThread& thread : threads) {
    Draft<ThreadStop> stop;
    stop.root().setOsId(thread.id);
    stop.root().setName(thread.name);
    user_regs_struct registers{};
    if (readable && thread.signal && ptrace(PTRACE_GETREGS, thread.id, nullptr, &registers) == 0) {
      unwind(session.get(), thread.id, stop.root());
      const pid_t holder = holderOfAwaitedMutex(thread.id, registers);
      std::error_code gone;
      if (std::filesystem::exists(tasks / std::to_string(holder), gone)) stop.root().setLockHolder(holder);
    }
    // That register holds the thread's pthread_t.
    if (const auto state = pythonStates.find(registers.fs_base); python && state != pythonStates.end()) {
      std::vector<PythonReader::Frame> frames;
      python->readFrames(state->second, thresholds::kDeepestPythonStack, frames);
      python->describe(frames, [&](unsigned count) { return stop.root().initPython(count); });
    }
    stops.emplace_back(stop.reader());
  }
  if (beforeResuming) beforeResuming();
  for (const SampledThread& thread : threads) {
    if (thread.signal) ptrace(PTRACE_DETACH, thread.id, nullptr, pointerTo(*thread.signal));
  }
  return stops;
}

}  // namespace

// On a thread of its own, whose end lets go of those that never stopped. A process can have only one tracer, and may be
// both recorded and another's child.
ThreadStacks sampleThreads(pid_t process, const std::function<void()>& beforeResuming) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return std::async(std::launch::async, sampleAll, process, beforeResuming).get();
}

ThreadStacks sampleFamily(pid_t process) {
  ThreadStacks stops = sampleThreads(process);
  std::vector<pid_t> children = descendantsOf(process);
  children.resize(std::min(children.size(), kMostSampledChildren));
  for (const pid_t child : children) {
    for (const Owned<ThreadStop>& sampled : sampleThreads(child)) {
      Draft<ThreadStop> stop(sampled.get());
      stop.root().setProcess(child);
      if (stops.size() < kMostSampledThreads) stops.emplace_back(stop.reader());
    }
  }
  return stops;
}

}  // namespace rewarp
