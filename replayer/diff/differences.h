// The findings of `diff`, in words.
#pragma once

#include "replayer/diff/data_difference.h"
#include "replayer/fuzz/known_findings.h"
#include "replayer/fuzz/suppressions.h"

namespace rewarp::diff {

// Where a difference starts: a step of each recording, or of one.
struct Origin {
  Both<std::optional<VertexId>> steps{};
  std::size_t position = SIZE_MAX;  // in the first recording's order

  bool operator==(const Origin&) const = default;
};

struct Difference {
  std::size_t position = SIZE_MAX;
  Finding finding;
};

// A finding with A's site and then B's.
Difference differenceAt(const Recordings& recordings, const Origin& origin, std::string summary,
                        std::vector<std::string> facts = {});
// The summary goes on with how many elements differ.
Difference differenceIn(const Recordings& recordings, const Origin& origin, const std::string& what,
                        const DataDifference& data);
void addFact(Difference& difference, std::string fact);

// Both have a step, but these are not alike.
Difference otherWork(const Recordings& recordings, const Origin& origin);
// One has `count` steps that the other lacks. The other's step, if there is one, is that with which it goes on.
Difference extraWork(const Recordings& recordings, const Origin& origin, int side, std::size_t count);

// Differences that the user has suppressed or knows of. The comparison goes on behind them, as it does behind drift.
class KnownDifferences {
 public:
  KnownDifferences(const Recordings& recordings, const Suppressions& suppressions, const KnownFindings& known)
      : recordings_(recordings), suppressions_(suppressions), known_(known) {}

  // Whether it is one of those. The first of each line is kept.
  bool admit(const Difference& difference);
  // Whether one that was admitted is from the same lines.
  bool covers(const Origin& origin) const;
  const std::vector<Finding>& findings() const { return findings_; }

 private:
  const Recordings& recordings_;
  const Suppressions& suppressions_;
  const KnownFindings& known_;
  std::vector<Finding> findings_;
};

}  // namespace rewarp::diff
