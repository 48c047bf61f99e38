// One file under reports/ for each format.
#pragma once

#include "replayer/analysis/sources.h"
#include "replayer/core/program.h"
#include "tools/reports/gathered.h"

namespace rewarp {

std::string htmlReport(const std::vector<SavedRun>& runs, Sources& sources);
std::string sarifReport(const std::vector<SavedRun>& runs, Sources& sources);
std::string junitReport(const std::vector<SavedRun>& runs);

// In the JSON of Chrome's trace events, piece by piece. Several traces share one axis of time.
class PerfettoFile {
 public:
  // What each trace's part goes on from.
  struct Shared {
    std::function<void(std::string_view)> write;
    std::uint64_t startUnixNs = 0;
    std::uint64_t traces = 0;
    std::uint64_t tracks = 0;
    std::uint64_t lastId = 0;
    const char* separator = "\n";
  };

  // `startUnixNs` is that of the earliest trace.
  PerfettoFile(std::function<void(std::string_view)> write, std::uint64_t startUnixNs);

  // `name` leads those of its tracks, and may be empty. The findings must have a site in that trace.
  void add(const Program& program, const std::string& name, const std::vector<SavedFinding>& findings);
  void finish();

 private:
  Shared shared_;
};

}  // namespace rewarp
