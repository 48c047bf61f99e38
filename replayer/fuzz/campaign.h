#pragma once

#include "replayer/fuzz/explorer.h"
#include "replayer/fuzz/suppressions.h"

namespace rewarp {

struct CampaignOptions {
  std::uint64_t runs = 50;
  std::uint64_t seed = 0;
  std::uint64_t shard = 0;
  std::uint64_t shards = 1;
  std::uint64_t batch = 8;  // schedules that are drawn before any of their outcomes is known
  Strategy strategy{};
  Focus focus;

  std::uint64_t seedOfRun(std::uint64_t run) const { return drawFrom(seed, run * shards + shard); }
};

// Detects races, tries to confirm each, and spends the runs that are left on other orders.
class Campaign {
 public:
  Campaign(const Program& program, Runs& runs, const LabOptions& lab, CampaignOptions options,
           const Suppressions& suppressions)
      : program_(program), runs_(runs), lab_(lab), options_(std::move(options)), suppressions_(suppressions) {}

  // If `runs` throws, what was found until then stands.
  void run();
  Report report() const;
  std::uint64_t runsMade() const { return runsMade_; }
  // Null before the recorded order has run.
  const Survey* survey() const { return survey_ ? &*survey_ : nullptr; }

 private:
  struct Entry : Suspicion {
    std::size_t flipsTried = 0;
    bool turned = false;  // some run really had the pair in the other order
    bool harms = false;
  };

  Entry* find(const std::string& key);
  void suspect(std::vector<Suspicion> suspicions, const std::vector<Rule>& seenUnder);
  void confirm(Entry& entry, const std::vector<Rule>& rules);
  void add(Finding finding, const Schedule& schedule);
  // A race that causes a hang does not say who waits for what, so both are reported.
  void addIfHang(const Outcome& outcome, const std::vector<Rule>& rules);
  bool isSettled(const Entry& entry) const { return entry.harms || suppressions_.silence(entry.finding); }
  std::vector<Outcome> spend(const std::vector<Trial>& trials);
  bool flipSome();
  bool exploreSome();
  void shrinkSighting(Entry& entry);
  bool showsKernelRace(const Outcome& outcome, const Entry& entry) const;
  bool isExplained(const Outcome& outcome, const std::vector<Rule>& rules, bool confirms);
  void investigate(const Outcome& outcome, std::vector<Rule> rules);

  const Program& program_;
  Runs& runs_;
  const LabOptions& lab_;
  CampaignOptions options_;
  const Suppressions& suppressions_;
  std::optional<Survey> survey_;
  std::optional<Explorer> explorer_;
  std::deque<Entry> entries_;
  std::set<std::string> notes_;
  std::uint64_t runsMade_ = 0;
  std::uint64_t currentRun_ = 1;
  std::uint64_t drawn_ = 0;
};

}  // namespace rewarp
