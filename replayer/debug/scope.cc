#include "replayer/debug/scope.h"

#include <fmt/format.h>

#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/debug/arrays.h"
#include "replayer/simulator/instructions/access.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kMostElementsShown = 200;

// PTX has only bytes for an array or a struct, so the width of its words is a guess.
Value wordsAt(Range bytes, std::uint64_t alignment) {
  std::uint64_t size =
      alignment == 8 ? 8 : std::min<std::uint64_t>(std::bit_floor(std::max<std::uint64_t>(alignment, 1)), 4);
  while (bytes.size() % size != 0) size /= 2;
  const std::uint64_t count = bytes.size() / size;
  return {ValueType::of(Scalar::Kind::Bits, size), 0, bytes.begin, count == 1 ? std::nullopt : std::optional(count)};
}

ValueType typeOfRegister(cpu::Type type) {
  using cpu::Type;
  if (type == Type::Pred) return ValueType::of(Scalar::Kind::Bool, 1);
  if (type == Type::Bf16) return ValueType::of(Scalar::Kind::Bfloat, 2);
  const unsigned size = std::min(sizeOf(type), 8U);
  if (type == Type::F16 || type == Type::F32 || type == Type::F64) return ValueType::of(Scalar::Kind::Float, size);
  if (isSigned(type) || type == Type::B32 || type == Type::B16) return ValueType::of(Scalar::Kind::Signed, size);
  return ValueType::of(type >= Type::U8 && type <= Type::U64 ? Scalar::Kind::Unsigned : Scalar::Kind::Bits, size);
}

}  // namespace

std::string explainState(const StoppedReplay& replay, const ThreadView& subject) {
  const bool lacks = replay.gridOf(subject.id.launch) != nullptr && !replay.hasThread(subject.id);
  return fmt::format("{} {}", subject.id.describe(),
                     subject.state == ThreadView::State::Unstarted ? "has not started"
                     : subject.state == ThreadView::State::Ended   ? "has ended"
                     : lacks ? "is not part of " + replay.program.describe(subject.id.launch)
                             : "is in no running kernel");
}

const ThreadView& Scope::liveThread() const {
  replay.requireThreads();
  if (!subject) fail(Status::Usage, "no GPU thread is running here: `step` goes into a launch");
  if (!hasLiveThread()) fail(Status::Usage, "{}", explainState(replay, *subject));
  return *subject;
}

std::uint32_t Scope::level() const {
  const std::vector<SourceFrame> all = frames();
  if (view.level) return std::min<std::size_t>(*view.level, all.size() - 1);
  const auto own = std::find_if(all.rbegin(), all.rend(), [](const SourceFrame& frame) { return frame.isOwn; });
  return (own == all.rend() ? all.size() : all.rend() - own) - 1;
}

const cpu::Warp::Activation& Scope::activation() const {
  const auto& calls = liveThread().standing.calls;
  return calls.size() == 1 ? calls.front() : calls[frames()[level()].call];
}

std::optional<VertexId> Scope::launch() const {
  if (replay.vertex && replay.program.vertex(*replay.vertex).work.isLaunch()) return replay.vertex;
  if (subject && replay.gridOf(subject->id.launch) != nullptr) return subject->id.launch;
  if (replay.end == nullptr || replay.end->unfinished.empty()) return std::nullopt;
  const VertexId last = replay.end->unfinished.front();
  return replay.program.vertex(last).work.isLaunch() ? std::optional(last) : std::nullopt;
}

std::optional<Value> Scope::readRegister(const cpu::RoutineDraft::Register& wanted) const {
  const cpu::Warp::Activation& call = activation();
  if (!map().holds(call.instruction, wanted)) return std::nullopt;
  const auto* constants = reinterpret_cast<const std::byte*>(subject->grid->launch.constants.data());
  const std::byte* row =
      (wanted.place->bank == cpu::Operand::Bank::Frame ? call.registers : constants) + wanted.place->offset;
  const std::uint64_t bits =
      wanted.place->width == cpu::Width::Predicate ? loadUnaligned<cpu::Mask>(row) >> subject->lane & 1
      : wanted.place->width == cpu::Width::Narrow  ? loadUnaligned<std::uint32_t>(row + 4 * subject->lane)
                                                   : loadUnaligned<std::uint64_t>(row + 8 * subject->lane);
  return Value{typeOfRegister(wanted.type), bits};
}

