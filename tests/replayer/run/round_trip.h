// Gives every member of a struct a value of its own, and checks that each comes back from a message.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "replayer/run/worker_protocol_fields.h"

namespace rewarp {

class Filler {
 public:
  // Each variant gets its alternative of that number, and each bool is true on one of two successive numbers.
  explicit Filler(std::size_t variation) : variation_(variation), next_(variation) {}

  template <class T>
  void fill(T& value) {
    if constexpr (codec::Record<T>) {
      codec::Members<T>::forEach(value, [this](const char*, auto& member) { this->fill(member); });
    } else if constexpr (std::same_as<T, bool>) {
      value = ++next_ % 2 == 0;
    } else if constexpr (std::is_arithmetic_v<T>) {
      value = std::numeric_limits<T>::max() - ++next_;  // too large for a narrower field
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(1 + ++next_ % 2);
    } else if constexpr (codec::Optional<T>) {
      value = typename T::value_type();
      fill(*value);
    } else if constexpr (codec::Variant<T>) {
      fillVariant(value, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (codec::Map<T> || codec::Set<T>) {
      typename T::key_type key{};
      fill(key);
      if constexpr (codec::Map<T>) {
        fill(value[key]);
      } else {
        value.insert(key);
      }
    } else if constexpr (!std::is_empty_v<T>) {
      if constexpr (codec::Growable<T>) value.resize(2);
      for (auto& item : value) fill(item);
    }
  }

  void fill(std::string& value) { value = fmt::format("{} with {} and \xff", ++next_, '\0'); }
  void fill(Duration& value) { value = Duration::max() - Duration(++next_); }
  void fill(RangeSet& value) { value.add(Range::sized(++next_, 1)); }
  void fill(WorkSpan& value) { value = {{++next_, 1}, {++next_, ++next_, true}}; }
  void fill(FloatScan& value) {
    for (FloatScan::OfClass& one : value.nonFinite) one = {++next_, ++next_, ++next_};
    value.least = -static_cast<double>(++next_);
    value.greatest = static_cast<double>(++next_);
  }
  void fill(Footprints& value) {
    Footprint footprint;
    fill(footprint);
    value.set({++next_}, footprint);
    value.set({++next_}, {});
    value.set({++next_}, footprint);
  }

 private:
  template <class T, std::size_t... kIndices>
  void fillVariant(T& value, std::index_sequence<kIndices...> /*indices*/) {
    value = std::array{T(std::in_place_index<kIndices>)...}.at(variation_ % sizeof...(kIndices));
    std::visit([this](auto& alternative) { this->fill(alternative); }, value);
  }

  std::size_t variation_;
  std::uint64_t next_;
};

// Every member as text, so that a failure names the one that differs.
template <class T>
std::string textOfMembers(const T& value) {
  std::string text;
  if constexpr (codec::Record<T>) {
    codec::Members<T>::forEach(value, [&](const char* name, const auto& member) {
      text += fmt::format("{}: {}\n", name, textOfMembers(member));
    });
  } else if constexpr (std::is_floating_point_v<T>) {
    text = fmt::format("{}", value);
  } else if constexpr (std::is_scalar_v<T>) {
    text = std::to_string(static_cast<std::uint64_t>(value));
  } else if constexpr (std::same_as<T, std::string>) {
    text = value;
  } else if constexpr (std::same_as<T, Duration>) {
    text = std::to_string(value.count());
  } else if constexpr (std::same_as<T, RangeSet>) {
    text = textOfMembers(value.ranges());
  } else if constexpr (std::same_as<T, WorkSpan>) {
    text = fmt::format("{} {} {} {}", textOfMembers(value.work), value.span.begin, value.span.end, value.span.waited);
  } else if constexpr (std::same_as<T, FloatScan>) {
    text = fmt::format("{} {}", value.least, value.greatest);
    for (const FloatScan::OfClass& one : value.nonFinite)
      text += fmt::format(" {} {} {}", one.count, one.first, one.last);
  } else if constexpr (std::same_as<T, Footprints>) {
    text = textOfMembers(value.distinct()) + textOfMembers(value.places);
  } else if constexpr (codec::Optional<T>) {
    text = value ? textOfMembers(*value) : "none";
  } else if constexpr (codec::Variant<T>) {
    text = std::to_string(value.index()) + std::visit([](const auto& one) { return textOfMembers(one); }, value);
  } else if constexpr (codec::Map<T>) {
    for (const auto& [key, item] : value) text += fmt::format("[{} = {}]", textOfMembers(key), textOfMembers(item));
  } else if constexpr (std::ranges::range<T>) {
    std::multiset<std::string> unordered;
    for (const auto& item : value) {
      const std::string one = fmt::format("[{}]", textOfMembers(item));
      if constexpr (codec::Set<T>) {
        unordered.insert(one);
      } else {
        text += one;
      }
    }
    for (const std::string& one : unordered) text += one;
  } else {
    static_assert(std::is_empty_v<T>);
  }
  return text;
}

template <class T>
void expectRoundTrips(const std::function<T(const T&)>& sendAndReceive) {
  EXPECT_EQ(textOfMembers(sendAndReceive(T())), textOfMembers(T()));
  for (std::size_t variation = 0; variation < 2 * std::variant_size_v<Finding::Details>; ++variation) {
    T sent{};
    Filler(variation).fill(sent);
    EXPECT_EQ(textOfMembers(sendAndReceive(sent)), textOfMembers(sent));
  }
}

}  // namespace rewarp
