#include "format/model/blocks.h"

namespace rewarp {

class BlockHistory::Index {};

BlockHistory::~BlockHistory() = default;
BlockHistory::BlockHistory(const TraceReader& trace, const OrderGraph& /*graph*/) : trace_(trace) {}

const Block* BlockHistory::liveAt(std::uint64_t /*address*/, OpId /*time*/) const { return nullptr; }
const Block* BlockHistory::lastAt(std::uint64_t /*address*/, OpId /*time*/) const { return nullptr; }
std::vector<const Block*> BlockHistory::liveIn(Range /*range*/, OpId /*time*/) const { return {}; }
const Block* BlockHistory::meantBy(const Vertex& work, std::uint64_t address) const {
  return liveAt(address, work.op->id);
}
std::string BlockHistory::describe(const Block& /*block*/) const { return {}; }
std::string BlockHistory::describePlace(const Block& /*block*/, std::uint64_t /*address*/) { return {}; }
std::string BlockHistory::whereFreed(const Block& /*block*/) const { return {}; }

}  // namespace rewarp
