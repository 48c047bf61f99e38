// Following NaNs and infinities. They move as undefined values do. But arithmetic on floats shows in its result whether
// it has made, passed on or absorbed one, so there the values decide.
#include "replayer/simulator/instructions/small_floats.h"
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

using StepKind = NonFiniteStep::Kind;

// Those that the exponent of every float of 16 bits and more has at its top.
constexpr U16 kTopOfExponent = 0x7c00;

struct FloatFields {
  unsigned count = 0;  // none if it is no such float
  unsigned bits = 0;
  bool isHalf = false;

  U64 maskOf(unsigned field) const { return lowBits(bits) << field * bits; }
  double valueOf(U64 word, unsigned field) const {
    word >>= field * bits;
    if (bits == 64) return std::bit_cast<double>(word);
    if (bits == 32) return std::bit_cast<float>(static_cast<U32>(word));
    return (isHalf ? kHalf : kBfloat).decode(word);
  }
};

FloatFields fieldsOf(Type type) {
  if (!isFloating(type) || type == Type::E4m3x2 || type == Type::E5m2x2) return {};
  const unsigned count = type == Type::F16x2 || type == Type::Bf16x2 || type == Type::F32x2 ? 2 : 1;
  return {count, 8 * sizeOf(type) / count, type == Type::F16 || type == Type::F16x2};
}

}  // namespace

NonFiniteTrail::Record WarpTracker::recordHere(StepKind kind, unsigned lane) const {
  return {
      kind, {static_cast<U32>(own_ - code_), warp_.ownSite(*own_)}, warp_.block.number, warp_.index * kLanes + lane};
}

// The type of a load need not be that of its values, so this may mark a finite number. The first arithmetic clears
// that.
void WarpTracker::markLoaded(const Access& access, Piece& piece) {
  const U8* const bytes = bytesAt(access);
  const bool isTyped = rule_->kind == Kind::Loads && (rule_->inputType == Type::F32 || rule_->inputType == Type::F64);
  const U32 size = isTyped ? rule_->size : sizeof(U16);
  for (U32 at = 0; bytes != nullptr && at + size <= access.size; at += size) {
    const bool looksFinite = (loadUnaligned<U16>(bytes + at + size - sizeof(U16)) & kTopOfExponent) != kTopOfExponent;
    if (looksFinite || !areZero(&piece.bits[at], size)) continue;
    NonFiniteTrail::Record record = recordHere(StepKind::Loaded, access.lane);
    record.address = access.address + at;
    const Origin origin = launch_.trail->add(record);
    std::fill_n(&piece.bits[at], size, origin != kNoOrigin ? UINT8_MAX : 0);
    std::fill_n(&piece.origins[at], size, origin);
  }
}

// Results that are finite lose their origin, and those that are not and have none get one here.
void WarpTracker::siftResults(Mask lanes, Type type, StepKind kind) {
  const FloatFields fields = fieldsOf(type);
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index)) continue;
    const Values values = valuesOf(index);
    const RowShadow before = read(index, lanes);
    RowShadow after;
    for (unsigned field = 0; field < fields.count; ++field) {
      forEachLane(lanes, [&](unsigned lane) {
        const double result = fields.valueOf(values[lane], field);
        if (std::isfinite(result)) return;
        NonFiniteTrail::Record record = recordHere(kind, lane);
        record.result = result;
        const bool isKnown = (before.bits[lane] & fields.maskOf(field)) != 0;
        add(after, lane, fields.maskOf(field), isKnown ? before.origins[lane] : launch_.trail->add(record));
      });
    }
    write(index, lanes, after);
  }
}

void WarpTracker::computeFloats(Mask lanes) {
  if (rule_->onlyMoves || operandCount() > kMostProbed) {
    compute(lanes);
    instruction_->run(warp_, *instruction_, lanes);
    return siftResults(lanes, rule_->resultType, StepKind::Constant);
  }
  const Probe values = operandValues();
  instruction_->run(warp_, *instruction_, lanes);
  const FloatFields fields = fieldsOf(rule_->resultType);
  const Values results = valuesOf(0);
  std::vector<RowShadow> inputs;
  RowShadow shadow;
  for (unsigned field = 0; field < fields.count; ++field) {
    forEachLane(lanes, [&](unsigned lane) {
      const double result = fields.valueOf(results[lane], field);
      if (std::isfinite(result)) return;
      while (inputs.size() < operandCount()) inputs.push_back(read(inputs.size(), lanes));
      add(shadow, lane, fields.maskOf(field), blame(lane, field, result, values, inputs));
    });
  }
  write(0, lanes, shadow);
}

Origin WarpTracker::blame(unsigned lane, unsigned field, double result, const Probe& values,
                          std::span<const RowShadow> inputs) {
  NonFiniteTrail::Record record = recordHere(StepKind::Made, lane);
  record.result = result;
  std::array<bool, 2> isGiven{};  // an infinity, and a NaN
  std::array<Origin, 2> origins = {kNoOrigin, kNoOrigin};
  for (unsigned index = 1; index < operandCount(); ++index) {
    // A rare conversion goes by way of a double.
    const bool isDouble = (*instruction_)[index].width == Width::Wide && sizeOf(rule_->inputType) < sizeof(double);
    const FloatFields fields = fieldsOf(isDouble ? Type::F64 : rule_->inputType);
    if (fields.count == 0 || (rule_->kind == Kind::Packs && index != 2 - field)) continue;
    const unsigned own = std::min(field, fields.count - 1);
    const double value = fields.valueOf(values[index][lane], own);
    if (record.operandCount < record.operands.size()) record.operands[record.operandCount++] = value;
    if (std::isfinite(value)) continue;
    const unsigned which = std::isnan(value) ? 1 : 0;
    isGiven[which] = true;
    if ((inputs[index].bits[lane] & fields.maskOf(own)) != 0)
      origins[which] = std::min(origins[which], inputs[index].origins[lane]);
  }
  const unsigned same = std::isnan(result) ? 1 : 0;
  if (origins[same] != kNoOrigin) return origins[same];
  if (isGiven[same]) {
    record.kind = StepKind::Constant;
  } else if (origins[0] != kNoOrigin && NonFiniteTrail::wasMade(origins[0])) {
    return origins[0];
  } else {
    record.infinity = origins[0];
  }
  return launch_.trail->add(record);
}

}  // namespace rewarp::cpu
