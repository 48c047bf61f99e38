#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "format/base/words.h"
#include "format/container/trace_reader.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "format/model/summary.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/job/collective_walker.h"
#include "tools/cli/common/message_json.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

struct Facts {
  explicit Facts(const TraceReader& trace) {
    CollectiveWalker walker;
    std::set<WorkKey> lackingPeerData;
    const CollectiveWalker::Visit noteNeed = [&](const CollectiveWalker::Queued& queued) {
      const Communicators& known = walker.communicators();
      if (needsPeers(queued.work) && !known.isLocal(known.all().at(queued.work.getCommunicator())))
        lackingPeerData.insert({queued.op.id, queued.node});
    };
    trace.forEachOperation([&](const RecordedOp& op) {
      summary.add(op.id, op.stamp, op.get());
      if (summary.lostPlaces == 0) walker.apply(op, noteNeed);
      shares |= isShare(op.get());
      if (op.get().isReceived()) {
        const auto source = op.get().getReceived().getSource();
        lackingPeerData.erase({source.getOperation(), source.getNode()});
      }
      if (op.id < trace.header().getFirstOperation()) {
        startBytes += op.get().isMemory() ? op.get().getPayload().getSize() : 0;
        return true;
      }
      startNs = std::min(startNs, op.stamp.entry);
      if (op.id >= trace.latestSnapshot().value_or(UINT64_MAX)) latestNs = std::min(latestNs, op.stamp.entry);
      if (op.get().isSnapshot()) snapshots.push_back(messageJson(op.get().getSnapshot()));
      if (op.get().isMemoryAtHang()) hangBytes += op.get().getPayload().getSize();
      return true;
    });
    latestNs = std::min(latestNs, summary.durationNs);
    trace.forEachRun([&](const DeviceRun& run) { kernelsRun = kernelsRun.value_or(0) + run.kernel; });
    trace.forEachBlockEvent([&](const BlockEvent& event) {
      blocks += event.kind == BlockEvent::Kind::MADE;
      tensors += event.label && event.label->type != schema::ElementType::UNKNOWN;
    });
    if (!summary.unsupported.empty() || summary.lostPlaces > 0) notOnGpu = "replay stops before the trace ends";
    if (notOnGpu.empty() && !lackingPeerData.empty())
      notOnGpu = "alone, it lacks what other ranks sent; replay it with their traces";
    if (notOnGpu.empty() && shares)
      notOnGpu = "it shares memory or events with other processes; replay it with their traces";
    rank = rankOf(trace.header(), walker.communicators());
    communicators = walker.communicators().all().size();
    notOnCpu = PtxCode(trace).refusal();
    if (notOnCpu.empty()) notOnCpu = notOnGpu;
  }

  Summary summary;
  std::optional<std::uint32_t> rank;
  bool shares = false;
  std::uint64_t communicators = 0;
  std::uint64_t blocks = 0;
  std::uint64_t tensors = 0;
  std::uint64_t startBytes = 0;
  std::uint64_t startNs = UINT64_MAX;
  std::uint64_t latestNs = UINT64_MAX;
  std::uint64_t hangBytes = 0;
  Json snapshots = Json::array();
  std::optional<std::uint64_t> kernelsRun;  // as the device counted them, if it was asked
  std::string notOnGpu;                     // why an engine cannot run all of it
  std::string notOnCpu;
};

