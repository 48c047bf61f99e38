#include <nlohmann/json.hpp>

#include "format/base/error.h"
#include "format/model/names.h"
#include "tools/cli/common/block_view.h"
#include "tools/cli/common/operation_view.h"
#include "tools/cli/common/verb.h"

namespace rewarp {
namespace {

class Dump final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", trace_, "The trace to list");
    arguments.range("--range", range_, "Only these operations: 10-20, 10- or 10");
    arguments.number("--stream", stream_, "Only this stream's");
    arguments.number("--thread", thread_, "Only this thread's");
    arguments.text("--kernel", kernel_,
                   "Only launches of kernels, and of graphs with kernels, whose name contains this");
    arguments.flag("--blocks", blocks_, "List the tensors and other blocks of pools that live in the range instead");
    arguments.flag("--json", json_, "Print one JSON object to a line");
  }

  int run(char** /*commandLine*/) override {
    const Interval range = range_.value_or(Interval());
    if (blocks_ && (stream_ || thread_ || kernel_))
      fail(Status::Usage, "--stream, --thread and --kernel choose operations, so they do not go with --blocks");
    const TraceReader trace(trace_);
    if (blocks_) {
      listBlocks(trace, range);
    } else {
      listOperations(trace, range);
    }
    return 0;
  }

 private:
  void listBlocks(const TraceReader& trace, Interval range) const {
    const BlockHistory history(trace, OrderGraph());
    for (const Block& block : history.all()) {
      if (block.madeAt > range.last || (block.madeAt < range.first && block.freedAt <= range.first)) continue;
      if (json_) {
        printJson(blockJson(trace, history, block));
      } else {
        print(blockLine(history, block));
      }
    }
  }

  void listOperations(const TraceReader& trace, Interval range) {
    std::optional<LiveObjects> objects(std::in_place);
    trace.forEachOperation([&](const RecordedOp& op) {
      if (op.id > range.last) return false;
      if (op.get().isLost()) objects.reset();
      if (objects) objects->apply(op.id, op.get());
      const LiveObjects* known = objects ? &*objects : nullptr;
      if (op.id < range.first || !selects(op.get(), known)) return true;
      const Json described = operationJson(trace, op, known);
      if (json_) {
        printJson(described);
      } else {
        print(operationLine(described));
      }
      return true;
    });
  }

  bool selects(Operation::Reader op, const LiveObjects* objects) {
    if ((stream_ && stream_ != op.getStream()) || (thread_ && thread_ != op.getThread())) return false;
    if (!kernel_) return true;
    if (objects == nullptr || (!op.isWork() && !op.isGraphNode())) return false;
    const auto works = objects->expand(op.isWork() ? op.getWork() : op.getGraphNode().getWork());
    return std::ranges::any_of(works, [&](Work::Reader work) {
      if (!work.isLaunch()) return false;
      const auto [match, isNew] = matches_.try_emplace(work.getLaunch().getFunction());
      if (isNew) {
        const std::string name = text(objects->function(match->first).getName());
        match->second = name == *kernel_ || shortKernelName(name).find(*kernel_) != std::string::npos;
      }
      return match->second;
    });
  }

  std::string trace_;
  std::optional<Interval> range_;
  std::optional<std::uint64_t> stream_;
  std::optional<std::uint64_t> thread_;
  std::optional<std::string> kernel_;
  bool blocks_ = false;
  bool json_ = false;
  std::unordered_map<std::uint32_t, bool> matches_;  // by function
};

}  // namespace

VerbEntry dumpVerb() {
  static Dump verb;
  return {"dump", "List a trace's operations", verb};
}

}  // namespace rewarp
