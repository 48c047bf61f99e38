#pragma once

#include "replayer/analysis/report.h"

namespace rewarp {

// Patterns of findings to leave out, as a file lists them. docs/known-findings.md describes it.
class Suppressions {
 public:
  struct Entry {
    std::uint64_t line = 0;
    std::string text;     // without its comment
    bool isUsed = false;  // it has matched something that `suppresses` was asked about
  };

  Suppressions() = default;
  // Throws Status::BadFile, naming the line, for anything else.
  explicit Suppressions(const std::string& path);

  bool suppresses(const Finding& finding) const;
  // Drops what it silences, and counts it.
  void apply(Report& report) const;
  std::vector<Entry> entries() const;

 private:
  struct Line {
    std::optional<FindingKind> kind;  // none means any
    bool onlySameValue = false;
    std::string pattern;
    std::string uncut;  // with what looks like a comment, since a path may have " #" in it
    mutable Entry entry;

    bool matches(const Finding& finding) const;
  };

  std::vector<Line> lines_;
};

}  // namespace rewarp