Json tensorMapsOf(const TraceReader& trace) {
  Json maps = Json::array();
  trace.forEachNote([&](schema::Note::Reader note) {
    if (note.isTensorMap()) maps.push_back(messageJson(note.getTensorMap()));
  });
  return maps;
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
                                    header.hasRank() ? ", rank " + text(header.getRank())
                                    : facts.rank     ? fmt::format(", rank {}", *facts.rank)
                                                     : ""));
  printField("recorded", fmt::format("{:%F %T} UTC, for {:.3f} s",
                                     fmt::gmtime(static_cast<std::time_t>(header.getStartedUnixNs() / std::nano::den)),
                                     static_cast<double>(summary.durationNs) / std::nano::den));
  if (header.getFirstOperation() > 1) {
    printField("starts", fmt::format("at operation {}, after {:.3f} s, from a snapshot with {} of memory",
                                     header.getFirstOperation(),
                                     static_cast<double>(std::min(facts.startNs, summary.durationNs)) / std::nano::den,
                                     formatBytes(facts.startBytes)));
  }
  if (const auto latest = trace.latestSnapshot()) {
    printField("latest", fmt::format("--from latest starts at operation {}, after {:.3f} s", *latest,
                                     static_cast<double>(facts.latestNs) / std::nano::den));
  }
  for (const Json& snapshot : facts.snapshots) {
    printField("snapshot",
               fmt::format("paused for {:.3f} s to move {} of {}{}",
                           snapshot["pause_ns"].get<double>() / std::nano::den, formatBytes(snapshot["moved_bytes"]),
                           formatBytes(snapshot["bytes"]), snapshot["added_sync"] ? ", and added a sync" : ""));
  }
  std::map<std::string, unsigned> gpus;
  for (const auto device : header.getDevices())
    ++gpus[fmt::format("{}, sm_{}{}, {}", text(device.getName()), device.getMajor(), device.getMinor(),
                       formatBytes(device.getMemory()))];
  for (const auto& [gpu, count] : gpus) printField("gpu", count > 1 ? fmt::format("{}; {} of them", gpu, count) : gpu);
  printField("driver", fmt::format("{}, CUDA {}.{}",
                                   header.getDriverVersion().size() > 0 ? text(header.getDriverVersion()) : "unknown",
                                   header.getCudaVersion() / 1000, header.getCudaVersion() % 1000 / 10));
  if (header.hasCapture()) printField("capture", text(header.getCapture()));
  for (const auto variable : header.getEnvironment()) printField("environment", text(variable));
  printField("operations", fmt::format("{}, with {} of data and {}", summary.operations,
                                       formatBytes(summary.payloadBytes), counted(summary.failedCalls, "failed call")));
  printField("launches", fmt::format("{}, from {}; {}", summary.launches, counted(summary.modules, "module"),
                                     counted(summary.graphLaunches, "graph launch", "graph launches")));
  printField("copies", fmt::format("{}; {} to check", summary.copies, counted(summary.downloads, "download")));
  if (facts.blocks > 0)
    printField("blocks", fmt::format("{} from pools, {} of them with a shape", facts.blocks, facts.tensors));
  if (facts.communicators > 0)
    printField("collectives",
               fmt::format("{}, on {}", summary.collectives, counted(facts.communicators, "communicator")));
  if (const std::size_t shapes = tensorMapsOf(trace).size(); shapes > 0)
    printField("tensor maps", counted(shapes, "shape"));
  printField("streams",
             fmt::format("{}; device order {}", summary.streams,
                         facts.kernelsRun ? fmt::format("recorded for {}", counted(*facts.kernelsRun, "kernel"))
                                          : "not recorded"));
  printField("threads", std::to_string(summary.threads.size()));
  if (summary.missedTurns > 0) {
    printField("missed turns",
               fmt::format("{} stopped waiting for another thread's, so work may be recorded in the wrong order",
                           counted(summary.missedTurns, "call")));
  }
  if (summary.unsupported.empty()) printField("unsupported", "none");
  for (const auto& [call, use] : summary.unsupported) {
    printField("unsupported",
               fmt::format("{} (operation {}, {} in all): {}", trace.callName(call), use.first, use.count, use.reason));
  }
  for (const std::string& remark : trace.remarks()) printField("left out", remark);
  if (summary.lostPlaces > 0)
    printField("damage", fmt::format("operations were lost in {}", counted(summary.lostPlaces, "place")));
  printField("gpu engine", facts.notOnGpu.empty() ? "can run it" : "no: " + facts.notOnGpu);
  printField("cpu engine", facts.notOnCpu.empty() ? "can run it" : "no: " + facts.notOnCpu);
  printField("ending", describeEnding(trace.ending()));
  for (const auto call : trace.ending().getOpenCalls()) {
    printField("unfinished", fmt::format("{} on thread {}", text(call.getCall()), call.getThread()));
  }
  for (const std::string& line : describeWaits(trace.ending())) printField("at the end", line);
  if (facts.hangBytes > 0) printField("at the end", formatBytes(facts.hangBytes) + " of memory were saved");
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
  const auto header = trace.header();
  const Json ending = messageJson(trace.ending());
  Json latest;
  if (trace.latestSnapshot()) latest = {{"first_operation", *trace.latestSnapshot()}, {"start_ns", facts.latestNs}};
  Json object = messageJson(header);
  object.update({{"format_version", trace.preamble().version},
                 {"file_bytes", trace.file().size()},
                 {"payload_bytes", summary.payloadBytes},
                 {"duration_ns", summary.durationNs},
                 {"operations", summary.operations},
                 {"launches", summary.launches},
                 {"kernels_run", facts.kernelsRun ? Json(*facts.kernelsRun) : Json()},
                 {"graph_launches", summary.graphLaunches},
                 {"copies", summary.copies},
                 {"collectives", summary.collectives},
                 {"blocks", facts.blocks},
                 {"tensors", facts.tensors},
                 {"downloads", summary.downloads},
                 {"modules", summary.modules},
                 {"failed_calls", summary.failedCalls},
                 {"streams", summary.streams},
                 {"threads", summary.threads.size()},
                 {"unsupported", unsupported},
                 {"engines", {{"gpu", engine(facts.notOnGpu)}, {"cpu", engine(facts.notOnCpu)}}},
                 {"tensor_maps", tensorMapsOf(trace)},
                 {"remarks", trace.remarks()},
                 {"missed_turns", summary.missedTurns},
                 {"losses", summary.lostPlaces},
                 {"ending", ending["kind"]},
                 {"ending_code", ending["code"]},
                 {"ending_reason", ending.value("reason", "")},
                 {"open_calls", ending.value("open_calls", Json::array())},
                 {"ending_threads", ending.value("threads", Json::array())},
                 {"ending_streams", ending.value("streams", Json::array())},
                 {"ending_memory_bytes", facts.hangBytes},
                 {"start_ns", header.getFirstOperation() <= 1 ? 0 : std::min(facts.startNs, summary.durationNs)},
                 {"start_memory_bytes", facts.startBytes},
                 {"latest_snapshot", latest},
                 {"snapshots", facts.snapshots}});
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
    const Facts facts(trace);
    if (json_) {
      printObject(trace, facts);
    } else {
      printText(trace, facts);
    }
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
