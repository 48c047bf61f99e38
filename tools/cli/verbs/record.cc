#include <csignal>
#include "driver/driver.h"
#include "format/base/error.h"
#include "format/base/installation.h"
#include "recorder/supervisor/supervisor.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

// The rest is left to the job.
std::uint64_t defaultStagingBytes() { return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize() / 4; }

class Record final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.text("-o,--output", output_, "The trace to write [PROGRAM.rwt]");
    arguments.choice("--engine", engine_, {"gpu", "cpu"}, "What runs the program [gpu where there is one]");
    arguments.choice("--device-order", deviceOrder_, {"auto", "always", "never"},
                     "Record when the device ran what [auto: where streams share the work]");
    arguments.number("--keep-bytes", keptBytes_, "Bytes of each download to keep beside its hash [1048576]", kGiB);
    arguments.choice("--peer-data", peerData_, {"drop", "keep"},
                     "Store what collectives receive, so that a rank replays alone [drop]");
    arguments.number("--chaos", chaosSeed_, "Delay streams and host calls, as this seed draws");
    arguments.choice("--capture", capture_, {"hooks", "cupti"}, "What sees the program's calls on a GPU [hooks]");
    arguments.flag("--python-lines", pythonLines_, "Record the Python line of each call, as is the default");
    arguments.flag("--no-python-lines", noPythonLines_, "Leave them out");
    arguments.choice("--tensors", tensors_, {"on", "off"}, "Record the blocks of PyTorch's and other pools [on]");
    arguments.choice("--host-reads", hostReads_, {"on", "off"},
                     "Catch reads of downloads that no sync has covered [on in emulation]");
    arguments.choice("--host-sync", hostSync_, {"on", "off"}, "Record how the program orders its threads [on]");
    arguments.seconds("--hang-timeout", hangTimeout_,
                      "Call it a hang once work is pending and none has ended for so long");
    arguments.seconds("--idle-timeout", idleTimeout_,
                      "Call it a hang once the job has had no work on the device for so long");
    arguments.choice("--on-hang", onHang_, {"kill", "leave"}, "What becomes of a hung program [kill]");
    arguments.bytes("--hang-memory", hangMemory_, "The most memory to save at a hang [256M]");
    arguments.seconds("--window", window_, "Keep only the last so many seconds, and at most twice that");
    arguments.bytes("--window-size", windowSize_, "Keep only as much of the end as fits in a file of this size");
    arguments.bytes("--snapshot-buffer", snapshotBuffer_,
                    "The most host memory for a snapshot on its way to disk [a quarter of all]");
    arguments.range("--launches", launches_, "Record only from and to these launches, counted from 1: 10-20 or 10-");
    arguments.text("--nvtx", nvtx_, "Record only the first NVTX range of this name");
    arguments.choice("--save-on", saveOn_, {"USR1", "USR2", "HUP", "none"},
                     "The signal that saves a copy of the trace [USR1 with a window or a watchdog, else none]");
    arguments.command(command_, "The program and its arguments");
  }

  int run(char** /*commandLine*/) override {
    if (output_ == "") fail(Status::Usage, "the name of the trace is empty");
    const RecordingOptions limits = chooseLimits();
    const bool emulated = engine_ ? engine_ == "cpu" : !hasGpu(kOldestRecordedCudaVersion);
    if (!engine_) say(emulated ? "there is no GPU here: emulating one on the CPU" : "recording on the GPU");
    RecordRequest request{command_,
                          output_.value_or(std::filesystem::path(command_.front()).filename().string() + ".rwt"),
                          emulated ? emulatedDriverPath() : injectedLibraryPath(),
                          preloaded(emulated),
                          limits,
                          emulated,
                          saveSignal()};
    request.yieldsPipes = true;
    request.needsDeviceOrder = deviceOrder_ == "always";
    request.options.chaosSeed = chaosSeed_;
    request.options.keepsPeerData = peerData_ == "keep";
    request.options.pythonLines = !noPythonLines_;
    request.options.tensors = tensors_ != "off";
    request.options.hostReads = hostReads_ ? hostReads_ == "on" : emulated;
    if (chaosSeed_ && !deviceOrder_) request.options.deviceOrder = DeviceOrderMode::Always;
    if (keptBytes_) request.options.keptDownloadBytes = *keptBytes_;
    if (deviceOrder_ == "always") request.options.deviceOrder = DeviceOrderMode::Always;
    if (deviceOrder_ == "never") request.options.deviceOrder = DeviceOrderMode::Never;
    return record(request, say);
  }

 private:
  RecordingOptions chooseLimits() const {
    RecordingOptions options;
    if (!hangTimeout_ && (hangMemory_ || (onHang_ && !idleTimeout_)))
      fail(Status::Usage, "--on-hang and --hang-memory need --hang-timeout");
    if (pythonLines_ && noPythonLines_) fail(Status::Usage, "give --python-lines or --no-python-lines, not both");
    if (launches_ && nvtx_) fail(Status::Usage, "--launches and --nvtx each say what to record: give only one");
    if (launches_ && launches_->first == 0) fail(Status::Usage, "--launches counts from 1");
    if (windowSize_.value_or(kMiB) < kMiB || snapshotBuffer_.value_or(kMiB) < kMiB) {
      fail(Status::Usage, "--window-size and --snapshot-buffer must be 1M or more");
    }
    if (nvtx_ && (nvtx_->empty() || nvtx_->size() >= options.nvtxRange.size())) {
      fail(Status::Usage, "--nvtx takes a name of 1 to {} bytes", options.nvtxRange.size() - 1);
    }
    options.hangTimeout = hangTimeout_.value_or(options.hangTimeout);
    options.idleTimeout = idleTimeout_.value_or(options.idleTimeout);
    options.hangMemoryBytes = hangMemory_.value_or(options.hangMemoryBytes);
    options.leavesHung = onHang_ == "leave";
    options.window = window_.value_or(options.window);
    options.windowBytes = windowSize_.value_or(0);
    options.stagingLimit = snapshotBuffer_.value_or(defaultStagingBytes());
    if (launches_) {
      options.firstLaunch = launches_->first;
      options.lastLaunch = launches_->last;
    }
    if (nvtx_) std::ranges::copy(*nvtx_, options.nvtxRange.begin());
    return options;
  }

  std::vector<std::string> preloaded(bool emulated) const {
    std::vector<std::string> libraries;
    if (hostSync_ != "off") libraries.push_back(hostSyncLibraryPath());
    if (capture_ != "cupti" && !emulated) libraries.push_back(hooksLibraryPath());
    if (tensors_ != "off") libraries.push_back(pytorchLibraryPath());
    return libraries;
  }

  int saveSignal() const {
    const std::string name = saveOn_.value_or(hangTimeout_ || idleTimeout_ || window_ || windowSize_ ? "USR1" : "none");
    return name == "USR1" ? SIGUSR1 : name == "USR2" ? SIGUSR2 : name == "HUP" ? SIGHUP : 0;
  }

  std::optional<std::chrono::nanoseconds> hangTimeout_;
  std::optional<std::chrono::nanoseconds> idleTimeout_;
  std::optional<std::string> onHang_;
  std::optional<std::uint64_t> hangMemory_;
  std::optional<std::chrono::nanoseconds> window_;
  std::optional<std::uint64_t> windowSize_;
  std::optional<std::uint64_t> snapshotBuffer_;
  std::optional<Interval> launches_;
  std::optional<std::string> nvtx_;
  std::optional<std::string> saveOn_;
  std::optional<std::string> output_;
  std::optional<std::string> engine_;
  std::optional<std::string> deviceOrder_;
  std::optional<std::uint64_t> keptBytes_;
  std::optional<std::uint64_t> chaosSeed_;
  std::optional<std::string> tensors_;
  std::optional<std::string> hostReads_;
  std::optional<std::string> hostSync_;
  std::optional<std::string> capture_;
  std::optional<std::string> peerData_;
  bool pythonLines_ = false;
  bool noPythonLines_ = false;
  std::vector<std::string> command_;
};

}  // namespace

VerbEntry recordVerb() {
  static Record verb;
  return {"record", "Run a program and write a trace of each of its processes that uses CUDA", verb};
}

}  // namespace rewarp
