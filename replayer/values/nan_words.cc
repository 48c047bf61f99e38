#include "replayer/values/nan_words.h"

#include <fmt/format.h>

#include <cmath>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"

namespace rewarp::first_nan {
namespace {

constexpr std::size_t kMostListedInputs = 6;

std::string nounOf(FloatClass kind) {
  return kind == FloatClass::Nan ? "a NaN" : kind == FloatClass::PlusInfinity ? "an infinity" : "minus infinity";
}

std::string amountOf(FloatClass kind, std::uint64_t count) {
  if (kind == FloatClass::Nan) return counted(count, "NaN");
  return fmt::format("{} {}infinit{}", count, kind == FloatClass::MinusInfinity ? "negative " : "",
                     count == 1 ? "y" : "ies");
}

bool isTensor(const Piece& piece) { return piece.block != nullptr && partOf(piece.block->type) == piece.type; }

std::string holderOf(const Surveyor& surveyor, StepId step, const Piece& piece) {
  const Program& program = surveyor.program();
  if (isTensor(piece)) return program.blocks().describe(*piece.block);
  std::string place = piece.block != nullptr ? "in " + program.blocks().describe(*piece.block)
                                             : allocationAt(program, piece.base, surveyor.vertexOf(step).op->id);
  if (const std::string_view start = "0 bytes into "; place.starts_with(start)) place.replace(0, start.size(), "in ");
  const std::string array =
      piece.type == ElementType::UNKNOWN ? "bytes of no known type" : nameOf(piece.type) + " array";
  return fmt::format("the {} {}", array, place.empty() ? fmt::format("at {:#x}", piece.base) : place);
}

std::string elementOf(const Values& values) {
  if (isTensor(values.piece)) return BlockHistory::describePlace(*values.piece.block, values.address);
  return fmt::format("element {}", (values.address - values.piece.base) / sizeOf(values.piece.type));
}

// Several pieces of one tensor, as one.
struct Input {
  const Piece* piece = nullptr;
  FloatScan scan{};
};

std::vector<Input> inputsOf(const Step& step, const std::vector<FloatScan>& scans) {
  std::vector<Input> inputs;
  for (std::size_t i = 0; i < step.found.size(); ++i) {
    const Piece& piece = step.found[i];
    // Nothing wrote the output of a kernel that reaches it through a tensor map.
    if (piece.role == Piece::Role::Written || (piece.role == Piece::Role::Spanned && !piece.writer)) continue;
    auto input = std::ranges::find(inputs, piece.base, [](const Input& one) { return one.piece->base; });
    if (input == inputs.end()) input = inputs.insert(input, {&piece});
    if (i >= scans.size()) continue;
    input->scan.least = std::min(input->scan.least, scans[i].least);
    input->scan.greatest = std::max(input->scan.greatest, scans[i].greatest);
    for (std::size_t kind = 0; kind < kNonFiniteClasses.size(); ++kind)
      input->scan.nonFinite.at(kind).count += scans[i].nonFinite.at(kind).count;
  }
  std::ranges::stable_partition(inputs, [](const Input& input) { return input.piece->hasFloats(); });
  return inputs;
}

std::string rangeOfScan(const FloatScan& scan) {
  std::vector<std::string> parts;
  if (scan.least == scan.greatest) parts.push_back(fmt::format("{:g}", scan.least));
  if (scan.least < scan.greatest) parts.push_back(fmt::format("{:g} to {:g}", scan.least, scan.greatest));
  for (const FloatClass kind : kNonFiniteClasses) {
    if (scan[kind].count > 0) parts.push_back(amountOf(kind, scan[kind].count));
  }
  return parts.empty() ? "" : fmt::format("; it reads {} there", fmt::join(parts, " and "));
}

void addInputs(const Surveyor& surveyor, const Survey& survey, const Blame& blame, std::vector<std::string>& facts) {
  const StepId step = blame.blamed().step;
  const auto scans = survey.found.find(step);
  const std::vector<Input> inputs =
      inputsOf(surveyor.flow()[step], scans == survey.found.end() ? std::vector<FloatScan>() : scans->second);
  for (const Input& input : std::span(inputs).first(std::min(inputs.size(), kMostListedInputs))) {
    const auto element = blame.witness.samePlace.find(input.piece->base);
    const std::string value =
        element == blame.witness.samePlace.end() ? "" : fmt::format("{:g}, at the same place in ", element->second);
    facts.push_back(
        fmt::format("input: {}{}{}", value, holderOf(surveyor, step, *input.piece), rangeOfScan(input.scan)));
  }
  if (inputs.size() > kMostListedInputs)
    facts.push_back(fmt::format("input: {} more", inputs.size() - kMostListedInputs));
}

void addScalars(const Program& program, schema::Launch::Reader launch, std::vector<std::string>& facts) {
  const auto function = program.graph().objects().function(launch.getFunction());
  const std::vector<std::string> names = parameterTypes(text(function.getName()));
  const ByteView parameters = view(launch.getParameters());
  for (unsigned i = 0; i < names.size() && names.size() == function.getParameters().size(); ++i) {
    const ElementType type = elementTypeNamed(names[i]);
    const auto parameter = function.getParameters()[i];
    if (isFloating(type) && names[i].find('*') == std::string::npos && parameter.getSize() == sizeOf(type) &&
        std::uint64_t{parameter.getOffset()} + sizeOf(type) <= parameters.size())
      facts.push_back(
          fmt::format("input: {:g}, as parameter {}", valueOf(type, &parameters[parameter.getOffset()]), i));
  }
}

std::string describeInstruction(const Witness& witness) {
  const NonFiniteStep& step = witness.instruction->first;
  const std::string result = std::isnan(step.result) ? "NaN" : fmt::format("{:g}", step.result);
  // The operands of a math function's last step would tell nothing.
  const auto& infinity = witness.instruction->infinity;
  const bool isOfMath = witness.mayHaveMathLiterals && (!infinity || infinity->kind == NonFiniteStep::Kind::Constant) &&
                        std::ranges::count(step.operands, INFINITY) > 0;
  switch (step.kind) {
    case NonFiniteStep::Kind::Made:
      if (step.operands.empty() || isOfMath) return fmt::format("`{}` gives {}", step.statement, result);
      return fmt::format("`{}` gives {} from {:g}", step.statement, result, fmt::join(step.operands, " and "));
    case NonFiniteStep::Kind::Loaded:
      return fmt::format("`{}` loads it from {:#x}", step.statement, step.address);
    case NonFiniteStep::Kind::Constant:
      return fmt::format("`{}` takes it from a literal or a parameter", step.statement);
    default:
      return fmt::format("`{}` stores it", step.statement);
  }
}

struct Sentence {
  std::string summary;
  std::string fix;
};

Sentence sentenceOfLaunch(const Blame& blame, const std::string& who) {
  const Values& values = blame.blamed().values;
  const std::string what = nounOf(values.kind);
  const auto& instruction = blame.witness.instruction;
  const bool isOfOwnMask = !blame.witness.mayHaveMathLiterals && instruction && instruction->infinity &&
                           instruction->infinity->kind == NonFiniteStep::Kind::Constant;
  if (blame.link > 0 || isOfOwnMask) {
    return {
        fmt::format("{} makes {} of an infinity that is there on purpose", who, what),
        "keep that infinity out of this arithmetic. For a softmax, leave at least one element of each row unmasked, or "
        "mask with a finite value"};
  }
  if (instruction && instruction->first.kind == NonFiniteStep::Kind::Loaded) {
    return {fmt::format("{} reads {} from memory that rewarp cannot follow", who, what),
            "look at what wrote the bytes that it loads"};
  }
  if (values.kind == FloatClass::Nan && instruction && instruction->first.kind == NonFiniteStep::Kind::Constant) {
    return {fmt::format("{} makes a NaN of an argument or a literal that is one", who),
            "check the numbers that the host passes to this launch"};
  }
  if (values.kind == FloatClass::Nan) {
    return {fmt::format("{} makes a NaN", who),
            "keep its input where the function is defined: no root or logarithm of a negative number, no 0/0, and no "
            "overflow on the way"};
  }
  return {fmt::format("{} makes {}", who, what),
          fmt::format("keep the result within the range of {}: scale, shift or clamp its input, keep a divisor or the "
                      "argument of a logarithm from zero, or use a wider type",
                      nameOf(values.piece.type))};
}

Sentence sentenceOf(const Blame& blame, const std::string& who) {
  const std::string what = nounOf(blame.trail.unwritten.value_or(blame.blamed().values).kind);
  switch (blame.link > 0 ? Trail::Source::Launch : blame.trail.source) {
    case Trail::Source::Launch:
      return sentenceOfLaunch(blame, who);
    case Trail::Source::Collective:
      return {fmt::format("{} comes out of a collective, to which this rank sends none", what),
              "check the other ranks. If none sends one, the reduction overflows"};
    case Trail::Source::Fill:
      return {fmt::format("a memset writes bytes that are {} as {}", what, nameOf(blame.blamed().values.piece.type)),
              "write these elements before they are read, or fill them with zeros"};
    case Trail::Source::Upload:
      return {fmt::format("{} comes in from the host", what), "check the data on the host, before it is uploaded"};
    case Trail::Source::Snapshot:
      return {fmt::format("{} is in the snapshot that the trace starts from", what),
              "it was made earlier: record with a longer window, or from the start"};
    case Trail::Source::Array:
      return {fmt::format("{} is copied out of a CUDA array", what), "look at what wrote the array"};
    default:
      return {fmt::format("{} reads {} from memory that nothing wrote", who, what),
              "write these elements before they are read; `--checks uninitialised` says more"};
  }
}

Site siteOfLink(const Surveyor& surveyor, const Link& link, AccessKind access) {
  Site site = siteOf(surveyor.program(), surveyor.flow()[link.step].vertex);
  site.access = access;
  return site;
}

// The blamed work, and the output.
std::vector<Site> sitesOfBlame(const Surveyor& surveyor, const Blame& blame) {
  const std::vector<Link>& links = blame.trail.links;
  const Witness& witness = blame.witness;
  const VertexId vertex = surveyor.flow()[blame.blamed().step].vertex;
  const ThreadSite* thread = witness.instruction ? &witness.instruction->first.site
                             : witness.writer    ? &*witness.writer
                                                 : nullptr;
  std::vector<Site> sites = {thread != nullptr ? siteOf(surveyor.program(), vertex, *thread)
                                               : siteOf(surveyor.program(), vertex)};
  sites.front().access = blame.trail.unwritten ? AccessKind::Read : AccessKind::Write;
  if (blame.link + 1 < links.size()) sites.push_back(siteOfLink(surveyor, links.back(), AccessKind::Read));
  return sites;
}

void addWay(const Surveyor& surveyor, const Blame& blame, std::vector<std::string>& facts) {
  const std::span<const Link> links = std::span(blame.trail.links).subspan(blame.link);
  const auto whereIs = [&](const Link& link) { return siteOfLink(surveyor, link, {}).description; };
  if (blame.link > 0) facts.push_back("the infinity is from: " + whereIs(blame.trail.links.front()));
  const auto nan = std::ranges::find(links, FloatClass::Nan, [](const Link& link) { return link.values.kind; });
  if (nan != links.begin() && nan != links.end()) facts.push_back("becomes a NaN in: " + whereIs(*nan));
  const std::size_t between = std::max<std::size_t>(links.size(), 2) - 2;
  const std::string way = between == 0 ? "" : fmt::format(", through {}", counted(between, "more operation"));
  facts.push_back(
      fmt::format("reaches the host{}: as {}", way, describeValues(surveyor, links.back().step, links.back().values)));
}

}  // namespace

std::string describeValues(const Surveyor& surveyor, StepId step, const Values& values) {
  return fmt::format("{} in {}, {}at {}", amountOf(values.kind, values.count), holderOf(surveyor, step, values.piece),
                     values.count == 1 ? "" : "the first ", elementOf(values));
}

Finding findingOf(const Surveyor& surveyor, const Survey& survey, const Blame& blame) {
  const Link& link = blame.blamed();
  const Values& values = blame.trail.unwritten ? *blame.trail.unwritten : link.values;
  const Vertex& vertex = surveyor.vertexOf(link.step);
  Finding finding;
  finding.sites = sitesOfBlame(surveyor, blame);
  const Site& site = finding.sites.front();
  const Sentence sentence = sentenceOf(blame, site.kernel.empty() ? "a copy" : briefName(site.kernel));
  const SourceLine& line = site.python.file.empty() ? site.source : site.python;
  finding.summary = sentence.summary + (line.file.empty() ? "" : fmt::format(", at {}:{}", line.file, line.line));
  finding.fix = sentence.fix;
  // A line of Python may launch several kernels, forward and backward. A node may have only its graph's.
  const bool isByLine =
      !site.python.file.empty() && (site.node == kNoNode || vertex.graphNode().getOrigin().getSite() != 0);
  finding.key = fmt::format("{}\n{}:{}\n{}", vertex.work.isCollectives() ? kKeyOfCollective : "nan", line.file,
                            line.line, isByLine ? "" : site.kernel + sentence.summary);

  NanDetails details;
  details.conflict = {.bytes = Range::sized(values.address, sizeOf(values.piece.type)),
                      .allocation = elementOf(values) + " of " + holderOf(surveyor, link.step, values.piece)};
  details.facts.push_back("there: " + amountOf(values.kind, values.count));
  if (blame.witness.instruction) details.facts.push_back("instruction: " + describeInstruction(blame.witness));
  if (vertex.work.isLaunch() && !blame.trail.unwritten) {
    addInputs(surveyor, survey, blame, details.facts);
    addScalars(surveyor.program(), vertex.work.getLaunch(), details.facts);
  }
  addWay(surveyor, blame, details.facts);
  finding.details = std::move(details);
  return finding;
}

}  // namespace rewarp::first_nan
