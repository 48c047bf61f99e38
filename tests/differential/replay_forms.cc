// Runs a trace of run_forms.py on the CPU engine's device. For compare.py, which needs the bytes that replay only
// hashes, it prints a line for each form: its name, then "equal", "refused" and why, or "differs" and, in hexadecimal,
// the bytes that the engine gave and those that the trace kept.
#include <fmt/format.h>

#include "format/base/error.h"
#include "format/container/trace_reader.h"
#include "replayer/simulator/device.h"

namespace rewarp {
namespace {

class FormReplayer {
 public:
  explicit FormReplayer(const std::string& path) : trace_(path), device_(optionsFor(trace_)) {}

  void run() {
    trace_.forEachOperation([&](const RecordedOp& op) {
      const Operation::Reader read = op.get();
      if (read.isModuleLoad()) load(read);
      if (read.isFunction()) enter(text(read.getFunction().getName()));
      if (read.isGlobal()) device_.placeGlobal(read.getGlobal());
      device_.apply(read);
      if (read.isWork() && !refused_) work(op);
      if (read.isDownload() && !refused_) compare(read);
      return true;
    });
  }

 private:
  static constexpr std::uint32_t kArchitecture = 90;

  static cpu::Device::Options optionsFor(const TraceReader& trace) {
    cpu::Device::Options options;
    options.model = Owned<schema::Device>(trace.header().getDevices()[0]);
    return options;
  }

  void load(Operation::Reader op) {
    const Bytes image = trace_.payload(op.getPayload());
    module_ = std::make_shared<cpu::Module>(std::vector<ByteView>{image}, kArchitecture);
    device_.loadModule(op.getModuleLoad().getId(), module_);
  }

  void enter(std::string form) {
    form_ = std::move(form);
    refused_ = false;
    try {
      module_->kernel(form_);
    } catch (const Error& error) {
      refused_ = true;
      fmt::print("{} refused {}\n", form_, error.what());
    }
  }

  void work(const RecordedOp& op) {
    const Work::Reader work = op.get().getWork();
    if (work.isCopy() && work.getCopy().getTo().getKind() == schema::Place::Kind::STAGED) {
      results_.clear();
      return device_.read(work.getCopy().getFrom(), work.getCopy().getExtent(),
                          [&](ByteView piece) { append(results_, piece); });
    }
    device_.start(op.id, work, [&](const ByteSink& sink) { trace_.streamPayload(op.get().getPayload(), sink); });
    while (device_.isRunning(op.id)) {
      if (device_.advance() == cpu::Device::Pace::Stuck) throw std::runtime_error(form_ + " is stuck");
    }
  }

  void compare(Operation::Reader download) {
    if (hash64(results_) == download.getDownload().getHash()) return fmt::print("{} equal\n", form_);
    fmt::print("{} differs {:02x} {:02x}\n", form_, fmt::join(results_, ""),
               fmt::join(trace_.payload(download.getPayload()), ""));
  }

  TraceReader trace_;
  cpu::Device device_;
  std::shared_ptr<cpu::Module> module_;
  std::string form_;
  bool refused_ = false;
  Bytes results_;
};

}  // namespace
}  // namespace rewarp

int main(int count, char** arguments) {
  try {
    if (count != 2) throw std::runtime_error("usage: replay_forms TRACE");
    rewarp::FormReplayer(arguments[1]).run();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
