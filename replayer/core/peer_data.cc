#include "replayer/core/peer_data.h"

#include <set>

#include "format/base/error.h"
#include "format/model/work_traits.h"

namespace rewarp {

void PeerData::keep(RecordedOp received) {
  const auto source = received.get().getReceived().getSource();
  kept_[{source.getOperation(), source.getNode()}] = std::move(received.message);
}

RingLayout PeerData::layoutOf(std::uint64_t shapeOfCall) const {
  const auto found = layouts_.find(shapeOfCall);
  return found == layouts_.end() ? RingLayout() : found->second;
}

void PeerData::resolve(const OrderGraph& graph, const Notes& notes) {
  notes.forEachNote([&](schema::Note::Reader note) {
    if (note.isRing()) layouts_[note.getRing().getShape()] = RingLayout::read(note.getRing());
  });
  for (const RecordedOp& op : graph.operations()) communicators_.apply(op.get());
  for (const Vertex& vertex : graph.vertices()) {
    if (vertex.point != Point::Start || !isCollective(vertex.work)) continue;
    const Collectives::Reader work = vertex.work.getCollectives();
    const WorkKey key{vertex.op->id, vertex.node};
    Entry& entry = entries_[key] = {Origin::Own, communicators_.count(work)};
    if (communicators_.isLocal(communicators_.of(work))) {
      entry.origin = Origin::Local;
    } else if (const auto kept = kept_.extract(key)) {
      entry.origin = Origin::Kept;
      entry.received = std::move(kept.mapped());
      std::uint64_t size = 0;
      for (const auto call : work.getCalls()) size += receivedBy(work, call).size();
      if (size != entry.received.get().getPayload().getSize())
        fail(Status::BadFile, "operation {} receives another number of bytes than the trace keeps", key.operation);
    } else if (needsPeers(work)) {
      entry.origin = Origin::StandIn;
      firstStandIn_ = std::min(firstStandIn_, key.operation);
    }
  }
  kept_.clear();
}

std::vector<Edge> edgesBetweenRanks(const OrderGraph& graph, const PeerData& peerData) {
  struct Meeting {
    std::vector<VertexId> senders;
    std::vector<VertexId> receivers;
  };
  struct Neighbours {
    std::vector<VertexId> before;
    std::vector<VertexId> behind;
  };
  std::map<CallNumber, Meeting> meetings;
  std::unordered_map<VertexId, Neighbours> neighbours;
  for (VertexId id = 0; id < graph.vertices().size(); ++id) {
    const Vertex& vertex = graph.vertices()[id];
    if (vertex.point != Point::Start || !isCollective(vertex.work)) continue;
    const PeerData::Entry& entry = peerData.of({vertex.op->id, vertex.node});
    const Collectives::Reader work = vertex.work.getCollectives();
    for (unsigned i = 0; i < entry.numbers.size() && entry.origin == PeerData::Origin::Local; ++i) {
      neighbours.try_emplace(id);
      if (!sentBy(work, work.getCalls()[i]).empty()) meetings[entry.numbers[i]].senders.push_back(id);
      if (needsPeers(work, work.getCalls()[i])) meetings[entry.numbers[i]].receivers.push_back(id);
    }
  }
  for (const Edge& edge : meetings.empty() ? std::span<const Edge>() : graph.edges()) {
    if (neighbours.contains(edge.to)) neighbours.at(edge.to).before.push_back(edge.from);
    if (neighbours.contains(edge.from)) neighbours.at(edge.from).behind.push_back(edge.to);
  }
  std::vector<Edge> edges;
  for (const auto& [number, meeting] : meetings) {
    std::set<VertexId> before;
    for (const VertexId sender : meeting.senders)
      before.insert(neighbours.at(sender).before.begin(), neighbours.at(sender).before.end());
    for (const VertexId receiver : meeting.receivers) {
      for (const VertexId to : neighbours.at(receiver).behind)
        std::ranges::transform(before, std::back_inserter(edges),
                               [&](VertexId from) { return Edge{from, to, EdgeKind::Event}; });
    }
  }
  return edges;
}

}  // namespace rewarp
