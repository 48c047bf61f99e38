#include "replayer/collectives/results.h"

#include "replayer/simulator/instructions/small_floats.h"

namespace rewarp {
namespace {

using Reduction = Collective::Reduction;

// An arithmetic has the bits of an `Element`, and computes on a `Value`.
template <class T>
struct Native {
  using Element = T;
  using Value = T;

  static T load(T element) { return element; }
  static T store(T value) { return value; }
};

template <class Bits, const cpu::FloatFormat& kFormat, bool kSaturates>
struct SmallFloat {
  using Element = Bits;
  using Value = double;

  static double load(Bits element) { return kFormat.decode(element); }
  static Bits store(double value) { return static_cast<Bits>(kFormat.encode(value, cpu::Round::Nearest, kSaturates)); }
};

// Integers wrap around.
template <class T>
T combine(Reduction reduction, T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if (reduction == Reduction::MAX || reduction == Reduction::MIN) {
    if constexpr (std::is_integral_v<T>) {
      return reduction == Reduction::MAX ? std::max(a, b) : std::min(a, b);
    } else {
      return reduction == Reduction::MAX ? cpu::extremeFloat<true>(a, b) : cpu::extremeFloat<false>(a, b);
    }
  }
  const auto first = static_cast<Wide>(a);   // NOLINT(bugprone-signed-char-misuse): it is a number
  const auto second = static_cast<Wide>(b);  // NOLINT(bugprone-signed-char-misuse)
  return static_cast<T>(reduction == Reduction::PRODUCT ? first * second : first + second);
}

// Visits each run of elements that are summed in one order, with the sender whose are added last.
void forEachRun(const Posting::Head& head, std::span<const Posting* const> senders,
                const std::function<void(Range, std::uint32_t)>& visit) {
  const Posting::Head& common = senders.front()->head;  // so that all ranks get the same
  if (!common.sumsInRing) return visit({0, head.count}, senders.size() - 1);
  if (head.kind != Collective::Kind::ALL_REDUCE) return visit({0, head.count}, head.rank);
  const RingLayout layout = common.layout.fits(head.count) ? common.layout : RingLayout::ofOneLoop(head.count);
  layout.forEachChunk(head.count, sizeOf(head.type), senders.size(), visit);
}

// NCCL averages floats by scaling each rank's, and integers by dividing their sum.
template <class Arithmetic>
Bytes reduceAs(const Posting::Head& head, std::span<const Posting* const> senders, std::uint64_t offset) {
  using Element = typename Arithmetic::Element;
  using Value = typename Arithmetic::Value;
  const auto apply = [](Reduction reduction, Element a, Element b) {
    return Arithmetic::store(combine(reduction, Arithmetic::load(a), Arithmetic::load(b)));
  };
  const bool averages = head.reduction == Reduction::AVERAGE;
  const bool scales = head.reduction == Reduction::SCALED_SUM || (averages && std::is_floating_point_v<Value>);
  std::vector<Element> total(head.count);
  forEachRun(head, senders, [&](Range elements, std::uint32_t last) {
    for (std::size_t step = 1; step <= senders.size(); ++step) {
      const Posting& sender = *senders[(last + step) % senders.size()];
      const Element factor = averages ? Arithmetic::store(static_cast<Value>(1.0 / static_cast<double>(senders.size())))
                                      : loadUnaligned<Element>(&sender.head.factor);
      for (std::size_t i = elements.begin; i < elements.end; ++i) {
        auto element = loadUnaligned<Element>(&sender.sent[offset + i * sizeof(Element)]);
        if (scales) element = apply(Reduction::PRODUCT, element, factor);
        total[i] = step == 1 ? element : apply(head.reduction, total[i], element);
      }
    }
  });
  if constexpr (std::is_integral_v<Value>) {
    using Wide = std::conditional_t<std::is_signed_v<Value>, std::int64_t, std::uint64_t>;
    for (std::size_t i = 0; averages && i < total.size(); ++i)
      total[i] = static_cast<Element>(total[i] / static_cast<Wide>(senders.size()));
  }
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(total.data());
  return {bytes, bytes + total.size() * sizeof(Element)};
}

// By Collective::Type.
constexpr std::array kReducers = {reduceAs<Native<std::int8_t>>,
                                  reduceAs<Native<std::uint8_t>>,
                                  reduceAs<Native<std::int32_t>>,
                                  reduceAs<Native<std::uint32_t>>,
                                  reduceAs<Native<std::int64_t>>,
                                  reduceAs<Native<std::uint64_t>>,
                                  reduceAs<SmallFloat<std::uint16_t, cpu::kHalf, false>>,
                                  reduceAs<Native<float>>,
                                  reduceAs<Native<double>>,
                                  reduceAs<SmallFloat<std::uint16_t, cpu::kBfloat, false>>,
                                  reduceAs<SmallFloat<std::uint8_t, cpu::kE4m3, true>>,
                                  reduceAs<SmallFloat<std::uint8_t, cpu::kE5m2, true>>};

}  // namespace

Bytes resultOf(const Posting::Head& head, std::span<const Posting* const> senders) {
  if (head.receivedBytes == 0) return {};
  const std::uint64_t part = head.bytesOfPart();
  const std::uint64_t offset = senders.front()->sent.size() > part ? head.rank * part : 0;
  if (reduces(head.kind)) return kReducers.at(static_cast<std::size_t>(head.type))(head, senders, offset);
  Bytes result;
  result.reserve(head.receivedBytes);
  for (const Posting* sender : senders) append(result, ByteView(sender->sent).subspan(offset, part));
  return result;
}

Bytes standInFor(const Posting& own) {
  const Posting::Head& head = own.head;
  if (own.sent.empty() || head.receivedBytes == 0) return {};
  const std::uint64_t senders = reduces(head.kind) ? std::min(head.size, 2U) : head.receivedBytes / head.bytesOfPart();
  return resultOf(head, std::vector(senders, &own));
}

bool dependsOnOrder(Collectives::Reader work) {
  bool depends = false;
  for (const auto call : work.getCalls()) {
    const bool isExact = call.getReduction() == Reduction::MAX || call.getReduction() == Reduction::MIN;
    // A product before the sum may be fused with it.
    const bool hasOneOrder = work.getSize() <= 2 && call.getReduction() != Reduction::SCALED_SUM;
    depends |= reduces(call.getKind()) && isFloat(call.getType()) && !isExact && !hasOneOrder;
  }
  return depends;
}

}  // namespace rewarp
