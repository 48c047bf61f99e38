#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "format/model/summary.h"
#include "format/trace_reader.h"
#include "replayer/cpu/ptx_code.h"
#include "tools/console.h"
#include "tools/message_json.h"
#include "tools/verb.h"

namespace rewarp {
namespace {

using EndingKind = schema::Ending::Kind;

struct Facts {
  explicit Facts(const TraceReader& trace) {
    trace.forEachOperation([&](const RecordedOp& op) {
      summary.add(op.id, op.stamp, op.get());
      return true;
    });
    trace.forEachRun([&](const DeviceRun& run) { kernelsRun = kernelsRun.value_or(0) + run.kernel; });
    if (!summary.unsupported.empty() || summary.lostPlaces > 0) notOnGpu = "replay stops before the trace ends";
    notOnCpu = PtxCode(trace).refusal();
    if (notOnCpu.empty()) notOnCpu = notOnGpu;
  }

  Summary summary;
  std::optional<std::uint64_t> kernelsRun;  // as the device counted them, if it was asked
  std::string notOnGpu;                     // why an engine cannot run all of it
  std::string notOnCpu;
};

std::string describeEnding(schema::Ending::Reader ending) {
  switch (ending.getKind()) {
    case EndingKind::EXIT:
      return fmt::format("exit with status {}", ending.getCode());
    case EndingKind::SIGNAL:
      return fmt::format("signal {} ({})", ending.getCode(), strsignal(ending.getCode()));
    case EndingKind::FAULT:
      return fmt::format("fault on the device (CUDA error {})", ending.getCode());
    case EndingKind::HANG:
      return "hang";
    default:
      return "cut: " + text(ending.getReason());
  }
}

void printText(const TraceReader& trace, const Facts& facts) {
  const auto header = trace.header();
  const Summary& summary = facts.summary;
  std::string command;
  for (const auto word : header.getCommand()) command += (command.empty() ? "" : " ") + shellWord(text(word));
  printField("trace", fmt::format("{} (format {}, {}, by {})", text(header.getTraceId()), trace.preamble().version,
                                  formatBytes(trace.file().size()), text(header.getWriter())));
  printField("command", command);
  printField("process", fmt::format("{} on {}{}", header.getPid(), text(header.getHost()),
                                    header.hasRank() ? ", rank " + text(header.getRank()) : ""));
  printField("recorded", fmt::format("{:%F %T} UTC, for {:.3f} s",
                                     fmt::gmtime(static_cast<std::time_t>(header.getStartedUnixNs() / std::nano::den)),
                                     static_cast<double>(summary.durationNs) / std::nano::den));
  for (const auto device : header.getDevices()) {
    printField("gpu", fmt::format("{}, sm_{}{}, {}", text(device.getName()), device.getMajor(), device.getMinor(),
                                  formatBytes(device.getMemory())));
  }
  printField("driver", fmt::format("{}, CUDA {}.{}",
                                   header.getDriverVersion().size() > 0 ? text(header.getDriverVersion()) : "unknown",
                                   header.getCudaVersion() / 1000, header.getCudaVersion() % 1000 / 10));
  for (const auto variable : header.getEnvironment()) printField("environment", text(variable));
  printField("operations", fmt::format("{}, with {} of data and {} failed calls", summary.operations,
                                       formatBytes(summary.payloadBytes), summary.failedCalls));
  printField("launches", fmt::format("{}, from {} modules; {} graph launches", summary.launches, summary.modules,
                                     summary.graphLaunches));
  printField("copies", fmt::format("{}; {} downloads to check", summary.copies, summary.downloads));
  printField("streams", fmt::format("{}; device order {}", summary.streams.size(),
                                    facts.kernelsRun ? fmt::format("recorded for {} kernels", *facts.kernelsRun)
                                                     : "not recorded"));
  printField("threads", std::to_string(summary.threads.size()));
  if (summary.unsupported.empty()) printField("unsupported", "none");
  for (const auto& [call, use] : summary.unsupported) {
    printField("unsupported",
               fmt::format("{} (operation {}, {} in all): {}", trace.callName(call), use.first, use.count, use.reason));
  }
  if (summary.lostPlaces > 0)
    printField("damage", fmt::format("operations were lost in {} places", summary.lostPlaces));
  printField("gpu engine", facts.notOnGpu.empty() ? "can run it" : "no: " + facts.notOnGpu);
  printField("cpu engine", facts.notOnCpu.empty() ? "can run it" : "no: " + facts.notOnCpu);
  printField("ending", describeEnding(trace.ending()));
  for (const auto call : trace.ending().getOpenCalls()) {
    printField("unfinished", fmt::format("{} on thread {}", text(call.getCall()), call.getThread()));
  }
}

void printObject(const TraceReader& trace, const Facts& facts) {
  const Summary& summary = facts.summary;
  Json unsupported = Json::array();
  for (const auto& [call, use] : summary.unsupported) {
    unsupported.push_back(
        {{"call", trace.callName(call)}, {"operation", use.first}, {"count", use.count}, {"reason", use.reason}});
  }
  const auto engine = [](const std::string& refusal) {
    return Json{{"runs", refusal.empty()}, {"reason", refusal.empty() ? Json() : Json(refusal)}};
  };
  const Json ending = messageJson(trace.ending());
  Json object = messageJson(trace.header());
  object.update({{"format_version", trace.preamble().version},
                 {"file_bytes", trace.file().size()},
                 {"payload_bytes", summary.payloadBytes},
                 {"duration_ns", summary.durationNs},
                 {"operations", summary.operations},
                 {"launches", summary.launches},
                 {"kernels_run", facts.kernelsRun ? Json(*facts.kernelsRun) : Json()},
                 {"graph_launches", summary.graphLaunches},
                 {"copies", summary.copies},
                 {"downloads", summary.downloads},
                 {"modules", summary.modules},
                 {"failed_calls", summary.failedCalls},
                 {"streams", summary.streams.size()},
                 {"threads", summary.threads.size()},
                 {"unsupported", unsupported},
                 {"engines", {{"gpu", engine(facts.notOnGpu)}, {"cpu", engine(facts.notOnCpu)}}},
                 {"losses", summary.lostPlaces},
                 {"ending", ending["kind"]},
                 {"ending_code", ending["code"]},
                 {"ending_reason", ending.value("reason", "")},
                 {"open_calls", ending.value("open_calls", Json::array())}});
  printJson(object);
}

class Info final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", trace_, "The trace to describe");
    arguments.flag("--json", json_, "Print one JSON object");
  }

  int run(char** /*commandLine*/) override {
    const TraceReader trace(trace_);
    (json_ ? printObject : printText)(trace, Facts(trace));
    return 0;
  }

 private:
  std::string trace_;
  bool json_ = false;
};

}  // namespace

VerbEntry infoVerb() {
  static Info verb;
  return {"info", "Say what a trace holds and how its program ended", verb};
}

}  // namespace rewarp
