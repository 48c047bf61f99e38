#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace rewarp {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;
using ByteSink = std::function<void(ByteView)>;

template <class T>
ByteView bytesOf(const T& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

inline ByteView bytesOfText(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view textOfBytes(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
T loadUnaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);  // NOLINT(bugprone-sizeof-expression): it may be a handle
  return value;
}

// The aligned 8-byte words, which is where pointers lie.
template <class Visit>
void forEachWord(ByteView bytes, Visit visit) {
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) visit(loadUnaligned<std::uint64_t>(&bytes[at]));
}

// Gives the end of the copy. From constant bytes, GCC 12's std::ranges::copy takes one at a time.
inline std::uint8_t* copyBytes(ByteView bytes, std::uint8_t* to) { return std::copy_n(bytes.data(), bytes.size(), to); }

inline void append(Bytes& to, ByteView bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }

template <class T = std::uint8_t>
T* pointerTo(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): traces hold addresses as numbers
}

inline std::uint64_t addressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;
constexpr std::uint64_t kGiB = 1024 * kMiB;

constexpr std::uint64_t roundDown(std::uint64_t value, std::uint64_t unit) { return value / unit * unit; }
constexpr std::uint64_t roundUp(std::uint64_t value, std::uint64_t unit) { return roundDown(value + unit - 1, unit); }

}  // namespace rewarp
