#include "replayer/values/nan_witness.h"

#include "kernels/instrumentation/probe.h"

namespace rewarp::first_nan {
namespace {

constexpr std::chrono::seconds kTimeOfOneBlock{20};
constexpr std::size_t kFewestCoefficients = 6;

struct InputElement {
  std::uint64_t base = 0;
  std::uint64_t address = 0;
  ElementType type{};
};

std::vector<InputElement> elementsAtSamePlace(const Step& step, const Values& values) {
  const std::uint64_t index = (values.address - values.piece.base) / sizeOf(values.piece.type);
  std::vector<InputElement> elements;
  for (const Piece& piece : step.found) {
    const std::uint64_t address = piece.base + index * sizeOf(piece.type);
    if (piece.role == Piece::Role::Read && piece.type != ElementType::UNKNOWN &&
        piece.bytes.meets(Range::sized(address, 1)) && elements.size() + 1 < probe::kWatches)
      elements.push_back({piece.base, address, piece.type});
  }
  return elements;
}

const ThreadSite* firstAccessTo(const Observation& seen, std::uint64_t address, bool writes) {
  const auto found = std::ranges::find_if(seen.firstAccesses, [&](const FirstAccess& access) {
    return access.address == address && access.writes == writes;
  });
  return found == seen.firstAccesses.end() ? nullptr : &found->site;
}

std::optional<NonFiniteOrigin> instructionIn(const Outcome& outcome, WorkKey launch) {
  const auto seen = outcome.seen.find(launch);
  if (seen == outcome.seen.end() || seen->second.nonFinite.empty()) return std::nullopt;
  return seen->second.nonFinite.front();
}

// Those that pick an infinity all have a polynomial, or build on the processor's exponential and logarithm.
bool mayHaveMathFunction(std::string_view ptx) {
  std::set<std::string_view> literals;
  for (const std::string_view start : {" 0f", " 0d"}) {
    for (std::size_t at = ptx.find(start); at != std::string_view::npos; at = ptx.find(start, at + 1))
      literals.insert(ptx.substr(at, ptx.find_first_of(",;", at) - at));
  }
  const auto has = [&](std::string_view word) { return ptx.find(word) != std::string_view::npos; };
  return literals.size() >= kFewestCoefficients || has("ex2.") || has("lg2.") || has("call");
}

// The CPU engine runs just the block that writes the element.
std::optional<NonFiniteOrigin> instructionByHandOver(Surveyor& surveyor, const Link& link, const ThreadSite& writer) {
  const auto launch = surveyor.vertexOf(link.step).work.getLaunch();
  if (!HandOverCode(surveyor.program()).refusalOf(launch.getFunction()).empty()) return std::nullopt;
  const WorkKey work = surveyor.keyOf(link.step);
  const std::uint64_t block =
      (std::uint64_t{writer.block[2]} * launch.getGrid().getY() + writer.block[1]) * launch.getGrid().getX() +
      writer.block[0];
  RunRequest request;
  request.schedule.handOvers = {{work, {block}}};
  request.handOverUse = HandOverUse::Trial;
  request.longestTrial = kTimeOfOneBlock;
  request.watch.instead[work].nonFiniteAt = {link.values.address};
  return instructionIn(surveyor.run(std::move(request), link.step), work);
}

}  // namespace

Witness witnessOf(Surveyor& surveyor, const Link& link) {
  const WorkKey work = surveyor.keyOf(link.step);
  const std::vector<InputElement> elements = elementsAtSamePlace(surveyor.flow()[link.step], link.values);
  const bool isOnCpu = surveyor.context().engine().seesEveryAccess;
  RunRequest request;
  Watch& watch = request.watch.instead[work];
  watch.addresses = {link.values.address};
  if (isOnCpu) watch.nonFiniteAt = watch.addresses;
  for (const InputElement& element : elements) {
    if (element.address != link.values.address) watch.addresses.push_back(element.address);
    request.inspections.push_back({.kind = Inspection::Kind::Read,
                                   .work = work,
                                   .bytes = RangeSet::of(Range::sized(element.address, sizeOf(element.type)))});
  }
  const Outcome outcome = surveyor.run(std::move(request), link.step);

  Witness witness;
  const std::string_view ptx = surveyor.flow().ptxOf(link.step);
  witness.mayHaveMathLiterals = ptx.empty() || ptx.find("0f7F800000") != std::string_view::npos ||
                                ptx.find("0d7FF0000000000000") != std::string_view::npos;
  witness.hasOwnInfinity = !ptx.empty() && witness.mayHaveMathLiterals && !mayHaveMathFunction(ptx);
  witness.instruction = instructionIn(outcome, work);
  const auto seen = outcome.seen.find(work);
  const ThreadSite* writer =
      seen == outcome.seen.end() ? nullptr : firstAccessTo(seen->second, link.values.address, true);
  if (writer == nullptr) return witness;
  witness.writer = *writer;
  for (const InspectionResult& result : outcome.inspected) {
    const InputElement& element = elements.at(result.inspection);
    const ThreadSite* reader = firstAccessTo(seen->second, element.address, false);
    if (reader != nullptr && reader->block == writer->block && reader->thread == writer->thread)
      witness.samePlace[element.base] = valueOf(element.type, result.bytes.data());
  }
  if (!isOnCpu) witness.instruction = instructionByHandOver(surveyor, link, *writer);
  // In a reduction, the thread that stores the value need not be the one that made it.
  const ThreadSite& maker = witness.instruction ? witness.instruction->first.site : *writer;
  if (maker.block != writer->block || maker.thread != writer->thread) witness.samePlace.clear();
  return witness;
}

}  // namespace rewarp::first_nan
