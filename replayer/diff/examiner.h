#pragma once

#include "replayer/diff/arguments.h"
#include "replayer/diff/code_comparison.h"
#include "replayer/diff/differences.h"
#include "replayer/diff/provenance.h"

namespace rewarp::diff {

// What it means where a pair's results have other hashes.
enum class Verdict : std::uint8_t {
  Addresses,  // they hold pointers, and are otherwise alike
  Leftovers,  // bytes beside them differ, which neither step changes
  Drifted,    // they descend from a kernel that varies by itself
  Other,      // they are other data, which counts if it has an effect
};

// Input that differs, and not by drift.
struct Suspect {
  Both<Range> bytes;
  Both<Writer> writers;
  Origin origin;
  std::size_t source = kNoPair;  // the pair at that origin, if its result is what differs
};

// Why do the results of a launch differ, or what does a copy hand to the host?
struct Question {
  std::size_t pair = 0;
  std::vector<Suspect> suspects{};
  bool isDrifted = false;      // some other input is
  bool isOnlyOfInput = false;  // an earlier difference is known, and only one that is earlier still matters
  double tolerance = 0;        // for numbers that the host may have made from drifted outputs
};

struct Answer {
  Verdict verdict = Verdict::Drifted;
  std::optional<Difference> difference{};
};

// Answers questions by runs, many in each.
//
// It first looks at the bytes in both recordings. Whatever then differs in a launch's arguments and input is tried in
// place: the first recording's launch is run with the second's bytes. That needs no equal history, so it works as well
// once a job has drifted. Results themselves are compared only where nothing has drifted.
class Examiner {
 public:
  Examiner(const Recordings& recordings, const std::vector<StepPair>& pairs);

  // The first always gets an answer. Those behind a difference may get none.
  std::vector<std::optional<Answer>> answer(const std::vector<Question>& questions);
  // What the look at one would move.
  std::uint64_t costOf(const Question& question) const;
  // Whether there is nothing to try, as for most launches once a job has drifted.
  bool isSettledByDrift(const Question& question);

  bool isKnownToVary(VertexId launch) const { return varying_.contains(functionOf(launch)); }
  // Runs a few launches of each kernel among them again, with their threads in other orders.
  void tryForVariation(const std::vector<VertexId>& launches);
  void noteVarying(VertexId launch) { varying_.try_emplace(functionOf(launch), launch); }
  // A launch of each, by function.
  const std::map<std::uint32_t, VertexId>& varying() const { return varying_; }
  // Launches of the first recording whose differences could not be tried, or were put down to the host.
  const std::set<VertexId>& untried() const { return untried_; }
  const std::set<VertexId>& tolerated() const { return tolerated_; }

 private:
  struct Case;

  std::uint32_t functionOf(VertexId launch) const;
  Origin originOf(std::size_t pair) const;
  bool wantsResult(const Question& question) const;
  void look(std::vector<Case>& cases);
  void siftInput(Case& one);
  void siftResult(Case& one);
  std::optional<Inspection> substitutionOf(const Case& one, std::span<const ArgumentChange> changes,
                                           const std::function<bool(const Suspect&)>& wanted) const;
  // Returns how many of them the run has dealt with.
  std::size_t substitute(std::vector<Case>& cases);
  std::optional<Difference> narrow(const Case& one);
  Difference blameInput(const Case& one, const Origin& origin);
  Difference blameArguments(const Case& one, std::span<const ArgumentChange> changes) const;
  std::string effectOf(const Case& one, const InspectionResult& result) const;
  Answer judgeCopy(const Case& one);
  Answer judgeLaunch(const Case& one);
  Answer judgeResult(const Case& one);
  // Behind the steps.
  std::vector<Contents> resultOf(std::size_t pair);

  const Recordings& recordings_;
  const std::vector<StepPair>& pairs_;
  CodeComparison code_;
  std::map<std::uint32_t, VertexId> varying_;
  std::set<VertexId> triedForVariation_;
  std::set<VertexId> untried_;
  std::set<VertexId> tolerated_;
};

// Of those that it writes.
inline bool isOtherResult(const Piece& piece) { return piece.differs && (piece.changes || !piece.isGuessed); }

}  // namespace rewarp::diff
