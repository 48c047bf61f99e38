#pragma once

#include "replayer/fuzz/finding_identity.h"

namespace rewarp {

// What users call a baseline: the findings that they know of, each with how often one run may have it.
// docs/known-findings.md describes the file.
//
// Unlike suppressions, these steer no campaign. A run with them makes the same schedules as the run that they were
// taken from, so it confirms and clears the same candidates, and each pair of sites comes out as it did then. They
// only keep known races from being merged with new ones, and are taken out of the report at the end.
class KnownFindings {
 public:
  KnownFindings() = default;
  // Throws Status::BadFile.
  explicit KnownFindings(const std::string& path);

  // All that one run showed. A bug that several runs show still counts once.
  void addRun(const std::vector<FindingIdentity>& identities);
  std::string format() const;
  std::size_t size() const { return counts_.size(); }
  bool hasRaces() const;

  // Takes out and returns those that are known. They must be all of one run's, since alike ones are counted.
  std::vector<Finding> takeFrom(std::vector<Finding>& findings) const;
  // Whether it would be known if it were the only one.
  bool resembles(const Finding& finding) const;

 private:
  std::vector<bool> whichAreKnown(std::span<const Finding> findings) const;

  std::map<FindingIdentity, std::uint64_t> counts_;
  mutable Sources sources_{std::vector<std::string>()};
};

}  // namespace rewarp
