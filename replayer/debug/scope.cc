#include "replayer/debug/scope.h"

#include <fmt/format.h>

#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/debug/arrays.h"
#include "replayer/debug/frame_variables.h"
#include "replayer/debug/members.h"
#include "replayer/debug/source_names.h"
#include "replayer/simulator/instructions/access.h"

namespace rewarp::debug {
namespace {

// PTX has only bytes for an array or a struct, so the width of its words is a guess.
Value wordsAt(Range bytes, std::uint64_t alignment) {
  std::uint64_t size =
      alignment == 8 ? 8 : std::min<std::uint64_t>(std::bit_floor(std::max<std::uint64_t>(alignment, 1)), 4);
  while (bytes.size() % size != 0) size /= 2;
  const std::uint64_t count = bytes.size() / size;
  return {ValueType::of(Scalar::Kind::Bits, size), 0, bytes.begin, count == 1 ? std::nullopt : std::optional(count)};
}

Value vectorOf(const std::string& name, const cpu::Shape& shape) {
  static const DataType component{.kind = DataType::Kind::Number,
                                  .name = "unsigned int",
                                  .bytes = 4,
                                  .number = Scalar::Kind::Unsigned,
                                  .isBuiltIn = true};
  static std::map<std::string, DataType> types;
  DataType& type = types[name];
  if (type.members.empty())
    type = {DataType::Kind::Struct, name, 12, {}, {{"x", &component, 0}, {"y", &component, 4}, {"z", &component, 8}}};
  return {.type = ValueType::of(type), .bits = shape[0] | std::uint64_t{shape[1]} << 32, .highBits = shape[2]};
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
  return Value{typeOfRegister(wanted.type), readRow(*wanted.place, *subject->grid, call.registers, subject->lane)};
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
  const Range bytes = Range::sized(cpu::kSharedWindow + variable.bytes.begin, size);
  return typedSymbol(*this, variable.name, bytes).value_or(wordsAt(bytes, variable.alignment));
}

std::optional<Value> Scope::findBuiltIn(const std::string& name) const {
  if (name == "threadIdx" || name == "%tid") return vectorOf("uint3", liveThread().id.thread);
  if (name == "blockIdx" || name == "%ctaid") return vectorOf("uint3", liveThread().id.block);
  if (name == "%laneid") return Value::integer(liveThread().lane);
  if (name == "warpSize") return Value{ValueType::of(Scalar::Kind::Signed, 4), cpu::kLanes};
  const bool ofBlock = name == "blockDim" || name == "%ntid";
  if (!ofBlock && name != "gridDim" && name != "%nctaid") return std::nullopt;
  if (!launch()) fail(Status::Usage, "no kernel runs or is about to start here");
  const auto described = replay.program.vertex(*launch()).work.getLaunch();
  return vectorOf("dim3", cpu::shapeOf(ofBlock ? described.getBlock() : described.getGrid()));
}

Value Scope::findRegister(const std::string& name) const {
  const auto* found = map().findRegister(activation().instruction, name);
  if (found == nullptr) fail(Status::Usage, "this function has no register {}", name);
  if (const auto value = readRegister(*found)) return *value;
  fail(Status::Usage, "{} holds no value here: it is yet to be set, or past its last use", name);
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
  if (name.starts_with('%')) {
    const auto builtIn = findBuiltIn(name);
    return builtIn ? *builtIn : findRegister(name);
  }
  const FrameVariables frame(*this);
  if (const auto local = frame.find(name)) return *local;
  if (const auto builtIn = findBuiltIn(name)) return *builtIn;
  const std::string global = name.starts_with("::") ? name.substr(2) : name;
  if (subject && subject->grid != nullptr) {
    for (const cpu::Listing::Shared& variable : replay.mapOf(*subject->grid).listing.shared) {
      if (isNameOf(global, variable.name)) return sharedVariable(variable);
    }
  }
  if (const auto variable = findGlobal(*this, global)) return *variable;
  if (const auto variable = replay.findVariable(global, launch())) return wordsAt(*variable, 4);
  if (const auto enumerator = findEnumerator(*this, global)) return *enumerator;
  if (hasLiveThread() && map().findRegister(activation().instruction, name) != nullptr) return findRegister(name);
  if (frame.isKnown()) fail(Status::Usage, "there is no variable {} in this scope: see `info locals`", name);
  fail(Status::Usage, "{} is no shared or global variable here. {}", name, frame.whyUnknown());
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
  value.requireAvailable();
  if (value.count) return {value.type.pointer(), *value.address};
  if (!value.type.isScalar()) fail(Status::Usage, "a value of the type {} is no number or pointer", value.type.name());
  if (!value.address) return {value.type, value.bits};
  if (value.bitCount == 0)
    return Value::fromBytes(value.type, replay.read(placeOf(Range::sized(*value.address, value.type.size()))));
  const Bytes bytes = replay.read(placeOf(Range::sized(*value.address, (value.firstBit + value.bitCount + 7) / 8)));
  return bitFieldIn(bytes, value.type, value.firstBit, value.bitCount);
}

}  // namespace rewarp::debug
