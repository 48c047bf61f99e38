#include "replayer/analysis/flag_fixes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "replayer/analysis/call_paths.h"

namespace rewarp {
namespace {

// Puts the changes of one fix together. If one of them cannot be an edit, the fix has none.
class FixBuilder {
 public:
  explicit FixBuilder(std::string missing) : fix_{std::move(missing), {}} {}

  void add(const std::string& words, const std::optional<Edit>& edit) {
    fix_.words += (fix_.words.empty() ? "" : "; and ") + words;
    isWhole_ &= edit.has_value();
    if (edit) fix_.edits.push_back(*edit);
  }
  // `code` goes to the place, if there is one.
  void add(const std::string& words, const std::string& code, const std::optional<KernelSource::Place>& place) {
    add(place ? fmt::format("{}, {}", words, place->describe()) : words,
        place ? place->edit(code + ";") : std::nullopt);
  }

  ThreadRaceFix finish() {
    if (!isWhole_) fix_.edits.clear();
    return std::move(fix_);
  }

 private:
  ThreadRaceFix fix_;
  bool isWhole_ = true;
};

std::optional<Edit> widened(const SourceLine& at, KernelSource& source) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kWider = {
      {{"thread_scope_block", "thread_scope_device"},
       {"_SCOPE_BLOCK", "_SCOPE_DEVICE"},
       {"membar.cta", "membar.gl"},
       {".cta", ".gpu"},
       {"_block(", "("}}};
  const std::string_view text = source.outlineOf(at.file).textOfLine(at.line);
  for (const auto& [narrow, wide] : kWider) {
    const std::size_t found = text.find(narrow);
    if (found == std::string_view::npos || text.find(narrow, found + 1) != std::string_view::npos) continue;
    // The whole name, so that the edit says what it does.
    const std::size_t begin = text.find_last_of(" \"(,;{=<:", found) + 1;
    const std::string start(text.substr(begin, found - std::min(begin, found)));
    if (narrow.ends_with('(') && !start.starts_with("atomic") && !start.starts_with("__threadfence")) continue;
    return Edit::replace(at, start + std::string(narrow), start + std::string(wide));
  }
  return std::nullopt;
}

ThreadRaceFix fixOfNarrowScope(const ThreadRace& race, KernelSource& source) {
  const bool bothAtomic = race.first.atomic && race.second.atomic;
  std::vector<SourceLine> lines;
  for (const Landmark* landmark : source.landmarks()) {
    const SourceLine at = ownLineOf(landmark->stack);
    const bool isOfRace = at == ownLineOf(race.first.site.stack) || at == ownLineOf(race.second.site.stack);
    const bool isInKernel =
        !race.first.site.stack.empty() && landmark->stack.back().function == race.first.site.stack.back().function;
    if (landmark->kind == Landmark::Kind::NarrowScope && isInKernel && (isOfRace || !bothAtomic) &&
        std::ranges::count(lines, at) == 0)
      lines.push_back(at);
  }
  ThreadRaceFix fix{
      "no release by the first block reaches the second, and some of the kernel's fences or atomics have the scope of "
      "a block or cluster",
      "order the two with device scope: __threadfence(), and atomics without _block"};
  for (const SourceLine& at : lines) {
    fix.words += (&at == lines.data() ? ", at " : " and ") + briefLine(at);
    if (const std::optional<Edit> edit = widened(at, source)) fix.edits.push_back(*edit);
  }
  if (fix.edits.size() < lines.size()) fix.edits.clear();
  return fix;
}

// The first place behind the read of the flag, so that one fence does for all that follows.
std::optional<KernelSource::Place> placeBehindFlag(const ThreadRace& race, KernelSource& source,
                                                   KernelSource::Group group) {
  const std::vector<KernelSource::Place> places =
      source.placesBetween(source.routeTo(race.flagRead), source.routeTo(race.second.site.stack), group);
  return places.empty() ? std::nullopt : std::optional(places.back());
}

std::string atLineOf(const DeviceStack& stack) { return stack.empty() ? "" : " at " + briefLine(ownLineOf(stack)); }

void addAcquire(const ThreadRace& race, KernelSource& source, FixBuilder& fix) {
  fix.add("add __threadfence() after reading the flag" + atLineOf(race.flagRead), "__threadfence()",
          placeBehindFlag(race, source, std::nullopt));
}

// The last place before the write of the flag, so that one change does for all that precedes.
std::optional<KernelSource::Place> placeBeforeFlag(const ThreadRace& race, KernelSource& source,
                                                   KernelSource::Group group) {
  const std::vector<KernelSource::Place> places =
      source.placesBetween(source.routeTo(race.first.site.stack), source.routeTo(race.flagWrite), group);
  return places.empty() ? std::nullopt : std::optional(places.front());
}

// A fence covers other threads' accesses only if a barrier lies between them and it.
void addRelease(const ThreadRace& race, KernelSource& source, FixBuilder& fix) {
  const DeviceStack& access = race.first.site.stack;
  const bool hasBarrier = std::ranges::any_of(source.landmarks(), [&](const Landmark* landmark) {
    return landmark->kind == Landmark::Kind::BlockBarrier && standsBefore(access, landmark->stack) &&
           standsBefore(landmark->stack, race.flagWrite);
  });
  const bool needsBarrier = !race.firstSetsFlag && !hasBarrier && race.level == Level::Blocks;
  const std::string code = needsBarrier ? "__threadfence(); __syncthreads()" : "__threadfence()";
  fix.add(fmt::format("put {} before setting a flag{}", needsBarrier ? "__threadfence() and __syncthreads()" : code,
                      atLineOf(race.flagWrite)),
          code, placeBeforeFlag(race, source, needsBarrier ? KernelSource::Group(Level::Warps) : std::nullopt));
}

// A release covers its own thread's accesses, so a race of those has another cause.
std::optional<ThreadRaceFix> fixOfEarlyRelease(const ThreadRace& race, KernelSource& source) {
  if (race.firstSetsFlag || race.level != Level::Blocks) return std::nullopt;
  FixBuilder fix("a thread of the first block releases the flag, but no barrier makes it wait for the others");
  fix.add("put __syncthreads() before setting the flag" + atLineOf(race.flagWrite), "__syncthreads()",
          placeBeforeFlag(race, source, Level::Warps));
  if (!race.flagAcquired) addAcquire(race, source, fix);
  return fix.finish();
}

}  // namespace

