#include "driver/driver.h"
#include "format/error.h"
#include "format/installation.h"
#include "recorder/supervisor/supervisor.h"
#include "tools/console.h"
#include "tools/verb.h"

namespace rewarp {
namespace {

class Record final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.text("-o,--output", output_, "The trace to write [PROGRAM.rwt]");
    arguments.choice("--engine", engine_, {"gpu", "cpu"}, "What runs the program [gpu where there is one]");
    arguments.choice("--device-order", deviceOrder_, {"auto", "always", "never"},
                     "Record when the device ran what [auto: once a second stream has work]");
    arguments.number("--keep-bytes", keptBytes_, "Bytes of each download to keep beside its hash [1048576]", kGiB);
    arguments.number("--chaos", chaosSeed_, "Delay streams and host calls, as this seed draws");
    arguments.flag("--python-lines", pythonLines_, "Record the Python line of each call");
    arguments.choice("--host-reads", hostReads_, {"on", "off"},
                     "Catch reads of downloads that no sync has covered [on in emulation]");
    arguments.choice("--host-sync", hostSync_, {"on", "off"}, "Record how the program orders its threads [on]");
    arguments.command(command_, "The program and its arguments");
  }

  int run(char** /*commandLine*/) override {
    if (output_ == "") fail(Status::Usage, "the name of the trace is empty");
    const bool emulated = engine_ ? engine_ == "cpu" : !hasGpu();
    if (!engine_) say(emulated ? "there is no GPU here: emulating one on the CPU" : "recording on the GPU");
    RecordRequest request{command_,
                          output_.value_or(std::filesystem::path(command_.front()).filename().string() + ".rwt"),
                          emulated ? emulatedRuntimePath() : injectedLibraryPath(),
                          hostSync_ == "off" ? "" : hostSyncLibraryPath(),
                          {},
                          emulated};
    request.options.chaosSeed = chaosSeed_;
    request.options.pythonLines = pythonLines_;
    request.options.hostReads = hostReads_ ? hostReads_ == "on" : emulated;
    if (chaosSeed_ && !deviceOrder_) request.options.deviceOrder = DeviceOrderMode::Always;
    if (keptBytes_) request.options.keptDownloadBytes = *keptBytes_;
    if (deviceOrder_ == "always") request.options.deviceOrder = DeviceOrderMode::Always;
    if (deviceOrder_ == "never") request.options.deviceOrder = DeviceOrderMode::Never;
    return record(request, say);
  }

 private:
  std::optional<std::string> output_;
  std::optional<std::string> engine_;
  std::optional<std::string> deviceOrder_;
  std::optional<std::uint64_t> keptBytes_;
  std::optional<std::uint64_t> chaosSeed_;
  std::optional<std::string> hostReads_;
  std::optional<std::string> hostSync_;
  bool pythonLines_ = false;
  std::vector<std::string> command_;
};

}  // namespace

VerbEntry recordVerb() {
  static Record verb;
  return {"record", "Run a program and write a trace of each of its processes that uses CUDA", verb};
}

}  // namespace rewarp
