#include "tools/cli/debugger/session.h"

#include "format/base/numbers.h"
#include "format/base/words.h"
#include "replayer/debug/words.h"
#include "tools/reports/replay_report.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kMostContributions = 16;

std::string nameOfBreakpoint(std::uint64_t number, const Breakpoint& breakpoint, const char* event = "") {
  const char* kind = breakpoint.kind != Breakpoint::Kind::Access ? "Breakpoint"
                     : !breakpoint.reads                         ? "Watchpoint"
                     : breakpoint.writes                         ? "Access watchpoint"
                                                                 : "Read watchpoint";
  return fmt::format("{} {}{}: {}", kind, number, event, breakpoint.label);
}

}  // namespace

History& Session::history() { return history_ ? *history_ : history_.emplace(makeHistory_()); }

void Session::printLines(const std::vector<std::string>& lines) const {
  for (const std::string& line : lines) print(line);
}

void Session::select(const std::optional<GpuThread>& thread, std::optional<std::uint32_t> level) {
  view_.focus = thread;
  view_.level = level;
}

Answer Session::ask(Query query) {
  query.view = view_;
  Answer answer = history().ask(query);
  if (answer.view) {
    view_ = *answer.view;
    listFrom_.clear();
  }
  return answer;
}

void Session::show(Query::Kind kind, const std::string& argument, const std::string& format) {
  const Answer answer = ask({kind, kind == Query::Kind::List && argument.empty() ? listFrom_ : argument, format});
  printLines(answer.lines);
  if (!answer.continuation.empty()) listFrom_ = answer.continuation;
}

void Session::showStop(const std::string& format) {
  listFrom_.clear();
  show(hasEditor_ ? Query::Kind::Ending : Query::Kind::Where, {}, format);
  for (const Query& display : displays_) {
    try {
      show(Query::Kind::Print, display.argument, display.format);
    } catch (const Error& error) {
      print(fmt::format("{} = <{}>", display.argument, error.what()));
    }
  }
}

void Session::addBreakpoint(Query::Kind kind, const std::string& argument, bool once) {
  const Breakpoint breakpoint = ask({kind, argument}).breakpoints.at(0);
  print(nameOfBreakpoint(keepBreakpoint(breakpoint, once), breakpoint));
}

std::uint64_t Session::keepBreakpoint(Breakpoint breakpoint, bool once) {
  breakpoints_[++lastNumber_] = {std::move(breakpoint), once};
  return lastNumber_;
}

void Session::deleteBreakpoints(const std::string& numbers) {
  if (numbers.empty()) breakpoints_.clear();
  for (std::string rest = numbers, word; !rest.empty();) {
    std::tie(word, rest) = splitFirstWord(rest);
    if (breakpoints_.erase(parseNumber(word).value_or(0)) == 0) fail(Status::Usage, "there is no breakpoint {}", word);
  }
}

void Session::listBreakpoints() const {
  for (const auto& [number, user] : breakpoints_) print(nameOfBreakpoint(number, user.breakpoint));
  if (breakpoints_.empty()) print("No breakpoints or watchpoints.");
}

void Session::addDisplay(const std::string& argument, const std::string& format) {
  show(Query::Kind::Print, argument, format);
  displays_.push_back({Query::Kind::Print, argument, format});
}

// At the prompt, another thread's access never takes the focus away.
void Session::reportHit(const Hit& hit) {
  printLines(hit.lines);
  if (hit.source) view_.source = hit.source;
  if (!hit.thread) return;
  cause_ = hit.thread;
  if (hit.isOfFocus || !view_.focus || hasEditor_) {
    view_.focus = hit.thread;
    view_.level = hit.level;
  } else {
    print(fmt::format("The focus stays. `focus here` moves it to {}.", hit.thread->describe()));
  }
}

void Session::reportEnd() {
  if (history().stop().isEnd) stop_ = {StopCause::Kind::End};
  const std::optional<GpuThread> culprit = history().stop().culprit;
  const bool isFocus =
      culprit && view_.focus && culprit->block == view_.focus->block && culprit->thread == view_.focus->thread;
  reportHit({.thread = culprit, .isOfFocus = isFocus});
}

