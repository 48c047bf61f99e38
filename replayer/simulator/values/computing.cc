// The shadows of what is computed within a lane, for inputs of which some are undefined.
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kProbedRowBytes = bytesOfRow(Width::Wide);

// A carry goes only upwards.
U64 withAllAbove(U64 bits) { return bits | -bits; }

U64 extended(U64 value, unsigned bits, bool bySign) {
  value &= lowBits(bits);
  return bySign && (value >> (bits - 1) & 1) != 0 ? value | ~lowBits(bits) : value;
}

// Of a product with a defined factor. Compilers shift and pack by multiplying.
U64 undefinedInProduct(U64 undefined, U64 factor) {
  if (factor == 0) return 0;
  const U64 shifted = undefined << std::countr_zero(factor);
  return std::has_single_bit(factor) ? shifted : withAllAbove(shifted);
}

}  // namespace

WarpTracker::Probe WarpTracker::operandValues() const {
  Probe values;
  for (unsigned index = 0; index < std::min(operandCount(), kMostProbed); ++index) values[index] = valuesOf(index);
  return values;
}

REWARP_VECTOR void WarpTracker::probe(Probe& values, Handler handler) {
  std::array<Line, kMostProbed * kProbedRowBytes / sizeof(Line)> lines;
  std::array<Operand, kMostProbed> operands;
  const auto rowAt = [&]<class Bits>(unsigned index, Bits) -> Row<Bits>& {
    return *reinterpret_cast<Row<Bits>*>(&lines[index * kProbedRowBytes / sizeof(Line)]);
  };
  for (unsigned index = 0; index < operandCount(); ++index) {
    const Width width = (*instruction_)[index].width;
    operands[index] = {index * kProbedRowBytes, Operand::Bank::Frame, width};
    if (width == Width::Wide) {
      rowAt(index, U64()) = values[index];
    } else if (width == Width::Narrow) {
      for (unsigned lane = 0; lane < kLanes; ++lane) rowAt(index, U32())[lane] = values[index][lane];
    } else {
      Mask holds = 0;
      for (unsigned lane = 0; lane < kLanes; ++lane)
        holds |= kLaneBit[lane] & -static_cast<Mask>(values[index][lane] & 1);
      rowAt(index, Mask())[0] = holds;
    }
  }
  Instruction copy = *instruction_;
  copy.run = handler;
  copy.operands = operands.data();
  warp_.runOn(lines, copy, kAllLanes);
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index)) continue;
    const Row<U32>& narrow = rowAt(index, U32());
    if (operands[index].width == Width::Wide) {
      values[index] = rowAt(index, U64());
    } else if (operands[index].width == Width::Narrow) {
      for (unsigned lane = 0; lane < kLanes; ++lane) values[index][lane] = narrow[lane];
    } else {
      for (unsigned lane = 0; lane < kLanes; ++lane) values[index][lane] = (narrow[0] & kLaneBit[lane]) != 0 ? 1 : 0;
    }
  }
}

void WarpTracker::writeResult(unsigned index, Mask lanes, RowShadow shadow) {
  if (!rule_->onlyMoves) {
    for (Origin& origin : shadow.origins) origin |= kComputed;
  }
  // What a comparison makes of a NaN is a plain truth.
  if (launch_.trail && (*instruction_)[index].width == Width::Predicate) shadow = {};
  write(index, lanes, shadow);
}

void WarpTracker::compute(Mask lanes) {
  switch (operandCount() > kMostProbed ? Kind::Mixes : rule_->kind) {
    case Kind::Moves:
    case Kind::Selects:
      return writeResult(0, lanes, moved(lanes));
    case Kind::Bitwise:
    case Kind::Adds:
    case Kind::Orders:
      return tryExtremes(lanes);
    case Kind::Equates:
      return writeResult(0, lanes, equated(lanes));
    case Kind::Multiplies:
      return writeResult(0, lanes, multiplied(lanes));
    case Kind::Halves:
    case Kind::Packs:
      return writeResult(0, lanes, inFields(lanes));
    default: {
      const RowShadow result = mixed(lanes);
      for (unsigned index = 0; index < operandCount(); ++index) {
        if (isOutput(index)) writeResult(index, lanes, result);
      }
    }
  }
}

RowShadow WarpTracker::mixed(Mask lanes) {
  RowShadow result;
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index) && (undefinedIn(index) & lanes) != 0) mergeWhole(result, read(index, lanes));
  }
  return result;
}

// One input at a time, so that each bit of the result gets the origin of its own.
RowShadow WarpTracker::moved(Mask lanes) {
  const auto isData = [&](unsigned index) { return (rule_->data >> index & 1) != 0; };
  Probe values = operandValues();
  RowShadow result;
  for (unsigned index = 1; index < operandCount(); ++index) {
    if (isData(index) || (undefinedIn(index) & lanes) == 0) continue;
    RowShadow choice = read(index, lanes);
    if (rule_->kind != Kind::Selects) {
      mergeWhole(result, choice);
      continue;
    }
    const std::array choices = {read(1, lanes), read(2, lanes)};
    forEachLane(choice.lanes, [&](unsigned lane) {
      const U64 differing = choices[0].bits[lane] | choices[1].bits[lane] | (values[1][lane] ^ values[2][lane]);
      add(result, lane, differing, choice.origins[lane] | kComputed);
    });
  }
  for (unsigned index = 1; index < operandCount(); ++index) {
    if (!isData(index) || (undefinedIn(index) & lanes) == 0) continue;
    const RowShadow input = read(index, lanes);
    for (unsigned other = 1; other < operandCount(); ++other) {
      if (isData(other)) values[other] = other == index ? input.bits : Values{};
    }
    probe(values, instruction_->run);
    merge(result, values[0], input);
  }
  return result;
}