std::optional<ThreadRaceFix> fixOfHandOver(const ThreadRace& race, KernelSource& source) {
  const bool mayHandOver =
      (race.first.atomic && race.second.atomic) || !race.flagRead.empty() || race.second.site.stack.empty();
  if (race.narrowScope && race.level == Level::Blocks && !race.shared && mayHandOver)
    return fixOfNarrowScope(race, source);
  if (race.lacksAcquire) {
    FixBuilder fix("the first thread's flag was seen, but no fence lies between that and the second access");
    addAcquire(race, source, fix);
    return fix.finish();
  }
  if (race.knownToBlock) {
    FixBuilder fix("a thread of the second block has seen the flag, but no barrier makes the others wait for it");
    fix.add("put __syncthreads() after reading the flag" + atLineOf(race.flagRead), "__syncthreads()",
            placeBehindFlag(race, source, Level::Warps));
    return fix.finish();
  }
  if (race.flagWrite.empty() || !standsBefore(race.first.site.stack, race.flagWrite) ||
      !standsBefore(race.flagRead, race.second.site.stack))
    return std::nullopt;
  if (race.flagReleased) return fixOfEarlyRelease(race, source);
  FixBuilder fix("no fence lies between the first access and the flag that the second thread saw");
  addRelease(race, source, fix);
  if (!race.flagAcquired) addAcquire(race, source, fix);
  return fix.finish();
}

}  // namespace rewarp