bool Session::move(std::vector<Breakpoint> own, bool backwards) {
  Search search{std::move(own), view_.focus};
  std::vector<std::uint64_t> numbers(search.breakpoints.size());
  const bool continues = search.breakpoints.empty();
  for (const auto& [number, user] : breakpoints_) {
    numbers.push_back(number);
    search.breakpoints.push_back(user.breakpoint);
    search.breakpoints.back().choosesThread &= continues;  // a step stays with its thread
  }
  stop_ = {StopCause::Kind::Step};
  view_.level.reset();
  cause_.reset();
  Stop stop;
  if (backwards) {
    if (!search.breakpoints.empty()) stop.hits = history().findLast(search, history().now());
    history().seek(stop.hits.empty() ? 0 : stop.hits.front().moment);
    if (stop.hits.empty()) {
      print("This is the start of the replay.");
      stop_ = {StopCause::Kind::Start};
    }
  } else {
    const std::size_t handedOver = history().handOverCount();
    const auto forgetMoments = kj::defer([&] {
      if (history().handOverCount() != handedOver) accesses_.clear();
    });
    stop = history().runOn(search);
  }

  bool stepped = !stop.hits.empty();
  for (const Hit& hit : stop.hits) {
    if (const auto user = breakpoints_.find(numbers[hit.breakpoint]); user != breakpoints_.end()) {
      if (!hasEditor_) print(nameOfBreakpoint(user->first, user->second.breakpoint, " is hit"));
      const bool watches = user->second.breakpoint.kind == Breakpoint::Kind::Access;
      stop_->kind = watches ? StopCause::Kind::Watchpoint : StopCause::Kind::Breakpoint;
      stop_->breakpoints.push_back(user->first);
      if (user->second.once) breakpoints_.erase(user);
      stepped = false;
    }
    reportHit(hit);
  }
  if (stop.isEnd) reportEnd();
  if (stop.isEnd && stop.passedOver > 0 && continues) {
    print(fmt::format("Other warps came to a breakpoint {}. After `focus none`, any thread stops there.",
                      counted(stop.passedOver, "time")));
  }
  return stepped && !stop.isEnd;
}

void Session::restart() { seekTo(0, std::nullopt); }

void Session::proceed(bool backwards) {
  move({}, backwards);
  showStop();
}

void Session::step(Step step, std::uint64_t count) {
  stop_ = {StopCause::Kind::Step};
  for (; count > 0; --count) {
    std::vector<Breakpoint> breakpoints = ask({.kind = Query::Kind::Step, .step = step}).breakpoints;
    if (!breakpoints.empty() && !move(std::move(breakpoints), step.backwards)) break;
    if (count > 1) history().checkInterrupt();
  }
  showStop(step.size == Step::Size::Statement ? "i" : "");
}

void Session::runUntil(const std::string& argument) {
  move(ask({Query::Kind::Until, argument}).breakpoints, false);
  showStop();
}

void Session::seekTo(Moment moment, const std::optional<GpuThread>& thread) {
  stop_ = {StopCause::Kind::Jump};
  view_.level.reset();
  history().seek(moment);
  cause_ = thread;
  if (thread) view_.focus = thread;
}

void Session::goTo(const std::string& argument) {
  std::optional<Moment> moment = argument == "start" ? 0 : argument == "end" ? kNever : parseNumber(argument);
  if (!moment) {
    const Answer answer = ask({Query::Kind::Goto, argument});
    moment = answer.moment ? *answer.moment : history().runOn({answer.breakpoints}).moment;
  }
  seekTo(*moment, std::nullopt);
  reportEnd();
  showStop();
}

void Session::whoWrote(const std::string& argument) {
  findWriter(ask({Query::Kind::Watch, argument}).breakpoints.at(0));
}

void Session::findWriter(const Breakpoint& watched) {
  contributions_.clear();
  const Moment from = history().now();
  const std::vector<Hit> hits = history().findLast({{watched}}, from);
  if (hits.empty()) {
    history().seek(from);
    return print(fmt::format("Nothing before this moment wrote {}.", watched.label));
  }
  seekTo(hits.front().moment, hits.front().thread);
  printLines(hits.front().lines);
  if (hits.front().source) view_.source = hits.front().source;
  std::vector<Contribution> parts;
  if (const std::optional<WorkKey> collective = hits.front().collective)
    parts = contributionsTo(rank_().job(), rank_().log(), *collective, watched.place.bytes.begin, kMostContributions);
  for (const Contribution& part : parts) {
    print(part.log == nullptr
              ? fmt::format("It comes from {}, whose call is in no trace here.", part.who)
              : fmt::format("It comes from {:#x} on {}, by its {}.", part.address, part.who, nameOf(part.work)));
  }
  if (parts.size() == 1 && parts.front().log != nullptr) return followContribution(parts.front(), watched);
  if (parts.size() > 1) print("`rank N` goes on to what wrote that rank's part.");
  contributions_ = std::move(parts);
  reduced_ = watched;
  showStop();
}

