#include "tools/reports/stuck_threads.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/base/words.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/simulator/instructions/mbarrier.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp {
namespace {

std::string laneOfHostThread(schema::Ending::ThreadStop::Reader thread) {
  return thread.getThread() != 0 ? fmt::format("host thread {}", thread.getThread())
                                 : fmt::format("OS thread {}", thread.getOsId());
}

StuckHostThread stuckWhenRecorded(schema::Ending::Reader ending, schema::Ending::ThreadStop::Reader thread) {
  std::vector<std::string> doing;
  if (thread.hasCall()) doing.push_back((thread.getPolls() ? "polling with " : "in ") + text(thread.getCall()));
  if (thread.getCallback() != 0) doing.push_back(fmt::format("in the callback of operation {}", thread.getCallback()));
  for (const std::uint32_t stream : thread.getAwaits()) doing.push_back(fmt::format("waits for stream {}", stream));
  for (const auto other : ending.getThreads()) {
    if (thread.getLockHolder() != 0 && other.getOsId() == thread.getLockHolder())
      doing.push_back("waits for a mutex of " + laneOfHostThread(other));
  }
  if (doing.empty()) doing.emplace_back("in no CUDA call");
  const auto frame = thread.hasCall() ? callerFrame(thread.getStack()) : ownFrameOf(thread.getStack());
  const auto python = pythonFrame(thread.getPython());
  Site site;
  site.description = "when recorded, " + describeThread(ending, thread);
  site.source = {text(frame.getFile()), frame.getLine()};
  site.python = {text(python.getFile()), python.getLine()};
  return {laneOfHostThread(thread), fmt::format("{}", fmt::join(doing, ", ")), site};
}

std::string atLineOf(const Site& site) {
  return site.source.line == 0 ? "" : fmt::format(", line {}", site.source.line);
}

// One lane for each GPU thread that is asked for. It is named after the thread's warp, where that tells them apart.
class WarpLanes {
 public:
  explicit WarpLanes(const Program& program) : program_(program) {}

  // `group` is that of which the thread is the first.
  Json& laneOf(const Site& site, const StuckSite* group = nullptr) {
    const auto key = std::tuple(site.work(), site.gpuThread->block, site.gpuThread->thread);
    const auto [entry, isNew] = indices_.try_emplace(key, lanes.size());
    if (isNew) lanes.push_back({{"lane", nameFor(site, group)}});
    return lanes[entry->second];
  }

  Json lanes = Json::array();

 private:
  std::string nameFor(const Site& site, const StuckSite* group) {
    const auto id = program_.find(site.work());
    if (!id || !program_.vertex(*id).work.isLaunch()) return site.gpuThread->describe();
    const auto launch = program_.vertex(*id).work.getLaunch();
    const std::uint64_t block = cpu::numberIn(cpu::shapeOf(launch.getGrid()), site.gpuThread->block);
    const std::uint64_t thread = cpu::numberIn(cpu::shapeOf(launch.getBlock()), site.gpuThread->thread);
    std::string name = fmt::format("block {}, warp {}", block, thread / cpu::kLanes);
    if (group != nullptr && group->blocks > 1) {
      name = fmt::format("block {} and {} more", block, group->blocks - 1);
    } else if (group != nullptr && group->threads > cpu::kLanes) {
      name += " and more";
    }
    if (names_.insert(name).second) return name;
    return fmt::format("block {}, thread {} of {}", block, thread, nameOf(site.work()));
  }

