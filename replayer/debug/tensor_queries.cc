// What whole tensors and buffers hold.
#include <fmt/format.h>

#include <cmath>

#include "format/base/numbers.h"
#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/debug/arrays.h"
#include "replayer/debug/queries.h"
#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kMatchesListed = 20;
constexpr std::uint64_t kMostMatchesListed = 65536;

template <class Visit>
void forEachElement(const Scope& scope, const Array& array, Visit visit) {
  const std::uint64_t size = array.type.size();
  std::uint64_t place = 0;
  readElements(scope, array, [&](ByteView bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += size)
      visit(place++, Value::fromBytes(array.type, bytes.subspan(at)));
  });
}

struct Statistics {
  // Elements of one class.
  struct Class {
    std::uint64_t count = 0;
    std::uint64_t first = 0;

    void add(std::uint64_t place) { first = count++ == 0 ? place : first; }
  };
  struct Extreme {
    Value value;
    double number = 0;
    std::uint64_t place = 0;
  };

  Class nans;
  Class plusInfinities;
  Class minusInfinities;
  std::uint64_t finite = 0;
  std::uint64_t zeros = 0;
  long double sum = 0;
  Extreme least;
  Extreme greatest;

  void add(std::uint64_t place, const Value& value) {
    const double number = value.asReal();
    if (std::isnan(number)) return nans.add(place);
    if (std::isinf(number)) return (number > 0 ? plusInfinities : minusInfinities).add(place);
    if (finite == 0 || number < least.number) least = {value, number, place};
    if (finite == 0 || number > greatest.number) greatest = {value, number, place};
    ++finite;
    zeros += number == 0;
    sum += number;
  }
};

Statistics statisticsOf(const Scope& scope, const Array& array) {
  Statistics statistics;
  forEachElement(scope, array, [&](std::uint64_t place, const Value& value) { statistics.add(place, value); });
  return statistics;
}

void sayHeading(QueryContext& context, const Array& array) {
  const StoppedReplay& replay = context.scope.replay;
  if (array.tensor == nullptr) {
    return context.say("{} of {} at {}{}", counted(array.count(), "value"), array.type.name(),
                       describeAddress(array.address), replay.placeInTensor(array.address));
  }
  const Block& tensor = *array.tensor;
  context.say("{}: {} at {:#x}", replay.describe(tensor), formatBytes(tensor.bytes.size()), tensor.bytes.begin);
  if (replay.tensorAt(tensor.bytes.begin) == &tensor) return;
  context.say("It is not live here, but from operation {}{}: these are the bytes at its address now.", tensor.madeAt,
              tensor.freedAt == Block::kNever ? " on" : fmt::format(" to {}", tensor.freedAt - 1));
}

void saySummary(QueryContext& context) {
  if (context.query.argument.empty()) fail(Status::Usage, "`summary` takes a tensor or a buffer: see `info tensors`");
  const Array array = arrayOf(context.scope, parseExpression(context.query.argument)(context.scope));
  const Statistics statistics = statisticsOf(context.scope, array);
  sayHeading(context, array);
  if (statistics.finite > 0) {
    context.say("range: {} at {} to {} at {}", statistics.least.value.format(), array.indexOf(statistics.least.place),
                statistics.greatest.value.format(), array.indexOf(statistics.greatest.place));
    context.say("mean: {:.7g}{}", static_cast<double>(statistics.sum / statistics.finite),
                statistics.finite < array.count() ? fmt::format(" of the {} that are finite", statistics.finite) : "");
  }
  context.say("zeros: {} of {}", statistics.zeros, array.count());
  if (!array.type.isFloating()) return;
  const auto sayClass = [&](const char* name, const Statistics::Class& found) {
    context.say("{}: {}{}", name, found.count, found.count > 0 ? ", the first at " + array.indexOf(found.first) : "");
  };
  sayClass("NaN", statistics.nans);
  sayClass("+inf", statistics.plusInfinities);
  sayClass("-inf", statistics.minusInfinities);
}

// BUFFER if CONDITION; or with no `if`, a condition that begins with a comparison or a test.
std::pair<std::string, std::string> splitSearch(const std::string& text) {
  if (const auto [what, condition] = splitAtWord(text, "if"); condition) return {what, *condition};
  for (std::size_t at = 1; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const bool compares = rest.starts_with('<') || (rest.starts_with('>') && text[at - 1] != '-') ||
                          rest.starts_with("==") || rest.starts_with("!=");
    const bool tests =
        text[at - 1] == ' ' && (rest.starts_with("is") || rest.starts_with("!is") || rest.starts_with("abs"));
    if (compares || tests) return {withoutBlanks(text.substr(0, at)), std::string(rest)};
  }
  fail(Status::Usage,
       "`search` takes a tensor or a buffer and a condition, such as `isnan`, `> 1e4` or `if $_ % 2 == 1`");
}

