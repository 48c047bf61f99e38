// What registers and memory hold.
#include <fmt/format.h>

#include <ranges>

#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/debug/arrays.h"
#include "replayer/debug/npy.h"
#include "replayer/debug/queries.h"
#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kMostExamined = 65536;

// x/COUNT, then a letter for the kind and one for the size, as in gdb.
void examineMemory(QueryContext& context) {
  const Scope& scope = context.scope;
  const std::string& format = context.query.format;
  const std::size_t digits = std::min(format.find_first_not_of("0123456789"), format.size());
  const std::uint64_t count = digits == 0 ? 1 : parseNumber(format.substr(0, digits)).value_or(0);
  if (count == 0 || count > kMostExamined)
    fail(Status::Usage, "`x` shows 1 to {} values; `dump` writes any number", kMostExamined);
  const Value pointer = scope.load(parseExpression(context.query.argument)(scope));
  ValueType type = objectOf(scope, pointer, ValueType::of(Scalar::Kind::Bits, 4)).type;
  const Block* tensor = scope.replay.tensorAt(pointer.asInteger());
  if (tensor != nullptr && digits == format.size() && type.pointers == 0 && type.scalar->kind == Scalar::Kind::Bits)
    type = ValueType::of(tensor->type);
  Scalar::Kind kind = type.pointers > 0 ? Scalar::Kind::Bits : type.scalar->kind;
  std::uint64_t size = type.size() == 1 && kind == Scalar::Kind::Bits ? 4 : type.size();
  for (const char letter : format.substr(digits)) {
    const std::size_t ofKind = std::string_view("dux f").find(letter);  // as Scalar::Kind counts
    const std::size_t ofSize = std::string_view("bhwg").find(letter);
    if (ofKind == ofSize)
      fail(Status::Usage, "`x` takes the kinds d, u, x and f, and the sizes b, h, w and g, not {}", letter);
    if (ofKind != std::string_view::npos && (letter != 'f' || kind < Scalar::Kind::Bfloat))
      kind = static_cast<Scalar::Kind>(ofKind);
    if (ofSize != std::string_view::npos) size = 1U << ofSize;
  }
  type = ValueType::of(kind, size);
  const Bytes bytes = scope.replay.read(scope.placeOf(Range::sized(pointer.asInteger(), count * size)));
  if (tensor != nullptr) context.say("From{}:", scope.replay.placeInTensor(pointer.asInteger()));
  const std::uint64_t bytesOfLine = size == 1 ? 8 : 16;
  for (std::uint64_t at = 0; at < bytes.size(); at += size) {
    if (at % bytesOfLine == 0) context.say("{}:", describeAddress(pointer.asInteger() + at));
    context.answer.lines.back() += "  " + Value::fromBytes(type, ByteView(bytes).subspan(at)).format();
  }
}

Array arrayToDump(const Scope& scope, const std::string& text) {
  const auto [what, shapeText] = splitAtWord(text, "shape");
  if (what.empty()) fail(Status::Usage, "`dump` takes FILE EXPRESSION [shape N,N...]");
  Array array = arrayOf(scope, parseExpression(what)(scope), shapeText.has_value());
  if (!shapeText) return array;
  if (!array.strides.empty())
    fail(Status::Usage, "that tensor's rows do not follow each other, so it keeps its own shape");
  const std::uint64_t available = array.count();
  array.shape = parseNumbers(*shapeText);
  std::uint64_t count = 1;
  for (const std::uint64_t extent : array.shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count > available)
      fail(Status::Usage, "the shape needs more than the {} values that are there", available);
  }
  return array;
}

Bytes widenedToFloats(ValueType type, ByteView bytes) {
  Bytes floats;
  for (std::size_t at = 0; at < bytes.size(); at += type.size())
    append(floats, bytesOf(static_cast<float>(Value::fromBytes(type, bytes.subspan(at)).asReal())));
  return floats;
}

