#include "replayer/simulator/instructions/float_modes.h"

namespace rewarp::cpu {

U32 takeFloatFlags(Decoder& decoder, U32 allowed) {
  static constexpr std::pair<FloatFlag, std::string_view> kNames[] = {
      {kFlush, "ftz"},   {kSaturate, "sat"},    {kRelu, "relu"},      {kFinite, "satfinite"},
      {kKeepNan, "NaN"}, {kXorSign, "xorsign"}, {kMagnitudes, "abs"},
  };
  U32 flags = 0;
  for (const auto& [flag, name] : kNames) {
    if ((allowed & flag) != 0 && decoder.take(name)) flags |= flag;
  }
  return flags;
}

U32 takeRounding(Decoder& decoder) { return decoder.takeOne({"rn", "rm", "rp", "rz"}).value_or(0); }

}  // namespace rewarp::cpu