std::vector<Value> Scope::parameters() const {
  if (!launch()) fail(Status::Usage, "no kernel runs or is about to start here");
  const auto function =
      replay.program.graph().objects().function(replay.program.vertex(*launch()).work.getLaunch().getFunction());
  std::vector<std::string> types = parameterTypes(text(function.getName()));
  if (types.size() != function.getParameters().size()) types.assign(function.getParameters().size(), "");
  std::vector<Value> values;
  for (const auto parameter : function.getParameters()) {
    const Range bytes = Range::sized(cpu::kParameterWindow + parameter.getOffset(), parameter.getSize());
    const auto type = ValueType::named(types[values.size()]);
    if (type && type->size() == bytes.size()) {
      values.push_back({*type, 0, bytes.begin});
      continue;
    }
    bool mayPoint = types[values.size()].empty();
    forEachWord(replay.read(placeOf(bytes)),
                [&](std::uint64_t word) { mayPoint |= !replay.extentAround(word).empty(); });
    values.push_back(wordsAt(bytes, mayPoint ? 8 : 4));
  }
  return values;
}

Value Scope::sharedVariable(const cpu::Listing::Shared& variable) const {
  const std::uint64_t size = variable.bytes.empty() ? subject->grid->launch.dynamicSharedBytes : variable.bytes.size();
  return wordsAt(Range::sized(cpu::kSharedWindow + variable.bytes.begin, size), variable.alignment);
}

std::optional<Value> Scope::findBuiltIn(const std::string& name) const {
  const std::size_t axis = name.size() > 2 && name[name.size() - 2] == '.' ? name.back() - 'x' : 3;
  if (axis >= 3) return std::nullopt;
  const std::string vector = name.substr(0, name.size() - 2);
  if (vector == "threadIdx" || vector == "%tid") return Value::integer(liveThread().id.thread.at(axis));
  if (vector == "blockIdx" || vector == "%ctaid") return Value::integer(liveThread().id.block.at(axis));
  const bool ofBlock = vector == "blockDim" || vector == "%ntid";
  if (!launch() || (!ofBlock && vector != "gridDim" && vector != "%nctaid")) return std::nullopt;
  const auto described = replay.program.vertex(*launch()).work.getLaunch();
  return Value::integer(cpu::shapeOf(ofBlock ? described.getBlock() : described.getGrid()).at(axis));
}

Value Scope::findBuffer(OpId operation) const {
  for (const auto& [range, buffer] : replay.buffers.all()) {
    if (buffer.createdBy == operation) return {ValueType::of(Scalar::Kind::Bits, 1), 0, range.begin, range.size()};
  }
  fail(Status::Usage, "nothing that operation {} allocated is there at this moment: see `info memory`", operation);
}

Value Scope::findTensor(const std::string& name) const {
  const std::deque<Block>& all = replay.program.blocks().all();
  const std::uint64_t number = parseNumber(name.substr(2)).value_or(0);
  if (number == 0 || number > all.size()) fail(Status::Usage, "the trace has no tensor {}: see `info tensors`", name);
  return valueOf(all[number - 1]);
}

Value Scope::findOwn(const std::string& name) const {
  const auto pointerTo = [](std::uint64_t address) {
    return Value{{ValueType::of(Scalar::Kind::Bits, 1).scalar, 1}, address};
  };
  if (name == "$op" && (replay.vertex || launch())) {
    return Value::integer(
        static_cast<std::int64_t>(replay.program.vertex(replay.vertex ? *replay.vertex : *launch()).op->id));
  }
  if (name == "$source") {
    if (!view.source) fail(Status::Usage, "$source is set once a copy is seen to write a watched address");
    return pointerTo(*view.source);
  }
  if (name == "$wrong") {
    if (replay.outputs.unequal().empty())
      fail(Status::Usage, "no output differs from the recording up to here: `break divergence` stops at one");
    const WrongOutput wrong = replay.wrongOutput(0);
    if (!wrong.address) fail(Status::Usage, "{} Its address is not known", wrong.text);
    return pointerTo(*wrong.address);
  }
  if (const auto index = name.starts_with("$arg") ? parseNumber(name.substr(4)) : std::nullopt) {
    const std::vector<Value> all = parameters();
    if (*index >= all.size()) fail(Status::Usage, "the kernel has {} parameters, from $arg0 on", all.size());
    return all[*index];
  }
  return lookUp('%' + name.substr(1));  // as gdb spells a register
}

