// Makes a handler from what an instruction does in one lane: a lambda without captures, over integers, float, double,
// and bool for predicates. It runs in idle lanes too, on any bits, so it must never trap.
#pragma once

#include <tuple>
#include <utility>

#include "replayer/cpu/instructions/decoder.h"
#include "replayer/cpu/machine/warp.h"

namespace rewarp::cpu {

// A lambda's last parameter may be this: the instruction's modifiers, for forms too rare to earn a handler each.
enum class Mode : std::uint32_t {};  // NOLINT(performance-enum-size)

template <class T>
constexpr Type typeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return Type::Pred;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? Type::F32 : Type::F64;
  } else {
    return static_cast<Type>(static_cast<int>(std::is_signed_v<T> ? Type::S8 : Type::U8) + std::countr_zero(sizeof(T)));
  }
}

template <class Lambda, class = decltype(&Lambda::operator())>
struct Lanewise;

template <class Lambda, class Result, class... Inputs>
struct Lanewise<Lambda, Result (Lambda::*)(Inputs...) const> {
  // The output is operand 0, and the inputs follow it.
  REWARP_VECTOR static void run(Warp& warp, const Instruction& instruction, Mask lanes) {
    compute(warp, instruction, lanes, std::index_sequence_for<Inputs...>());
  }

  static std::vector<Operand> bind(Decoder& decoder) {
    std::vector<Operand> operands = {decoder.out(0, typeOf<Result>())};
    (bindInput<Inputs>(decoder, operands), ...);
    if (decoder.count() != operands.size()) decoder.unsupported();
    return operands;
  }

 private:
  template <class T>
  static void bindInput(Decoder& decoder, std::vector<Operand>& operands) {
    if constexpr (!std::is_same_v<T, Mode>) operands.push_back(decoder.in(operands.size(), typeOf<T>()));
  }

  template <class T>
  static auto source(Warp& warp, const Instruction& instruction, unsigned index) {
    if constexpr (std::is_same_v<T, Mode>) {
      return Mode{instruction.mode};
    } else if constexpr (std::is_same_v<T, bool>) {
      return warp.test(instruction[index]);
    } else {
      return warp.read<Stored<T>>(instruction[index]).data();
    }
  }

  template <class T, class Source>
  static T inLane(Source source, unsigned lane) {
    if constexpr (std::is_same_v<T, Mode>) {
      return source;
    } else if constexpr (std::is_same_v<T, bool>) {
      return (source & kLaneBit[lane]) != 0;
    } else {
      return fromStored<T>(source[lane]);
    }
  }

  template <std::size_t... Index>
  static void compute(Warp& warp, const Instruction& instruction, Mask lanes, std::index_sequence<Index...> /*all*/) {
    const std::tuple sources{source<Inputs>(warp, instruction, Index + 1)...};
    const auto valueIn = [&](unsigned lane) { return Lambda{}(inLane<Inputs>(std::get<Index>(sources), lane)...); };
    if constexpr (std::is_same_v<Result, bool>) {
      Mask values = 0;
      for (unsigned lane = 0; lane < kLanes; ++lane) values |= kLaneBit[lane] & -static_cast<Mask>(valueIn(lane));
      warp.set(instruction[0], lanes, values);
    } else {
      Row<Stored<Result>> values;
      for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = toStored(valueIn(lane));
      warp.write(instruction[0], lanes, values);
    }
  }
};

template <class Lambda>
Handler lanewise(Lambda /*perLane*/) {
  return Lanewise<Lambda>::run;
}

// For a statement whose operands are just the lambda's result and parameters.
template <class Lambda>
void emitLanewise(Decoder& decoder, Lambda /*perLane*/, std::uint32_t mode = 0) {
  decoder.emit(Lanewise<Lambda>::run, Lanewise<Lambda>::bind(decoder), mode);
}

}  // namespace rewarp::cpu
