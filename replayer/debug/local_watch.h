#pragma once

#include "replayer/debug/expression.h"

namespace rewarp::debug {

// A watchpoint on local variables of one thread. They may have no address, so it compares the expression's value after
// each instruction of that thread. It is silent wherever the names mean other variables, or none.
class LocalWatch {
 public:
  // Nothing if the expression is rather about global or shared memory, or an address. Throws Status::Usage.
  static std::optional<Breakpoint> plan(const Scope& scope, const std::string& text, bool reads);

  LocalWatch(StoppedReplay& replay, const Breakpoint& breakpoint);
  // To be called at each moment.
  std::optional<Hit> checkLastMoment();

 private:
  struct Sample {
    std::optional<Bytes> bytes;  // nothing if it is not set yet
    std::string text;
  };

  std::optional<Sample> sample() const;
  bool mayChange() const;

  StoppedReplay& replay_;
  const Breakpoint& breakpoint_;
  Expression expression_;
  std::optional<Sample> last_;
  bool mayHaveChanged_;
};

}  // namespace rewarp::debug