  const Program& program_;
  std::map<std::tuple<WorkKey, std::array<std::uint32_t, 3>, std::array<std::uint32_t, 3>>, std::size_t> indices_;
  std::set<std::string> names_;
};

void addStuckWarps(const std::vector<StuckSite>& groups, WarpLanes& warps) {
  std::set<WorkKey> launches;
  for (const StuckSite& group : groups) {
    if (!group.site.gpuThread) continue;
    launches.insert(group.site.work());
    const std::string count = group.threads == 1 ? "" : fmt::format("{} threads ", group.threads);
    warps.laneOf(group.site, &group)["stuck"] = count + describe(group.doing) + atLineOf(group.site);
  }
  for (const StuckSite& group : groups) {
    if (!group.site.gpuThread || !group.writer || !group.writer->gpuThread || !launches.contains(group.writer->work()))
      continue;
    Json& writer = warps.laneOf(*group.writer);
    writer["did"] = "last write" + atLineOf(*group.writer);
    const Json name = writer["lane"];
    warps.laneOf(group.site)["writer"] = name;
  }
}

}  // namespace

std::vector<bool> behindHang(const Program& program, const Finding& hang) {
  std::vector<VertexId> stuck;
  const auto take = [&](const Site& site) {
    const auto id = program.find(site.work());
    if (!id || !isOfProgram(site, program)) return;
    // A host callback does begin. What never comes is its end, the next vertex.
    const bool hasEnd = program.vertex(*id).work.isCallback() && *id + 1 < program.size();
    stuck.push_back(hasEnd ? *id + 1 : *id);
  };
  std::ranges::for_each(hang.sites, take);
  std::ranges::for_each(hang.get<HangDetails>().stuck, take, &StuckSite::site);
  std::vector<bool> behind(program.size());
  for (std::vector<VertexId> open = stuck; !open.empty();) {
    const auto successors = program.successors(open.back());
    open.pop_back();
    for (const VertexId next : successors) {
      if (behind[next]) continue;
      behind[next] = true;
      open.push_back(next);
    }
  }
  for (const VertexId id : stuck) behind[id] = false;
  return behind;
}

std::vector<StuckHostThread> stuckHostThreads(const Program& program, const Finding& hang) {
  const std::vector<bool> behind = behindHang(program, hang);
  for (VertexId id = 0; id < program.size(); ++id) {
    if (!behind[id] || program.vertex(id).point != Point::Submit) continue;
    Site call = siteOf(program, id);
    call.description = "cannot return from " + call.description;
    return {{fmt::format("host thread {}", call.thread), "in " + program.describe(id), call}};
  }
  const auto ending = program.trace().ending();
  std::set<std::uint32_t> holders;
  for (const auto thread : ending.getThreads()) holders.insert(thread.getLockHolder());
  std::vector<StuckHostThread> threads;
  for (const auto thread : ending.getThreads()) {
    const bool waits = thread.hasCall() || thread.getCallback() != 0 || thread.getLockHolder() != 0;
    if (waits || (thread.getOsId() != 0 && holders.contains(thread.getOsId())))
      threads.push_back(stuckWhenRecorded(ending, thread));
  }
  return threads;
}

std::string describeAwaitedWord(const StuckSite& group) {
  if (group.word.empty()) return {};
  std::string place = group.shared ? fmt::format("byte {} of shared memory", group.word.begin)
                                   : fmt::format("the word at {:#x}", group.word.begin);
  if (!group.value) return place;
  const bool isPhase = group.doing == StuckGroup::Doing::AwaitsPhase;
  return place + ", which holds " + (isPhase ? cpu::describeMemoryBarrier(*group.value) : std::to_string(*group.value));
}

Json lastLanesOf(const Program& program, const HangDetails& hang, const std::vector<StuckHostThread>& hosts) {
  WarpLanes warps(program);
  addStuckWarps(hang.stuck, warps);
  Json lanes = std::move(warps.lanes);
  if (const std::uint64_t blocks = hang.unstartedBlocks; blocks > 0)
    lanes.push_back({{"lane", counted(blocks, "other block")}, {"stuck", "no room to start"}});
  for (const StuckHostThread& host : hosts) lanes.push_back({{"lane", host.lane}, {"stuck", host.doing}});
  return lanes;
}

}  // namespace rewarp
