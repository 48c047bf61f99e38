#pragma once

#include <map>

#include "replayer/core/value_trace.h"
#include "replayer/simulator/values/global_shadow.h"
#include "replayer/simulator/values/rules.h"

namespace rewarp::cpu {

struct Launch;

// For a launch in which NaNs and infinities are followed in place of undefined values: the records that its origins
// name. Of two origins the lower counts, which is one that was made before one that was loaded, and else the earlier.
class NonFiniteTrail {
 public:
  struct Record {
    NonFiniteStep::Kind kind{};
    std::array<U32, 2> calls{};  // the instruction, and the call in the program's own source that leads to it
    U64 block = 0;
    U32 thread = 0;
    U32 operandCount = 0;
    std::array<double, 3> operands{};
    double result = 0;
    U64 address = 0;
    Origin infinity = kNoOrigin;
  };

  explicit NonFiniteTrail(std::span<const U64> addresses);

  // Once there are too many, an instruction's first record stands for its later ones.
  Origin add(const Record& record);
  static bool wasMade(Origin origin) { return causeSetOf(origin) == 0; }
  void noteStore(Range bytes, const Record& store);
  std::vector<NonFiniteOrigin> results(const Launch& launch, const KernelRules& rules);

  GlobalShadow memory;

 private:
  Origin originAt(U64 address);

  std::vector<Record> records_;
  std::map<std::pair<U32, NonFiniteStep::Kind>, Origin> firstOfInstruction_;
  std::map<U64, std::optional<Record>> stores_;  // the last to each address that is asked for
};

}  // namespace rewarp::cpu
