#include "replayer/diff/arguments.h"

#include <cmath>

#include "format/model/names.h"
#include "replayer/diff/data_difference.h"
#include "replayer/diff/parameter_types.h"

namespace rewarp::diff {
namespace {

Both<ByteView> argumentsOf(const Recordings& recordings, const StepPair& pair) {
  return {view(recordings[0]->program().vertex(pair.steps[0]).work.getLaunch().getParameters()),
          view(recordings[1]->program().vertex(pair.steps[1]).work.getLaunch().getParameters())};
}

Both<ByteView> partOfBoth(const Both<ByteView>& bytes, Range place) {
  return {bytes[0].subspan(place.begin, place.size()), bytes[1].subspan(place.begin, place.size())};
}

std::uint64_t numberIn(ByteView bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

bool isDouble(const Both<ByteView>& bytes) {
  return std::ranges::all_of(bytes, [](ByteView one) { return isLikelyFloat(loadUnaligned<double>(one.data())); });
}

// An output may well lie elsewhere, with other leftovers in it.
bool pointsToOutput(const StepPair& pair, const Both<std::uint64_t>& words) {
  return std::ranges::any_of(pair.writes, [&](const Piece& piece) {
    return (piece.changes || !piece.isGuessed) && (piece.bytes[0].holds(words[0]) || piece.bytes[1].holds(words[1]));
  });
}

// Such as an address with a tag, or one in units of 16 bytes, as descriptors have them.
bool movesWithMemory(const StepPair& pair, const Both<std::uint64_t>& words) {
  const auto isShiftOf = [&](const Piece& piece) {
    const auto shift = static_cast<std::int64_t>(piece.bytes[1].begin - piece.bytes[0].begin);
    const auto apart = static_cast<std::int64_t>(words[1] - words[0]);
    return apart == shift || apart == shift / 16;
  };
  const bool areLarge = std::min(words[0], words[1]) > UINT32_MAX;
  return areLarge && words[0] != words[1] &&
         (std::ranges::any_of(pair.reads, isShiftOf) || std::ranges::any_of(pair.writes, isShiftOf));
}

// The number that a change is a part of.
struct Field {
  std::size_t parameter = 0;
  Parameter whole;
  Range place;
  ElementType type{};
};

Field fieldOf(const Recordings& recordings, const StepPair& pair, Range place) {
  const std::vector<Parameter> parameters = parametersOf(recordings[0]->program(), pair.steps[0]);
  const auto holder = std::ranges::find_if(parameters, [&](const Parameter& one) { return one.bytes.contains(place); });
  Field field{static_cast<std::size_t>(holder - parameters.begin()), *holder, place, elementTypeNamed(holder->type)};
  if (field.type != ElementType::UNKNOWN && sizeOf(field.type) == place.size()) return field;
  const Both<ByteView> arguments = argumentsOf(recordings, pair);
  const Range aligned = Range::sized(place.begin / 8 * 8, 8);
  const bool mayBeWide = holder->bytes.contains(aligned) && aligned.end <= arguments[0].size();
  // A small integer is no half of a double.
  const bool isSmall = place.size() == 4 && numberIn(partOfBoth(arguments, place)[0]) >> 24 == 0 &&
                       numberIn(partOfBoth(arguments, place)[1]) >> 24 == 0;
  const auto isFloat = [&](Range word) { return guessType(partOfBoth(arguments, word)) == ElementType::FLOAT32; };
  const bool mayBeDouble = mayBeWide && !isSmall && isDouble(partOfBoth(arguments, aligned));
  // The upper half of a double looks like a float too, but its lower half changes with it, and looks like none.
  const Range lower = Range::sized(aligned.begin, 4);
  const bool isHalfOfDouble = mayBeDouble && !isFloat(lower) &&
                              !std::ranges::equal(partOfBoth(arguments, lower)[0], partOfBoth(arguments, lower)[1]);
  if (place.size() == 4 && isFloat(place) && !isHalfOfDouble) {
    field.type = ElementType::FLOAT32;
  } else if (mayBeDouble) {
    field.type = ElementType::FLOAT64;
    field.place = aligned;
  } else {
    field.type = place.size() == 8 ? ElementType::INT64 : place.size() == 4 ? ElementType::INT32 : ElementType::UINT8;
    if (place.size() == 2) field.type = ElementType::INT16;
  }
  return field;
}

}  // namespace

std::vector<ArgumentChange> changedArguments(const Recordings& recordings, const StepPair& pair) {
  const Both<ByteView> arguments = argumentsOf(recordings, pair);
  const Program& program = recordings[0]->program();
  const auto function =
      program.graph().objects().function(program.vertex(pair.steps[0]).work.getLaunch().getFunction());
  std::vector<ArgumentChange> changes;
  for (const auto parameter : function.getParameters()) {
    const Range whole = Range::sized(parameter.getOffset(), parameter.getSize()).clippedTo({0, arguments[0].size()});
    for (Range place{whole.begin, whole.begin}; place.end < whole.end;) {
      const auto wordsOfSize = [&](std::uint64_t size) {
        place.end = std::min(place.begin + size, whole.end);
        const Both<ByteView> bytes = partOfBoth(arguments, place);
        return Both<std::uint64_t>{numberIn(bytes[0]), numberIn(bytes[1])};
      };
      place.begin = place.end;
      Both<std::uint64_t> words = wordsOfSize(place.begin % 8 == 0 ? 8 : 4);
      const Both<bool> areAddresses = {place.size() == 8 && recordings[0]->mayBeAddress(words[0]),
                                       place.size() == 8 && recordings[1]->mayBeAddress(words[1])};
      if (areAddresses[0] && areAddresses[1]) {
        const auto rewiring = std::ranges::find(pair.rewirings, place.begin, &Rewiring::offset);
        if (rewiring != pair.rewirings.end() && !(rewiring->isToInput && pointsToOutput(pair, words)))
          changes.push_back({place, rewiring->address, true});
        continue;
      }
      if (place.size() == 8 && recordings[0]->isTexture(words[0]) && recordings[1]->isTexture(words[1])) continue;
      if (movesWithMemory(pair, words)) continue;
      if (whole.size() != 8 && !areAddresses[0] && !areAddresses[1]) words = wordsOfSize(4);
      if (words[0] != words[1]) changes.push_back({place, words[1]});
    }
  }
  return changes;
}

Bytes withChanges(const Recordings& recordings, const StepPair& pair, std::span<const ArgumentChange> changes) {
  if (changes.empty()) return {};
  const ByteView own = argumentsOf(recordings, pair)[0];
  Bytes arguments(own.begin(), own.end());
  for (const ArgumentChange& change : changes)
    std::memcpy(&arguments[change.place.begin], &change.value, change.place.size());
  return arguments;
}

double distanceOf(const Recordings& recordings, const StepPair& pair, const ArgumentChange& change) {
  if (change.isRewiring) return INFINITY;
  const Both<ByteView> bytes = partOfBoth(argumentsOf(recordings, pair), change.place);
  return relativeDistance(change.place.size() == 8 && isDouble(bytes) ? ElementType::FLOAT64 : guessType(bytes), bytes);
}

std::string describeChange(const Recordings& recordings, const StepPair& pair, const ArgumentChange& change) {
  const Field field = fieldOf(recordings, pair, change.place);
  const Both<ByteView> bytes = partOfBoth(argumentsOf(recordings, pair), field.place);
  Both<std::string> values;
  bool isPointer = false;
  for (const int side : {0, 1}) {
    const std::uint64_t word = numberIn(bytes[side]);
    const bool isAddress = field.place.size() == 8 && recordings[side]->isNamed(word);
    values[side] = isAddress ? "a pointer to " + describeAddress(recordings[side]->program(), pair.steps[side], word)
                             : textOfElement(field.type, bytes[side].data());
    isPointer |= isAddress;
  }
  const bool isWhole = field.place == field.whole.bytes;
  const bool isTyped = isPointer || elementTypeNamed(field.whole.type) == field.type;
  return fmt::format("parameter {}{}{}{} is {}", field.parameter,
                     field.whole.type.empty() ? "" : fmt::format(" ({})", briefName(field.whole.type)),
                     isWhole ? "" : fmt::format(" at byte {}", field.place.begin - field.whole.bytes.begin),
                     isTyped ? "" : fmt::format(", read as {},", nameOf(field.type)), inEach(recordings, values));
}

}  // namespace rewarp::diff
