#include "tools/cli/common/block_view.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"

namespace rewarp {
namespace {

Json blockEventJson(const TraceReader& trace, OpId before, std::uint32_t site, std::uint32_t pythonSite) {
  Json event = {{"before", before}};
  if (const auto frame = callerFrame(trace.site(site)); frame.hasObject()) event["site"] = describeFrame(frame);
  if (const auto frame = pythonFrame(trace.site(pythonSite)); frame.hasFile()) event["python"] = describeFrame(frame);
  return event;
}

}  // namespace

Json blockJson(const TraceReader& trace, const BlockHistory& history, const Block& block) {
  const bool isTensor = block.type != ElementType::UNKNOWN;
  const Json freed = block.freedAt == Block::kNever
                         ? Json()
                         : blockEventJson(trace, block.freedAt, block.freeingSite, block.freeingPythonSite);
  return {{"address", fmt::format("{:#x}", block.bytes.begin)},
          {"size", block.bytes.size()},
          {"room", block.room.size()},
          {"type", isTensor ? Json(nameOf(block.type)) : Json()},
          {"shape", isTensor ? Json(block.shape) : Json()},
          {"strides", block.strides.empty() ? Json() : Json(block.strides)},
          {"name", block.name.empty() ? Json() : Json(block.name)},
          {"graph_pool", block.isOfGraphPool},
          {"made", blockEventJson(trace, block.madeAt, block.site, block.pythonSite)},
          {"freed", freed},
          {"resized", block.resizedTo != nullptr},
          {"description", history.describe(block)}};
}

std::string blockLine(const BlockHistory& history, const Block& block) {
  std::string line = fmt::format("{:>6} {:>6} {:#x} {}", block.madeAt,
                                 block.freedAt == Block::kNever ? "-" : std::to_string(block.freedAt),
                                 block.bytes.begin, history.describe(block));
  if (block.isOfGraphPool) line += ", in a graph's pool";
  if (const std::string place = history.whereFreed(block); !place.empty())
    line += fmt::format(", {} at {}", block.resizedTo != nullptr ? "resized" : "freed", place);
  return line;
}

}  // namespace rewarp
