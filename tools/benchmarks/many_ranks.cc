// usage: many_ranks TRACE FOLDER RANKS. Writes the trace of one rank again for each rank of a larger job. The last rank
// leaves out its last collective, so that `report` has something to find.
#include <fmt/core.h>

#include "format/container/trace_reader.h"
#include "format/container/trace_writer.h"

namespace rewarp {
namespace {

void writeRank(const TraceReader& trace, std::span<const RecordedOp> ops, const std::string& folder, unsigned rank,
               unsigned size) {
  Draft<schema::Header> header(trace.header());
  header.root().setRank(std::to_string(rank));
  header.root().setPid(rank + 1);
  header.root().setTraceId(fmt::format("{:032x}", rank));
  TraceWriter writer(std::make_unique<PrivateFile>(fmt::format("{}/rank{}.rwt", folder, rank)), header.reader());
  trace.forEachNote([&](schema::Note::Reader note) { writer.addNote(Draft<schema::Note>(note).encode()); });
  for (const RecordedOp& recorded : ops.first(ops.size() - (rank + 1 == size))) {
    Draft<Operation> op(recorded.get());
    const auto join = [&](auto member) {
      member.setRank(rank);
      member.setSize(size);
    };
    if (op.root().isCommunicatorCreate()) join(op.root().getCommunicatorCreate());
    if (op.root().isWork() && op.root().getWork().isCollectives()) join(op.root().getWork().getCollectives());
    writer.addOperation(recorded.id, recorded.stamp, op.encode());
  }
  writer.seal(trace.ending());
}

}  // namespace
}  // namespace rewarp

int main(int count, char** words) {
  if (count != 4) return 2;
  const rewarp::TraceReader trace(words[1]);
  std::vector<rewarp::RecordedOp> ops;
  trace.forEachOperation([&](rewarp::RecordedOp& op) {
    ops.push_back(std::move(op));
    return true;
  });
  const unsigned size = std::stoul(words[3]);
  for (unsigned rank = 0; rank < size; ++rank) rewarp::writeRank(trace, ops, words[2], rank, size);
}
