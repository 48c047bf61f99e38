#pragma once

#include <map>
#include <ranges>
#include <set>

#include "format/container/chunk_content.h"
#include "format/model/collectives.h"

namespace rewarp {

// Of the operations so far, those that a trace needs to start here, with the device idle: one for each live object.
// An unsupported call stays too, since nobody knows what it left behind.
class InitialState {
 public:
  void apply(OpId id, Stamp stamp, Operation::Reader op);
  // In their order, and all the host's own.
  std::vector<RecordedOp> operations() const;

 private:
  using Object = std::tuple<Operation::Which, std::uint64_t, std::uint64_t>;
  struct Entry {
    std::uint64_t place = 0;
    RecordedOp op;
  };
  using Entries = std::map<Object, Entry>;

  void keep(const Object& object, Operation::Reader op);
  std::ranges::subrange<Entries::iterator> all(Operation::Which kind, std::uint64_t first, std::uint64_t last);
  void drop(Operation::Which kind, std::uint64_t id);
  void applyWork(Operation::Reader op, Work::Reader work);
  void applyRange(Operation::Reader op);
  void dropGraph(std::uint32_t id);
  void dropModule(std::uint32_t id);
  void unmap(schema::Mapping::Reader range);
  void dropIfUnused(std::uint32_t physical);

  Entries entries_;
  std::map<std::uint32_t, std::set<std::uint32_t>> lastingNodes_;  // by graph: those whose launch changes this state
  std::map<std::uint32_t, Communicator> communicators_;
  std::map<std::uint32_t, std::uint64_t> mappings_;  // by physical memory
  std::uint64_t places_ = 0;
  OpId id_ = 0;  // of the operation in hand
  Stamp stamp_;
};

// Gives rising ids below `first`, each the operation's own where there is room. Throws Status::CannotRun if there is
// none.
void numberBefore(OpId first, std::vector<RecordedOp>& state);

}  // namespace rewarp