// A result is defined where it is the same for the least and the greatest values that the inputs may have.
void WarpTracker::tryExtremes(Mask lanes) {
  const Probe real = operandValues();
  const U64 sign = rule_->kind == Kind::Orders && rule_->isSigned ? U64{1} << (rule_->inputBits - 1) : 0;
  std::array<Values, kMostProbed> undefined;
  RowShadow inputs;
  unsigned varied = 0;
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (isOutput(index) || (undefinedIn(index) & lanes) == 0) continue;
    const RowShadow input = read(index, lanes);
    undefined[index] = input.bits;
    merge(inputs, input.bits, input);
    varied |= 1U << index;
  }
  Probe values = real;
  std::array<Values, 2> first;
  std::array<Values, 2> differing{};
  if (rule_->kind == Kind::Adds) differing[0] = inputs.bits;
  for (unsigned greatest = varied, tried = 0; tried == 0 || greatest != varied;
       greatest = (greatest - 1) & varied, ++tried) {
    forEachLane(varied, [&](unsigned index) {
      const U64 fill = (greatest >> index & 1) != 0 ? ~sign : sign;
      for (unsigned lane = 0; lane < kLanes; ++lane)
        values[index][lane] = (real[index][lane] & ~undefined[index][lane]) | (fill & undefined[index][lane]);
    });
    probe(values, instruction_->run);
    for (unsigned index = 0; index < first.size() && isOutput(index); ++index) {
      if (tried == 0) first[index] = values[index];
      for (unsigned lane = 0; lane < kLanes; ++lane) differing[index][lane] |= values[index][lane] ^ first[index][lane];
    }
  }
  for (unsigned index = 0; index < first.size() && isOutput(index); ++index) {
    inputs.bits = differing[index];
    writeResult(index, lanes, inputs);
  }
}

RowShadow WarpTracker::equated(Mask lanes) {
  RowShadow result = mixed(lanes);
  const Values a = valuesOf(1);
  const Values b = valuesOf(2);
  const std::array inputs = {read(1, lanes), read(2, lanes)};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const U64 defined = lowBits(rule_->inputBits) & ~inputs[0].bits[lane] & ~inputs[1].bits[lane];
    if (((a[lane] ^ b[lane]) & defined) != 0 || (swappedPart_ & kLaneBit[lane]) != 0) result.bits[lane] = 0;
  }
  if (const Mask once = (inputs[0].lanes ^ inputs[1].lanes) & lanes; once != 0 && !launch_.trail) {
    const unsigned lane = firstLane(once);
    const bool isFirst = inputs[0].bits[lane] != 0;
    launch_.run.accesses.noteComparison(inputs[isFirst ? 0 : 1].origins[lane],
                                        (isFirst ? b : a)[lane] & lowBits(rule_->inputBits));
  }
  swappedPart_ &= ~lanes;
  return result;
}

RowShadow WarpTracker::multiplied(Mask lanes) {
  const Probe values = operandValues();
  const bool adds = operandCount() > 3;
  const std::array inputs = {read(1, lanes), read(2, lanes), adds ? read(3, lanes) : RowShadow()};
  const auto wide = [&](U64 value) { return extended(value, rule_->inputBits, rule_->isSigned); };
  RowShadow result;
  forEachLane(inputs[0].lanes | inputs[1].lanes | inputs[2].lanes, [&](unsigned lane) {
    const U64 ofA = wide(inputs[0].bits[lane]);
    const U64 ofB = wide(inputs[1].bits[lane]);
    const U64 a = wide(values[1][lane]);
    const U64 b = wide(values[2][lane]);
    const U64 product = ofB == 0   ? undefinedInProduct(ofA, b)
                        : ofA == 0 ? undefinedInProduct(ofB, a)
                                   : withAllAbove(ofA | ofB);
    add(result, lane, product, launch_.join(inputs[0].origins[lane], inputs[1].origins[lane]));
    if (!adds) return;
    add(result, lane, inputs[2].bits[lane], inputs[2].origins[lane]);
    const bool mayCarry = ((a * b | product) & (values[3][lane] | inputs[2].bits[lane])) != 0;
    if (mayCarry) result.bits[lane] = withAllAbove(result.bits[lane]);
  });
  return result;
}

RowShadow WarpTracker::inFields(Mask lanes) {
  const U64 low = lowBits(rule_->outputBits);
  const U64 high = low << rule_->outputBits;
  const U64 lowOfInput = lowBits(rule_->inputBits);
  RowShadow result;
  for (unsigned index = 1; index < operandCount(); ++index) {
    if ((undefinedIn(index) & lanes) == 0) continue;
    const RowShadow input = read(index, lanes);
    const U64 packed = (index == 1) == (rule_->variant == ValueRule::Variant::LowFirst) ? low : high;
    Values bits;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const U64 own = input.bits[lane];
      if (rule_->kind == Kind::Halves) {
        bits[lane] = ((own & lowOfInput) != 0 ? low : 0) | ((own >> rule_->inputBits & lowOfInput) != 0 ? high : 0);
      } else {
        bits[lane] = index > 2 ? own << 2 * rule_->outputBits : own != 0 ? packed : 0;
      }
    }
    merge(result, bits, input);
  }
  return result;
}

}  // namespace rewarp::cpu
