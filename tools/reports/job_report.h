#pragma once

#include "replayer/job/lineup.h"
#include "replayer/job/sharing/runnable_job.h"
#include "tools/reports/replay_report.h"

namespace rewarp {

// Makes one report of what several traces showed. Ranks run the same code, so what several find counts once.
class JobReport {
 public:
  // `stopReason` is why its run ended before its trace, or empty.
  void addRank(const RankLog& log, Report report, const std::string& stopReason = {});
  // After the job's ranks. It lines them up, and leaves out what their runs have shown in more detail.
  void addJob(const RunnableJob& runnable);
  void addFinding(const JobTraces& job, Finding finding);
  void addNote(std::string note) { report_.notes.push_back(std::move(note)); }
  void addRuns(std::uint64_t runs) { runs_ += runs; }

  // Fills in the traces of `context`, and its stop reason if it has none.
  Report finish(ReportContext& context);

 private:
  using Ranks = std::vector<const RankLog*>;

  // Texts in the order of their coming, with the ranks that have each.
  class RankTexts {
   public:
    void add(const std::string& text, const RankLog& log);
    void removeThoseStarting(std::string_view start);
    // Each is led by its ranks, unless all have it.
    std::vector<std::string> lines(std::size_t allRanks) const;

   private:
    std::vector<std::pair<std::string, Ranks>> texts_;
  };

  Report report_;
  std::uint64_t runs_ = 0;
  std::vector<TraceResult> traces_;
  std::map<std::string, std::pair<std::size_t, Ranks>> places_;  // of the ranks' findings, by fingerprint
  RankTexts notes_;
  RankTexts gaps_;
  RankTexts endings_;
  RankTexts stops_;
};

}  // namespace rewarp
