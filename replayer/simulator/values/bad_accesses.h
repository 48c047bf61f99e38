#pragma once

#include <deque>
#include <set>

#include "replayer/core/value_trace.h"
#include "replayer/simulator/machine/grid.h"
#include "replayer/simulator/values/global_shadow.h"

namespace rewarp::cpu {

// An array or a block from which pointers derive.
struct Pointee {
  Range bytes;
  std::string_view name{};  // of an array
  // A parameter may point to the end of one block, where the next begins, or be meant to have an offset added. So
  // accesses to these bytes are out of bounds only if the launch also uses the pointer within its own.
  Range doubtful{};
  bool isUsed = false;
};

// The accesses of a run that gave undefined values, which is what origins name. Each is reported once its value is
// used.
//
// A read of undefined memory is common in correct code, so a record is small, and those of one instruction are
// rationed. Beyond its ration an instruction's values get the record of its first such read, by another thread.
//
// Accesses of one line of a kernel, for one cause, are a group, and one bug. A value that depends on several groups
// gets a record that joins theirs, so that neither hides the other.
class BadAccesses {
 public:
  using Report = std::function<void(WorkKey launch, BadAccess access)>;

  struct LaunchFacts {
    WorkKey work;
    Shape grid{};
    Shape block{};
    std::vector<Pointee> pointees;
  };
  // What the accesses of one instruction have in common.
  struct Place {
    BadAccess access;
    U32 group = 0;
    U32 set = 0;
  };
  struct Record {
    const Place* place = nullptr;  // null for one that joins two
    const LaunchFacts* launch = nullptr;
    U64 block = 0;
    U64 address = 0;
    U16 thread = 0;
    U8 size = 0;
    U8 pointee = 0;  // from 1
    bool mayBePadding = false;
    bool mayBeMember = false;
    std::array<Origin, 2> joined{};
  };
  struct Use {
    BadAccess::Use kind{};
    WorkKey by;
    std::function<ThreadSite()> thread{};
    U64 address = 0;
  };

  explicit BadAccesses(Report report) : report_(std::move(report)), records_(1) {}

  // It lasts for the run.
  LaunchFacts& keep(LaunchFacts facts) { return launches_.emplace_back(std::move(facts)); }
  const Place& addPlace(const Kernel& kernel, BadAccess access);
  // How many records one instruction of a launch may take now.
  U32 ration() const { return (kMostRecords - records_.size()) / 32; }
  // kNoOrigin if there is no room.
  Origin add(const Record& record);
  const Record& recordAt(Origin origin) const { return records_[recordOf(origin)]; }
  // Neither is kNoOrigin, and their sets differ.
  Origin join(Origin a, Origin b);

  // Other bits in its place would seldom make it equal by chance, so a control is told the number.
  void noteComparison(Origin origin, U64 number);
  void use(Origin origin, const Use& use);
  // Uses the undefined bytes that kernels have stored in the range, but for padding.
  void useStored(const GlobalShadow& memory, Range range, Use use);
  void endLaunch();

 private:
  U32 setOfGroups(std::vector<U32> groups);
  void report(const Record& record, const Use& use);

  Report report_;
  std::deque<LaunchFacts> launches_;
  std::deque<Place> places_;
  std::vector<Record> records_;
  std::map<std::tuple<const Kernel*, BadAccess::Cause, std::string, U32, std::string>, U32> groups_;
  std::vector<std::vector<U32>> sets_;
  std::map<std::vector<U32>, U32> setNumbers_;
  std::map<std::pair<U32, U32>, Origin> joins_;  // of two sets, since a launch last ended
  std::map<U32, std::set<std::pair<const LaunchFacts*, BadAccess::Use>>> reported_;  // by group
  std::map<std::tuple<const Place*, const LaunchFacts*, U8>, BadAccess> doubtful_;
  std::map<const Place*, U64> comparedWith_;
};

}  // namespace rewarp::cpu
