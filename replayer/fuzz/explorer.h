#pragma once

#include "replayer/fuzz/survey.h"

namespace rewarp {

enum class Strategy : std::uint8_t { Mix, Recorded, Serial, Random, Pct, Starve, Directed };
inline constexpr std::array kStrategyNames = {"mix", "recorded", "serial", "random", "pct", "starve", "directed"};

// Draws schedules. Of a few candidates it takes the one that swaps the most pairs of sites not yet seen swapped, and
// each kernel gets whichever treatment it has had least.
class Explorer {
 public:
  Explorer(const Survey& survey, Strategy strategy, std::vector<std::vector<Rule>> hostOrders);

  // Nothing if the seed leads to no order that is new.
  std::optional<std::vector<Rule>> draw(std::uint64_t seed);
  // Its threads are left alone from now on, so that what is known of it hides nothing else.
  void avoid(const std::string& kernel) { kernels_.erase(kernel); }

 private:
  struct Treatment {
    Rule::Kind kind{};
    Level level{};
    std::optional<std::uint32_t> instruction{};
    std::uint64_t uses = 0;
  };
  struct KernelChoices {
    std::vector<VertexId> launches;
    std::vector<Treatment> treatments;
    std::uint64_t uses = 0;
  };

  void listTreatments(KernelChoices& kernel) const;
  std::vector<Rule> orderOfWork(std::uint64_t seed, std::set<std::uint64_t>& swaps) const;
  void treatKernels(std::uint64_t seed, std::vector<Rule>& rules);
  void treat(VertexId launch, const Treatment& treatment, std::uint64_t seed, std::vector<Rule>& rules) const;

  const Survey& survey_;
  const Program& program_;
  Strategy strategy_;
  std::vector<std::vector<Rule>> hostOrders_;
  std::vector<std::uint32_t> streams_;
  std::map<WorkKey, std::uint64_t> sites_;
  std::map<std::string, KernelChoices> kernels_;
  std::set<std::uint64_t> seenSwaps_;
  std::set<std::uint64_t> seenSchedules_;
};

}  // namespace rewarp