void dumpBuffer(QueryContext& context) {
  const Scope& scope = context.scope;
  const auto [path, rest] = splitFirstWord(context.query.argument);
  const Array array = arrayToDump(scope, rest);
  std::error_code missing;
  if (std::filesystem::equivalent(path, scope.replay.program.trace().file().path(), missing))
    fail(Status::Usage, "that would overwrite the trace");

  // NumPy lacks these types, and a float holds each of their values. Plain memory of bfloat16 goes as its bits.
  const Scalar::Kind kind = array.type.scalar->kind;
  const bool isNpy = path.ends_with(".npy");
  const bool isHalfComplex = array.tensor != nullptr && array.tensor->type == ElementType::COMPLEX32;
  const bool widens =
      isNpy && array.type.isFloating() &&
      (kind > Scalar::Kind::Bfloat || isHalfComplex || (kind == Scalar::Kind::Bfloat && array.tensor != nullptr));
  const bool isComplex =
      array.tensor != nullptr && partOf(array.tensor->type) != array.tensor->type && array.shape.back() == 2;
  const std::string header =
      isNpy ? npyHeader(widens ? ValueType::of(Scalar::Kind::Float, 4) : array.type, array.shape, isComplex) : "";
  // The file is touched only once the values are known to be there.
  std::optional<PrivateFile> file;
  std::uint64_t written = 0;
  const auto write = [&](ByteView bytes) {
    if (!file) file.emplace(path).write(0, bytesOfText(header));
    file->write(header.size() + written, bytes);
    written += bytes.size();
  };
  readElements(scope, array, [&](ByteView bytes) { write(widens ? widenedToFloats(array.type, bytes) : bytes); });
  write({});
  context.say("Wrote {}: {} of {}{}, from {}.", path,
              array.shape.empty() ? "1" : fmt::format("{}", fmt::join(array.shape, " x ")), array.type.name(),
              widens ? " as float" : "",
              array.tensor != nullptr ? scope.replay.describe(*array.tensor)
                                      : describeAddress(array.address) + scope.replay.placeInTensor(array.address));
}

void sayRegisters(QueryContext& context) {
  const Scope& scope = context.scope;
  const KernelMap& map = scope.map();
  std::map<std::tuple<std::string_view, std::size_t, std::string_view>, std::string> lines;  // %r2 before %r10
  for (const auto& one : map.listing.routines[map.listing.steps[scope.activation().instruction].routine].registers) {
    const auto value = one.name.empty() ? std::nullopt : scope.readRegister(one);
    if (!value) continue;
    const std::string bits = value->format('x');
    const std::string natural = value->format();
    lines[{one.name.substr(0, one.name.find_last_not_of("0123456789") + 1), one.name.size(), one.name}] =
        fmt::format("{:<8} {:<18} {}", one.name, bits, natural == bits ? value->format('d') : natural);
  }
  std::ranges::move(lines | std::views::values, std::back_inserter(context.answer.lines));
}

void sayShared(QueryContext& context) {
  for (const cpu::Listing::Shared& variable : context.scope.map().listing.shared) {
    const Value value = context.scope.sharedVariable(variable);
    const std::string name = demangle(std::string(variable.name));
    context.say("{}: {} bytes at {}", name.substr(name.rfind(':') + 1), value.count.value_or(1) * value.type.size(),
                describeAddress(*value.address));
  }
  if (context.answer.lines.empty()) context.say("The kernel has no shared variables.");
}

void sayBuffers(QueryContext& context) {
  for (const auto& [range, buffer] : context.scope.replay.buffers.all())
    context.say("#{:<6} {:#x}  {:>10}  {}", buffer.createdBy, range.begin, formatBytes(range.size()), buffer.what);
  if (context.answer.lines.empty()) context.say("Nothing is allocated.");
}

}  // namespace

QueryHandlers dataQueries() {
  return {{Query::Kind::Examine, examineMemory},
          {Query::Kind::Dump, dumpBuffer},
          {Query::Kind::Registers, sayRegisters},
          {Query::Kind::Shared, sayShared},
          {Query::Kind::Memory, sayBuffers}};
}

}  // namespace rewarp::debug
