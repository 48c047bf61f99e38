#include "recorder/frontends/hooks/argument_packing.h"

#include <algorithm>
#include <cstring>

#include "driver/functions.h"
#include "driver/nccl.h"

namespace rewarp {
namespace {

struct Shape {
  std::size_t size;
  std::size_t alignment;
};

// Functions whose parameters have the same shapes share their code.
template <Shape... Shapes>
struct Packing {
  static constexpr std::size_t kFirstOnStack = std::tuple_size_v<decltype(HookedCall::Words::registers)>;
  static constexpr std::size_t kMostInRegisters = 2 * sizeof(std::uint64_t);  // a larger struct goes on the stack
  static_assert(((Shapes.size <= sizeof(std::uint64_t) ||
                  (Shapes.size > kMostInRegisters && Shapes.size <= sizeof(StackWords) &&
                   sizeof...(Shapes) <= kFirstOnStack)) &&
                 ...),
                "each argument must fit one word, or have the stack to itself");

  template <class Copy>
  static void forEachArgument([[maybe_unused]] Copy copy) {
    [[maybe_unused]] std::size_t end = 0;
    [[maybe_unused]] std::size_t word = 0;
    [[maybe_unused]] const auto next = [&](Shape shape) {
      const std::size_t offset = (end + shape.alignment - 1) / shape.alignment * shape.alignment;
      copy(shape.size > kMostInRegisters ? kFirstOnStack : word++, offset, shape.size);
      end = offset + shape.size;
    };
    (next(Shapes), ...);
  }

  [[gnu::flatten]] static void pack(HookedCall::Words& words, void* arguments) {
    forEachArgument([&](std::size_t word, std::size_t offset, std::size_t size) {
      std::memcpy(static_cast<char*>(arguments) + offset, &words[word], size);
    });
  }

  [[gnu::flatten]] static void unpack(const void* arguments, HookedCall::Words& words) {
    forEachArgument([&](std::size_t word, std::size_t offset, std::size_t size) {
      std::memcpy(&words[word], static_cast<const char*>(arguments) + offset, size);
    });
  }
};

template <class... Parameters>
constexpr ArgumentPacking packingOf(void (*)(Parameters...)) {
  using Packed = Packing<Shape{sizeof(Parameters), alignof(Parameters)}...>;  // NOLINT(bugprone-sizeof-expression)
  return {Packed::pack, Packed::unpack};
}

struct NamedPacking {
  std::string_view function;
  ArgumentPacking packing;
};

// NOLINTBEGIN(readability-identifier-naming): the parameters have the driver's names
#define REWARP_PACKING(name, since, perThread, ...) {#name, packingOf(static_cast<void (*)(__VA_ARGS__)>(nullptr))},
#define REWARP_NCCL_PACKING(name, ...) REWARP_PACKING(name, 0, None, __VA_ARGS__)
constexpr NamedPacking kPackings[] = {REWARP_DRIVER_FUNCTIONS(REWARP_PACKING) REWARP_OTHER_SPELLINGS(REWARP_PACKING)
                                          REWARP_NCCL_FUNCTIONS(REWARP_NCCL_PACKING)};
#undef REWARP_NCCL_PACKING
#undef REWARP_PACKING
// NOLINTEND(readability-identifier-naming)

}  // namespace

const ArgumentPacking* ArgumentPacking::of(std::string_view function) {
  const auto* found = std::ranges::find(kPackings, function, &NamedPacking::function);
  return found == std::end(kPackings) ? nullptr : &found->packing;
}

}  // namespace rewarp
