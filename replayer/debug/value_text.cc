#include "replayer/debug/value_text.h"

#include <fmt/format.h>

#include "replayer/debug/arrays.h"
#include "replayer/debug/members.h"

namespace rewarp::debug {
namespace {

// Of one value with all that is in it.
constexpr std::uint64_t kMostElementsShown = 200;
constexpr std::uint64_t kMostPartsShown = 2000;
constexpr std::size_t kDeepestShown = 20;

class ValuePrinter {
 public:
  ValuePrinter(const Scope& scope, char letter) : scope_(scope), letter_(letter) {}

  std::string print(const Value& value, std::size_t depth) {
    value.requireAvailable();
    if (!value.count && value.type.isScalar()) {
      const Value loaded = scope_.load(value);
      return scalar(loaded) +
             (loaded.type.pointers > 0 && letter_ == 0 ? scope_.replay.placeInTensor(loaded.bits) : "");
    }
    if (depth >= kDeepestShown) return "{...}";
    if (value.count) return value.type.isScalar() ? numbers(value) : elements(value, depth);
    return structOf(value) != nullptr ? members(value, depth) : wideNumber(value);
  }

  std::string printOrExplain(const Value& value, std::size_t depth) try {
    return value.whyUnavailable != nullptr ? fmt::format("<{}>", value.whyUnavailable) : print(value, depth);
  } catch (const Error& error) {
    return fmt::format("<{}>", error.what());
  }

 private:
  std::string scalar(const Value& value) const {
    const DataType* type = value.type.plain();
    if (type == nullptr || letter_ != 0) return value.format(letter_);
    for (const DataType::Enumerator& enumerator : type->enumerators) {
      if (Value{value.type, static_cast<std::uint64_t>(enumerator.value)}.asInteger() == value.asInteger())
        return enumerator.name;
    }
    const bool isLetter = type->name == "char" && value.asInteger() >= ' ' && value.asInteger() <= '~';
    return value.format() + (isLetter ? fmt::format(" '{}'", static_cast<char>(value.bits)) : "");
  }

  static std::string listOf(std::vector<std::string> shown, std::uint64_t count) {
    if (count > shown.size()) shown.push_back(fmt::format("... {} in all", count));
    return fmt::format("{{{}}}", fmt::join(shown, ", "));
  }

  std::string numbers(const Value& value) {
    const Array array =
        value.tensor != nullptr ? arrayOf(*value.tensor) : Array{value.type, *value.address, {*value.count}};
    std::vector<std::string> shown;
    const auto add = [&](std::uint64_t address, std::uint64_t count) {
      const std::uint64_t size = array.type.size();
      const Bytes bytes = scope_.replay.read(scope_.placeOf(Range::sized(address, size * count)));
      for (std::size_t at = 0; at < bytes.size(); at += size)
        shown.push_back(scalar(Value::fromBytes(array.type, ByteView(bytes).subspan(at))));
    };
    const std::uint64_t count = std::min(array.count(), elementsLeft_);
    elementsLeft_ -= count;
    if (array.strides.empty() && count > 0) add(array.address, count);
    while (shown.size() < count) add(array.addressOf(shown.size()), 1);
    return listOf(std::move(shown), array.count());
  }

  std::string elements(const Value& array, std::size_t depth) {
    const bool isOfArrays = array.type.plain()->kind == DataType::Kind::Array;
    std::vector<std::string> shown;
    while (shown.size() < *array.count && elementsLeft_ > 0 && takePart()) {
      elementsLeft_ -= isOfArrays ? 0 : 1;
      shown.push_back(print(Value::at(array.type, *array.address + shown.size() * array.type.size()), depth + 1));
    }
    return listOf(std::move(shown), *array.count);
  }

  std::string members(const Value& object, std::size_t depth) {
    using Role = DataType::Member::Role;
    const DataType& type = *structOf(object);
    if (type.isDeclaration) return "<incomplete type>";
    std::vector<std::string> shown;
    for (const DataType::Member& member : type.members) {
      if (!takePart()) {
        shown.emplace_back("...");
        break;
      }
      const std::string label = member.role == Role::Field       ? member.name + " = "
                                : member.role == Role::Anonymous ? ""
                                                                 : fmt::format("<{}> = ", member.type->spelling());
      // A reference may lead anywhere, and that is no fault of the struct.
      const Value value = memberAt(scope_, object, member);
      const bool mayFail = value.whyUnavailable != nullptr || member.type->plain().kind == DataType::Kind::Reference;
      shown.push_back(label + (mayFail ? printOrExplain(value, depth + 1) : print(value, depth + 1)));
    }
    return fmt::format("{{{}}}", fmt::join(shown, ", "));
  }

  std::string wideNumber(const Value& value) const {
    const DataType& type = *value.type.plain();
    if (!type.number || !value.address)
      fail(Status::Usage, "a value of the type {} cannot be shown", value.type.name());
    const Bytes bytes = scope_.replay.read(scope_.placeOf(Range::sized(*value.address, sizeof(__uint128_t))));
    const auto bits = loadUnaligned<__uint128_t>(bytes.data());
    if (letter_ == 'x') return fmt::format("{:#x}", bits);
    const bool isSigned = letter_ == 'd' || (letter_ != 'u' && type.number == Scalar::Kind::Signed);
    return isSigned ? fmt::to_string(static_cast<__int128_t>(bits)) : fmt::to_string(bits);
  }

  bool takePart() { return partsShown_++ < kMostPartsShown; }

  const Scope& scope_;
  char letter_;
  std::uint64_t elementsLeft_ = kMostElementsShown;
  std::uint64_t partsShown_ = 0;
};

}  // namespace

std::string formatValue(const Scope& scope, const Value& value, char letter) {
  return ValuePrinter(scope, letter).print(value, 0);
}

std::string formatValueOrReason(const Scope& scope, const Value& value, char letter) {
  return ValuePrinter(scope, letter).printOrExplain(value, 0);
}

}  // namespace rewarp::debug
