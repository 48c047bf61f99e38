#pragma once

#include "replayer/values/nan_survey.h"

namespace rewarp::first_nan {

// The NaNs, or the infinities of one sign, in some bytes.
struct Values {
  Piece piece;
  FloatClass kind{};
  std::uint64_t address = 0;  // of one of them
  std::uint64_t count = 0;

  Floats floats() const { return piece.floats(bitOf(kind)); }
};

// All that a scan of those pieces found.
std::vector<Values> valuesIn(const std::vector<Piece>& pieces, const std::vector<FloatScan>& scans);

// A step, and values that it leaves. For an output they are those that it hands to the host.
struct Link {
  StepId step = 0;
  Values values;
  bool isOpaque = false;  // it leaves them in bytes of no known type, so `values` are those that it read
};

// The way of some values from where they begin to an output.
struct Trail {
  enum class Source : std::uint8_t {
    Launch,  // these are the first link
    Collective,
    Fill,
    Upload,
    Snapshot,
    Array,      // a copy from one
    Unwritten,  // the first link reads them, from bytes that nothing wrote
  };

  Source source{};
  std::vector<Link> links;  // the output is the last
  std::optional<Values> unwritten{};
  bool isProven = true;  // no experiment that it called for is missing
};

// Follows values back from an output, by cause.
//
// The survey tells which inputs of a launch hold NaNs or infinities, but not whether those matter: they may be a mask,
// or lie beside what it reads in the same cache line, or be dropped by it. So the tracer first guesses the whole trail,
// taking the likeliest input at each launch. One run then makes an experiment at each doubtful link, in place, so that
// it does not matter if that run drifts. Where an experiment names another input, or none, the trail is guessed anew
// from there.
class Tracer {
 public:
  Tracer(Surveyor& surveyor, const Survey& survey) : surveyor_(surveyor), survey_(survey) {}

  // By what is known so far, with no run.
  Trail guess(const Link& output) const;
  Trail trace(const Link& output);

  // What the launch finds that its values may come from, by falling likelihood.
  struct Suspect {
    enum class Grade : std::uint8_t {
      Untouched,  // the values themselves, which it seems to leave as they were
      Input,
      Leftover,  // in bytes that nothing wrote, or that it does not read
    };
    Values values;
    Grade grade{};
  };
  std::vector<Suspect> suspectsOf(const Link& link) const;
  // An earlier launch that had such values, and wrote opaque bytes which this one reads.
  std::optional<Link> opaqueSourceOf(StepId step, int depth = 0) const;

  // Makes the experiments of these links, in one run.
  void test(const std::vector<Link>& links);
  // As its experiment says, or else as is likeliest. None if the launch makes its values itself.
  std::optional<Suspect> causeOf(const Link& link) const;
  // For each link, whether the launch gives its values whatever floats it reads. It takes one run at most.
  std::vector<bool> areIndependent(const std::vector<Link>& links);

 private:
  struct Verdict {
    bool isKnown = false;  // the experiment could be made
    std::optional<std::size_t> cause{};
    FloatScan::OfClass own{};  // the values that the launch gives from finite input
  };
  using LinkKey = std::tuple<StepId, std::uint64_t, FloatClass>;

  static LinkKey keyOf(const Link& link);
  bool needsExperiment(const Link& link) const;
  std::optional<Inspection> experimentAt(const Link& link, Inspection::Kind kind, std::vector<Floats> inputs) const;
  // These three add to a trail that is still backwards, and give the values to follow next, if there are any.
  std::optional<Values> passLaunch(Link link, Trail& trail, std::vector<Link>& doubtful) const;
  std::optional<Values> passCopy(const Link& link, Trail& trail) const;
  std::optional<Values> passCollective(const Link& link, Trail& trail) const;
  Trail guess(const Link& output, std::vector<Link>& doubtful) const;
  std::vector<Values> valuesFoundBy(StepId step) const;

  Surveyor& surveyor_;
  const Survey& survey_;
  std::map<LinkKey, Verdict> verdicts_;
};

}  // namespace rewarp::first_nan
