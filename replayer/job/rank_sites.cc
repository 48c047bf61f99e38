#include "replayer/job/rank_sites.h"

#include <fmt/core.h>

#include "format/base/error.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "replayer/core/program.h"
#include "replayer/job/origins.h"

namespace rewarp {
namespace {

Site siteWithFrames(const RankLog& log, schema::Frame::Reader call, capnp::List<schema::Frame>::Reader python) {
  Site site;
  site.rank = log.rank;
  site.call = {text(call.getFile()), call.getLine()};
  site.source = site.call;
  site.python = {text(pythonFrame(python).getFile()), pythonFrame(python).getLine()};
  return site;
}

using Wanted = std::function<bool(const RecordedOp&, const Posting::Head&)>;

Site findSite(const RankLog& log, const std::string& who, const Wanted& isWanted) {
  const TraceReader trace(log.path);
  CollectiveWalker walker;
  std::optional<Site> found;
  const CollectiveWalker::Visit visit = [&](const CollectiveWalker::Queued& queued) {
    const auto call = std::ranges::find_if(queued.calls, [&](const auto& head) { return isWanted(queued.op, head); });
    if (found || call == queued.calls.end()) return;
    const Operation::Reader op = queued.op.get();
    const auto native = trace.site(op.getSite());
    const auto python = trace.site(op.getPythonSite());
    const std::string origin = python.size() > 0 ? explainOrigin(native, python) : originOfCollective(native, python);
    Site& site = found.emplace(siteWithFrames(log, lineOfCollective(native), python));
    site.operation = queued.op.id;
    site.node = queued.node;
    site.stream = op.getStream();
    site.thread = op.getThread();
    site.rank = log.rank.value_or(call->rank);
    site.description = fmt::format("{}: {} ({}){}", who, nameOf(site.work()),
                                   describeCollective(queued.work.getCalls()[call - queued.calls.begin()]),
                                   origin.empty() ? "" : " from " + origin);
  };
  trace.forEachOperation([&](const RecordedOp& op) {
    walker.apply(op, visit);
    return !found;
  });
  if (!found) fail(Status::BadFile, "{} has changed since it was read", log.path);
  return *found;
}

}  // namespace

Site siteOfCall(const JobTraces& job, const Side& side, std::uint64_t sequence, const std::string& who) {
  return findSite(*job.member(side).log, who, [&](const RecordedOp&, const Posting::Head& head) {
    return head.number == CallNumber{side.channel, sequence} && head.side() == side.index;
  });
}

Site siteOfOperation(const RankLog& log, OpId operation, const std::string& who) {
  return findSite(log, who, [&](const RecordedOp& op, const Posting::Head&) { return op.id == operation; });
}

Site whereaboutsOf(const RankLog& log, const std::string& who) {
  using Kind = schema::Ending::Kind;
  const auto ending = log.ending.get();
  std::optional<schema::Ending::ThreadStop::Reader> chosen;
  for (const auto thread : ending.getThreads()) {
    // PyTorch's autograd thread makes collectives too, but only the thread that called `backward` has the user's line.
    const auto worthOf = [&](auto one) {
      return std::tuple(pythonFrame(one.getPython()).hasFile(),
                        one.getThread() == log.callingThread && log.callingThread != 0, one.getThread() != 0);
    };
    if (thread.getProcess() == 0 && (!chosen || worthOf(thread) > worthOf(*chosen))) chosen = thread;
  }
  const bool hasEnded = ending.getKind() != Kind::HANG && ending.getKind() != Kind::CUT;
  if (!chosen) {
    Site site;
    site.rank = log.rank;
    site.description = fmt::format("{} has ended: {}", who, describeEnding(ending));
    return site;
  }
  const bool isInCall = chosen->hasCall() || chosen->hasLastCall();
  Site site = siteWithFrames(log, isInCall ? callerFrame(chosen->getStack()) : ownFrameOf(chosen->getStack()),
                             chosen->getPython());
  site.thread = chosen->getThread();
  site.description =
      fmt::format("{}: {}{}", who, describeThread(ending, *chosen), hasEnded ? "; then " + describeEnding(ending) : "");
  return site;
}

Site siteOfHead(const RankLog& log, schema::Ending::StreamStop::Reader stream) {
  const std::string origin = explainOrigin(stream.getStack(), stream.getPython());
  Site site = siteWithFrames(log, callerFrame(stream.getStack()), stream.getPython());
  site.operation = stream.getFirst();
  site.stream = stream.getStream();
  site.kernel = text(stream.getKernel());
  site.description =
      fmt::format("{}: {}{}", nameRanks({&log}), describeFirstWork(stream), origin.empty() ? "" : " from " + origin);
  return site;
}

std::string nameOf(CallNumber number) {
  return fmt::format("{} {}", number.channel.isPointToPoint() ? "message" : "collective", number.sequence + 1);
}

std::string lineOf(const Site& site) {
  const SourceLine& at = site.python.file.empty() ? site.call : site.python;
  return at.file.empty() ? "" : fmt::format("{}:{}", at.file, at.line);
}

}  // namespace rewarp