// Puts in the element where the condition leaves it out.
std::string withElement(std::string condition) {
  if (condition.find("$_") != std::string::npos) return condition;
  if (condition.find_first_of("<>=") == 0 || condition.starts_with("!=")) return "$_ " + condition;
  const std::size_t name = condition.starts_with('!') ? 1 : 0;
  const std::size_t end = std::min(condition.find_first_not_of("abcdefghijklmnopqrstuvwxyz", name), condition.size());
  if (end == name || condition.substr(end).starts_with('('))
    fail(Status::Usage, "the condition must speak of the element, which is $_");
  return condition.insert(end, "($_)");
}

void searchArray(QueryContext& context) {
  const std::string& format = context.query.format;
  const std::uint64_t listed = format.empty() ? kMatchesListed : parseNumber(format).value_or(UINT64_MAX);
  if (listed > kMostMatchesListed)
    fail(Status::Usage, "`search/N` lists up to {} elements, not {}", kMostMatchesListed, format);
  const auto [what, condition] = splitSearch(context.query.argument);
  const Expression holds = parseExpression(withElement(condition));
  const Array array = arrayOf(context.scope, parseExpression(what)(context.scope));

  Scope scope = context.scope;
  const auto test = [&](const Value& value) {
    scope.element = value;
    return scope.load(holds(scope)).isTrue();
  };
  // An expression is slow, and a narrow type has few values.
  std::vector<std::optional<bool>> known(array.type.size() <= 2 ? 1 << 16 : 0);
  std::vector<std::string> lines;
  std::uint64_t matches = 0;
  forEachElement(scope, array, [&](std::uint64_t place, const Value& value) {
    if (!known.empty() && !known[value.bits]) known[value.bits] = test(value);
    if (!(known.empty() ? test(value) : *known[value.bits]) || matches++ >= listed) return;
    lines.push_back(
        fmt::format("{} = {}  at {}", array.indexOf(place), value.format(), describeAddress(array.addressOf(place))));
  });
  sayHeading(context, array);
  std::ranges::move(lines, std::back_inserter(context.answer.lines));
  context.say("{} of {} match{}.", matches, array.count(),
              matches > listed ? fmt::format("; `search/N` lists more than {}", listed) : "");
}

// Each word of the filter must be part of the line, but for `nonfinite`, which looks at the values.
void sayTensors(QueryContext& context) {
  const StoppedReplay& replay = context.scope.replay;
  const BlockHistory& blocks = replay.program.blocks();
  if (blocks.all().empty()) return context.say("The trace knows of no tensors: `info memory` lists its allocations.");
  std::vector<std::string> words;
  for (std::string rest = context.query.argument; !rest.empty();)
    std::tie(words.emplace_back(), rest) = splitFirstWord(rest);
  const bool wantsNonFinite = std::erase(words, "nonfinite") > 0;

  std::vector<const Block*> live = blocks.liveIn({0, UINT64_MAX}, replay.time());
  std::ranges::sort(live, {}, [&](const Block* block) { return replay.numberOf(*block); });
  std::uint64_t bytes = 0;
  for (const Block* block : live) {
    const std::string description = blocks.describe(*block);
    const auto isInIt = [&](const std::string& word) { return description.find(word) != std::string::npos; };
    if (!std::ranges::all_of(words, isInIt)) continue;
    std::string found;
    if (wantsNonFinite) {
      if (!isFloating(block->type) || !replay.buffers.covers(block->bytes)) continue;
      const Statistics statistics = statisticsOf(context.scope, arrayOf(*block));
      const std::uint64_t infinities = statistics.plusInfinities.count + statistics.minusInfinities.count;
      if (statistics.nans.count + infinities == 0) continue;
      found = fmt::format(": {} NaN, {} infinite", statistics.nans.count, infinities);
    }
    context.say("#t{:<6} {:#x}  {:>10}  {}{}", replay.numberOf(*block), block->bytes.begin,
                formatBytes(block->bytes.size()), description, found);
    bytes += block->bytes.size();
  }
  context.say("{} of {} live tensors, with {}.", context.answer.lines.size(), live.size(), formatBytes(bytes));
}

}  // namespace

QueryHandlers tensorQueries() {
  return {{Query::Kind::Tensors, sayTensors}, {Query::Kind::Summary, saySummary}, {Query::Kind::Search, searchArray}};
}

}  // namespace rewarp::debug
