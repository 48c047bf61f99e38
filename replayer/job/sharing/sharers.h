#pragma once

#include <deque>

#include "format/container/trace_reader.h"
#include "replayer/job/rank_log.h"
#include "replayer/job/sharing/relocation.h"

namespace rewarp {

// One of the processes that a joint trace is made of.
struct Sharer {
  // A handle that it made or opened.
  struct Handle {
    std::uint64_t key = 0;
    bool imports = false;
    Range memory;  // it has one of these three
    std::uint32_t event = 0;
    std::uint32_t physical = 0;
    std::size_t definition = 0;  // the place of its object's among the operations
  };

  Sharer(const RankLog& of, TraceStart start, std::uint32_t number, std::uint32_t ofCount, RangeMap<bool>& taken);

  // Of an object, a thread or a note in the joint trace.
  std::uint32_t idOf(std::uint32_t own) const;
  // Of the last operation up to that one, or 0.
  OpId operationOf(OpId own) const;
  // On the host's clock.
  std::uint64_t timeOf(std::uint64_t stamp) const { return trace.header().getStartedMonotonicNs() + stamp; }
  bool startsFromSnapshot() const { return stateSize > 0; }
  const RecordedOp& snapshot() const { return operations[stateSize - 1]; }

  const RankLog& log;
  const TraceReader trace;
  const std::uint32_t index;
  const std::uint32_t count;
  std::vector<RecordedOp> operations;
  std::size_t stateSize = 0;  // how many of those build the initial state
  std::vector<Handle> handles;
  Relocation relocation;
  std::vector<OpId> jointIds;  // of `operations`
};

// Processes that are joined by handles.
class Sharers {
 public:
  struct Export {
    const Sharer* process = nullptr;
    const Sharer::Handle* handle = nullptr;
    std::uint64_t jointAddress = 0;
  };

  // Throws Status::CannotRun if they cannot be one trace.
  Sharers(const std::vector<const RankLog*>& logs, const std::vector<TraceStart>& starts);
  Sharers(const Sharers&) = delete;

  std::deque<Sharer>& all() { return all_; }
  const std::deque<Sharer>& all() const { return all_; }
  // Null if no trace here made that handle.
  const Export* exportOf(std::uint64_t key) const;
  // Of a handle that has an export. An import may be larger than that, by rounding.
  Range commonPartOf(const Sharer::Handle& handle) const;
  // Where physical memory was first exported, by the process that made it. Null unless it is shared among these.
  const Export* originOf(const Sharer& process, std::uint32_t physical) const;
  // Counts one process's release of such memory. True if it is the last that any of them will make.
  bool release(const Export& origin) { return --holders_.at(&origin) == 0; }

 private:
  void findOrigins();

  std::deque<Sharer> all_;
  std::unordered_map<std::uint64_t, Export> exports_;
  std::map<std::pair<const Sharer*, std::uint32_t>, const Export*> origins_;
  std::unordered_map<const Export*, std::size_t> holders_;
};

}  // namespace rewarp
