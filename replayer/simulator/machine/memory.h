#pragma once

#include <array>
#include <memory>
#include <string>

#include "format/base/bytes.h"
#include "format/base/host_alias.h"
#include "format/base/range_map.h"

namespace rewarp::cpu {

// Where the device puts things of its own. Linux and the driver give out no such addresses.
constexpr std::uint64_t kAreaBytes = std::uint64_t{1} << 40;
constexpr Range kOwnAddresses{48 * kAreaBytes, 55 * kAreaBytes};
constexpr std::uint64_t kVariableArea = kOwnAddresses.begin;
constexpr std::uint64_t kHeapArea = kVariableArea + kAreaBytes;
constexpr std::uint64_t kCodeArea = kHeapArea + kAreaBytes;
// Generic addresses of the other state spaces.
constexpr std::uint64_t kSharedWindow = kCodeArea + kAreaBytes;
constexpr std::uint64_t kLocalWindow = kSharedWindow + kAreaBytes;
constexpr std::uint64_t kParameterWindow = kLocalWindow + kAreaBytes;
constexpr std::uint64_t kArrayArea = kParameterWindow + kAreaBytes;

// `storedAt` is where the engine keeps the bytes of `address`. Only the process's own memory lies at its own address,
// or at its alias.
inline bool isOnHost(std::uint64_t address, const std::uint8_t* storedAt) {
  return ((addressOf(storedAt) - address) & ~kHostAliasDistance) == 0;
}

// Addresses, and the bytes behind them.
struct Window {
  std::uint64_t begin = 0;
  std::uint64_t size = 0;
  std::uint8_t* bytes = nullptr;
  std::uint64_t fringe = 0;  // an access that starts in so many last bytes may go on in bytes that are not fetched yet

  bool holds(std::uint64_t address, std::uint64_t count) const {
    return address - begin < size && count <= size - (address - begin);
  }
  std::uint8_t* at(std::uint64_t address) const { return bytes + (address - begin); }
};

// Global memory: the live allocations, byte-exact.
class Memory {
 public:
  using Storage = std::shared_ptr<std::uint8_t>;
  // Gives a part of a mapping that holds the address before its fringe.
  using Fetch = std::function<Window(Range mapping, std::uint64_t address)>;

  // Throws Status::CannotRun if this machine has not that much.
  static Storage zeroed(std::uint64_t size);
  // The process's own bytes at that address.
  static Storage borrowed(std::uint64_t address) { return {Storage(), unprotectedPointerTo(address)}; }

  // `what` is such as "allocation". Whatever was in the range is gone.
  void map(Range range, Storage storage, std::string what);
  // For mappings without storage, whose bytes lie elsewhere until they are used.
  void fetchWith(Fetch fetch) { fetch_ = std::move(fetch); }
  // Each mapping that starts in the range.
  void unmap(Range range);
  void free(std::uint64_t address) { unmap(Range::sized(address, 1)); }

  // The mapping around an address; empty if there is none. Accesses with one `hint` tend to find the same.
  const Window& find(std::uint64_t address, std::size_t hint) {
    Window& cached = cache_[hint % cache_.size()];
    if (address - cached.begin >= cached.size - cached.fringe) cached = find(address);
    return cached;
  }
  // What that found last. It is still there, or else empty.
  const Window& lastFound(std::size_t hint) const { return cache_[hint % cache_.size()]; }
  Window find(std::uint64_t address) const;
  bool covers(Range range) const { return mappings_.covers(range); }
  // Calls `visit` with the bytes of each mapping in turn. Throws Fault, before any call, unless all are there.
  void forEachPiece(Range range, const std::function<void(std::span<std::uint8_t>)>& visit) const;
  // Such as "4 bytes past the end of the allocation of 4096 bytes at 0x7f0000000000".
  std::string describeNearest(std::uint64_t address) const;

 private:
  struct Mapping {
    Range whole;
    Storage storage;
    std::string what;
  };

  RangeMap<Mapping> mappings_;
  RangeMap<Mapping> freed_;  // without storage, until the addresses are used again
  std::uint64_t freeCount_ = 0;
  std::array<Window, 64> cache_;
  Fetch fetch_;
};

}  // namespace rewarp::cpu
