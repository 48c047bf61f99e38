#include "tools/cli/common/operation_view.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "format/model/python_frames.h"
#include "tools/cli/common/message_json.h"
#include "tools/cli/common/parameters.h"

namespace rewarp {
namespace {

constexpr std::size_t kShownDigits = 32;

// The member of a union that is set, as {kind, details}.
Json chosenMember(capnp::DynamicStruct::Reader message) {
  KJ_IF_MAYBE (field, message.which()) {
    const std::string kind = snakeCase(field->getProto().getName().cStr());
    return {{"kind", kind}, {"details", messageJson(message.get(*field), kind)}};
  }
  return {{"kind", "unknown"}, {"details", nullptr}};
}

Json workJson(Work::Reader work, const LiveObjects* objects) {
  Json described = chosenMember(work);
  if (work.isTriggerRecord()) described["trigger"] = messageJson(work.getTrigger());
  if (work.isLaunch() && objects != nullptr) {
    described["kernel"] = shortKernelName(text(objects->function(work.getLaunch().getFunction()).getName()));
    described["details"]["parameters"] = decodeParameters(work.getLaunch(), *objects);
  }
  return described;
}

void describeNode(const TraceReader& trace, schema::GraphNode::Reader node, const LiveObjects* objects, Json& details) {
  details["work"] = workJson(node.getWork(), objects);
  details["ended_frame"] = node.getEndedFrame() != 0;
  details.erase("origin");
  const auto origin = node.getOrigin();
  const std::string place = describeOrigin(trace.site(origin.getSite()), trace.site(origin.getPythonSite()));
  if (!place.empty()) details["origin"] = place;
}

// Leaves out what is zero, false or empty.
std::string brief(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_structured()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> parts;
  for (const auto& [name, member] : value.items()) {
    const std::string shown = brief(member);
    if (value.is_array()) {
      parts.push_back(shown);
    } else if (!member.empty() && member != 0 && member != false && !shown.empty() && shown != "0x0") {
      parts.push_back(member.is_object() ? fmt::format("{}=({})", name, shown) : fmt::format("{}={}", name, shown));
    }
  }
  return value.is_array() ? fmt::format("[{}]", fmt::join(parts, ",")) : fmt::format("{}", fmt::join(parts, " "));
}

std::string workLine(const Json& work) {
  Json details = work["details"];
  if (!work.contains("kernel")) {
    if (work["kind"] == "copy" && details["source_order"] == "stream") details.erase("source_order");
    const std::string shown = brief(details) + (work.contains("trigger") ? " at " + brief(work["trigger"]) : "");
    return brief(work["kind"]) + (shown.empty() ? "" : " " + shown);
  }
  std::vector<std::string> parameters;
  for (const Json& parameter : details["parameters"]) {
    std::string shown = brief(parameter["value"]);
    if (shown.size() > kShownDigits)
      shown = fmt::format("{}... ({} bytes)", shown.substr(0, kShownDigits), shown.size() / 2);
    parameters.push_back(shown + (parameter.contains("points_to") ? " <" + brief(parameter["points_to"]) + ">" : ""));
  }
  const std::string call =
      fmt::format("launch {}<<<{}, {}, {}>>>({})", brief(work["kernel"]), brief(details["grid"]),
                  brief(details["block"]), brief(details["shared_bytes"]), fmt::join(parameters, ", "));
  for (const char* shown : {"function", "grid", "block", "shared_bytes", "parameters"}) details.erase(shown);
  return brief(details).empty() ? call : call + " " + brief(details);
}

}  // namespace

Json operationJson(const TraceReader& trace, const RecordedOp& recorded, const LiveObjects* objects) {
  const Operation::Reader op = recorded.get();
  Json object = {{"id", recorded.id},        {"call", trace.callName(op.getCall())}, {"thread", op.getThread()},
                 {"stream", op.getStream()}, {"entry_ns", recorded.stamp.entry},     {"exit_ns", recorded.stamp.exit},
                 {"result", op.getResult()}};
  object.update(op.isWork() ? workJson(op.getWork(), objects) : chosenMember(op));
  if (op.isGraphNode()) describeNode(trace, op.getGraphNode(), objects, object["details"]);
  if (op.isFunction()) object["details"]["demangled"] = demangle(text(op.getFunction().getName()));
  if (op.hasPayload()) object["payload_bytes"] = op.getPayload().getSize();
  if (const auto frame = callerFrame(trace.site(op.getSite())); frame.hasObject())
    object["site"] = describeFrame(frame);
  if (const auto frame = pythonFrame(trace.site(op.getPythonSite())); frame.hasFile())
    object["python"] = describeFrame(frame);
  if (const auto frame = libraryFrame(trace.site(op.getPythonSite())); frame.hasFile())
    object["python_library"] = describeFrame(frame);
  if (const std::string node = autogradNodeOf(trace.site(op.getSite())); !node.empty()) object["autograd_node"] = node;
  for (const OpId earlier : op.getAfter()) object["after"].push_back(earlier);
  return object;
}

std::string operationLine(const Json& operation) {
  Json shown = operation;
  if (operation["kind"] == "graph_node") shown["details"]["work"] = workLine(operation["details"]["work"]);
  if (operation["kind"] == "function") {
    shown["details"].erase("name");
    shown["details"].erase("parameters");
  }
  std::string line = fmt::format("{:>6} {:>10.6f} t{:<2} {:<4} {:<24} {}", brief(operation["id"]),
                                 operation["entry_ns"].get<double>() / std::nano::den, brief(operation["thread"]),
                                 operation["stream"] == 0 ? "-" : "s" + brief(operation["stream"]),
                                 brief(operation["call"]), workLine(shown));
  if (operation["result"] != 0) line += " result=" + brief(operation["result"]);
  if (operation.contains("payload_bytes")) line += " +" + formatBytes(operation["payload_bytes"]);
  if (operation.contains("after")) line += " after=" + brief(operation["after"]);
  if (operation.contains("site")) line += "  from " + brief(operation["site"]);
  if (operation.contains("python")) line += "  in " + brief(operation["python"]);
  return line;
}

}  // namespace rewarp