// Addresses and operations mean nothing in another rank's trace.
void Session::noteNewRank() {
  print(fmt::format("Now debugging {}{}.", nameRanks({&rank_().log()}),
                    breakpoints_.empty() && displays_.empty() ? "" : ", without the breakpoints and displays"));
  history_.reset();
  breakpoints_.clear();
  displays_.clear();
  accesses_.clear();
  contributions_.clear();
  finding_.reset();
  examine_ = nullptr;
  view_ = {};
  cause_.reset();
  stop_ = {StopCause::Kind::Start};
}

void Session::followContribution(const Contribution& contribution, Breakpoint watched) {
  if (contribution.log != &rank_().log()) {
    rank_().choose(*contribution.log);
    noteNewRank();
  }
  watched.place.bytes = Range::sized(contribution.address, watched.place.bytes.size());
  watched.shown = watched.place.bytes;
  watched.label = fmt::format("{:#x}", contribution.address);
  seekTo(0, std::nullopt);
  history().runOn({{{.kind = Breakpoint::Kind::Operation, .work = contribution.work}}});
  findWriter(watched);
}

void Session::goToRank(const std::string& argument) {
  if (argument.empty()) return print(fmt::format("This is {}.", nameRanks({&rank_().log()})));
  const std::optional<std::uint64_t> rank = parseNumber(argument);
  if (!rank) fail(Status::Usage, "`rank` takes a number, not \"{}\"", argument);
  const std::string who = fmt::format("rank {}", *rank);
  const auto part = std::ranges::find(contributions_, who, &Contribution::who);
  if (part != contributions_.end() && part->log != nullptr) return followContribution(Contribution(*part), reduced_);
  rank_().choose(*rank);
  noteNewRank();
  showStop();
}

void Session::focus(const std::string& argument) {
  if (argument == "none") {
    view_.focus.reset();
    view_.level.reset();
  } else if (argument == "here") {
    if (!cause_) fail(Status::Usage, "no GPU thread caused the last stop");
    view_.focus = cause_;
    view_.level.reset();
  } else if (!argument.empty()) {
    const Answer answer = ask({Query::Kind::Focus, argument});
    if (!answer.view) return printLines(answer.lines);
  }
  print(view_.focus ? fmt::format("The focus is on {}.", view_.focus->describe())
                    : "There is no focus: the next thread to stop gets it.");
  if (!view_.focus || argument.empty()) return;
  stop_ = {StopCause::Kind::Jump};
  showStop();
}

const std::optional<Finding>& Session::finding() {
  if (examine_) {
    finding_ = examine_();
    examine_ = nullptr;
  }
  return finding_;
}

void Session::showFinding() {
  if (!finding()) return print("This order shows no finding.");
  printLines(findingLines(*finding_));
}

void Session::startAtFinding() {
  showFinding();
  if (!finding_) return;
  if (finding_->kind() == FindingKind::Race) return goToAccess(0);
  if (finding_->isHangOrFault()) return goTo("end");
  const Stop stop = history().runOn({{{Breakpoint::Kind::WrongOutput}}});
  for (const Hit& hit : stop.hits) reportHit(hit);
  if (stop.hits.empty() && !finding_->sites.empty() && finding_->sites.front().gpuThread)
    goToSite(finding_->sites.front());
  stop_ = {StopCause::Kind::Finding};
  showStop();
}

// To where its thread first comes to its line. A GPU stops before the launch, as it may take long to hand that over.
void Session::goToSite(const Site& site) {
  seekTo(0, std::nullopt);
  const bool hasLaunch = !history().runOn({{{.kind = Breakpoint::Kind::Operation, .work = site.work()}}}).hits.empty();
  const ThreadSite& thread = *site.gpuThread;
  if (!hasLaunch || !history().engine().stepsThreads || thread.file.empty()) return;
  ask({Query::Kind::Focus, ThreadSite{thread.block, thread.thread, {}, 0}.describe()});
  const Answer planned = ask({.kind = Query::Kind::BreakAtLine, .line = {thread.file, thread.line}});
  for (const Hit& hit : history().runOn({planned.breakpoints, view_.focus}).hits) reportHit(hit);
}

void Session::goToAccess(std::size_t index) {
  if (!finding() || finding_->kind() != FindingKind::Race)
    fail(Status::Usage, "there is no race: give the schedule of one with --schedule");
  if (accesses_.empty() && isInsideKernel(*finding_)) history_.reset();  // it may not watch that launch yet
  if (accesses_.empty()) accesses_ = findAccesses(history(), *finding_);
  const AccessPoint& access = accesses_.at(index);
  seekTo(access.moment, access.thread);
  stop_ = {StopCause::Kind::Finding};
  print(fmt::format("At the {} access, a {}. `{}` goes to the other.", index == 0 ? "first" : "second",
                    nameOf(access.site.access), index == 0 ? "second" : "first"));
  showStop(access.thread ? "i" : "");
}

}  // namespace rewarp::debug