Value Scope::lookUp(const std::string& name) const {
  if (name == "$_") {
    if (!element) fail(Status::Usage, "$_ is the element that `search` is at");
    return *element;
  }
  if (name.starts_with('$')) return findOwn(name);
  if (name.starts_with("#t")) return findTensor(name);
  if (name.starts_with('#')) return findBuffer(parseNumber(name.substr(1)).value_or(0));
  if (const auto builtIn = findBuiltIn(name)) return *builtIn;
  if (name == "%laneid") return Value::integer(liveThread().lane);
  if (name.starts_with('%') || hasLiveThread()) {
    if (const auto* found = map().findRegister(activation().instruction, name)) {
      if (const auto value = readRegister(*found)) return *value;
      fail(Status::Usage, "{} holds no value here: it is yet to be set, or past its last use", name);
    }
    if (name.starts_with('%')) fail(Status::Usage, "this function has no register {}", name);
  }
  if (subject && subject->grid != nullptr) {
    for (const cpu::Listing::Shared& variable : replay.mapOf(*subject->grid).listing.shared) {
      if (isNameOf(name, variable.name)) return sharedVariable(variable);
    }
  }
  if (const auto variable = replay.findVariable(name, launch())) return wordsAt(*variable, 4);
  fail(Status::Usage, "{} is no shared or global variable here. For local ones, see `info args` and `info registers`",
       name);
}

Place Scope::placeOf(Range generic) const {
  const std::uint64_t window = roundDown(generic.begin, cpu::kAreaBytes);
  if (window == cpu::kParameterWindow) return {generic, {launch().value_or(0)}};
  if (window != cpu::kSharedWindow && window != cpu::kLocalWindow) return {generic};
  if (!subject || subject->block == nullptr) liveThread();
  Place place{generic, subject->id};
  const std::uint64_t rank = (generic.begin - window) >> cpu::kRankShift;
  if (window == cpu::kSharedWindow && rank > 0 && rank <= subject->block->cluster.blocks.size()) {
    place.bytes = Range::sized(generic.begin - (rank << cpu::kRankShift), generic.size());
    place.owner.block = subject->block->cluster.blocks[rank - 1].index;
  }
  return place;
}

Value Scope::load(const Value& value) const {
  if (!value.address) return value;
  if (value.count) return {{value.type.scalar, value.type.pointers + 1}, *value.address};
  return Value::fromBytes(value.type, replay.read(placeOf(Range::sized(*value.address, value.type.size()))));
}

std::string Scope::format(const Value& value, char letter) const {
  if (!value.count) {
    const Value loaded = load(value);
    return loaded.format(letter) + (loaded.type.pointers > 0 && letter == 0 ? replay.placeInTensor(loaded.bits) : "");
  }
  const Array array = arrayOf(*this, value);
  std::vector<std::string> elements;
  const auto addElements = [&](std::uint64_t address, std::uint64_t count) {
    const std::uint64_t size = array.type.size();
    const Bytes bytes = replay.read(placeOf(Range::sized(address, size * count)));
    for (std::size_t at = 0; at < bytes.size(); at += size)
      elements.push_back(Value::fromBytes(array.type, ByteView(bytes).subspan(at)).format(letter));
  };
  const std::uint64_t shown = std::min(array.count(), kMostElementsShown);
  if (array.strides.empty()) addElements(array.address, shown);
  while (elements.size() < shown) addElements(array.addressOf(elements.size()), 1);
  if (array.count() > shown) elements.push_back(fmt::format("... {} in all", array.count()));
  return fmt::format("{{{}}}", fmt::join(elements, ", "));
}

}  // namespace rewarp::debug
