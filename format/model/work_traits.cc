#include "format/model/work_traits.h"

#include "format/model/collectives.h"
#include "format/model/value_steps.h"

namespace rewarp {
namespace {

using AccessMode = DeclaredAccess::Mode;
using Role = WorkTraits::Role;

void visitPlace(AccessMode mode, schema::Place::Reader place, schema::Extent::Reader extent,
                const WorkTraits::Visit& visit) {
  if (place.getKind() != schema::Place::Kind::ARRAY) visit({mode, place.getKind(), Region::of(place, extent)});
}

void visitCopy(Work::Reader work, const WorkTraits::Visit& visit) {
  const auto copy = work.getCopy();
  visitPlace(AccessMode::Read, copy.getFrom(), copy.getExtent(), visit);
  visitPlace(AccessMode::Copied, copy.getTo(), copy.getExtent(), visit);
}

void visitFill(Work::Reader work, const WorkTraits::Visit& visit) {
  visitPlace(AccessMode::Filled, work.getFill().getTo(), work.getFill().getExtent(), visit);
}

void visitValues(Work::Reader work, const WorkTraits::Visit& visit) {
  for (const auto step : work.getValues()) {
    const bool writes = step.getAction() == schema::ValueStep::Action::WRITE;
    const AccessMode mode = writes ? AccessMode::AtomicWrite : AccessMode::AtomicRead;
    visit({mode, schema::Place::Kind::DEVICE, Region::linear(rangeOf(step)), step.getValue()});
  }
}

void visitCollectives(Work::Reader work, const WorkTraits::Visit& visit) {
  const Collectives::Reader group = work.getCollectives();
  for (const auto call : group.getCalls()) {
    if (const Range sent = sentBy(group, call); !sent.empty())
      visit({AccessMode::Read, call.getSendPlace(), Region::linear(sent)});
    if (const Range received = receivedBy(group, call); !received.empty())
      visit({AccessMode::Copied, call.getReceivePlace(), Region::linear(received)});
  }
}

// In the order of the schema.
constexpr std::pair<Work::Which, WorkTraits> kWorkTraits[] = {
    {Work::NOTHING, {Role::Orders}},
    {Work::LAUNCH, {Role::Executes, "kernel node", true}},
    {Work::COPY, {Role::Executes, "copy node", true, visitCopy}},
    {Work::FILL, {Role::Executes, "memset node", true, visitFill}},
    {Work::EVENT_RECORD, {Role::Orders}},
    {Work::EVENT_WAIT, {Role::Orders}},
    {Work::VALUES, {Role::Executes, "graph node", false, visitValues}},
    {Work::CALLBACK, {Role::HasParts}},
    {Work::ALLOCATE, {Role::ManagesMemory, "allocation node"}},
    {Work::FREE, {Role::ManagesMemory, "free node"}},
    {Work::GRAPH_LAUNCH, {Role::HasParts}},
    {Work::SHARED_CHANGE, {Role::HostStore}},
    {Work::TRIGGER_RECORD, {Role::Orders}},
    {Work::COLLECTIVES, {Role::Executes, "collective node", true, visitCollectives}},
    {Work::SHARE, {Role::Orders}},
};

static_assert([] {
  for (std::size_t row = 0; row < std::size(kWorkTraits); ++row) {
    if (kWorkTraits[row].first != row) return false;
  }
  return true;
}());

}  // namespace

bool isKnownWork(Work::Reader work) {
  if (!work.isCollectives()) return work.which() < std::size(kWorkTraits);
  bool isKnown = true;
  for (const auto call : work.getCollectives().getCalls()) isKnown &= isKnownCollective(call);
  return isKnown;
}

const WorkTraits& traitsOf(Work::Reader work) {
  return kWorkTraits[isKnownWork(work) ? work.which() : Work::NOTHING].second;
}

void forEachDeclaredAccess(Work::Reader work, const WorkTraits::Visit& visit) {
  if (const auto visitAccesses = traitsOf(work).visitAccesses) visitAccesses(work, visit);
}

}  // namespace rewarp
