#pragma once

#include <unordered_map>

#include "replayer/simulator/checks/cell.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

// Knows which registers hold the sums of a product that has not been waited for.
//
// PTX allows no access to those, but compilers move them from register to register all the same, and ptxas makes one
// register of all. So the tracker follows each sum through such moves, by claims on rows. A product that lands late
// writes every row that is claimed for it by then; until that, the rows keep their old values. Where a sum is spilled,
// ptxas adds the wait itself, and so does this. Any other read of a claimed row is a race.
class AccumulatorTracker {
 public:
  using Multiply = std::function<void(std::span<Row<std::uint32_t>> sums)>;

  void startBlock(const Block& block);
  // For a product that has landed, in the kernel's own routine.
  void noteProduct(Warp& warp, const PastAccess& product, std::span<const Operand> written);
  // For one that is late. Returns what lands it.
  AsyncQueue::Action delayProduct(Warp& warp, const PastAccess& product, std::span<const Operand> read,
                                  std::span<const Operand> written, Multiply multiply);
  // The first so many groups have landed.
  void await(Warp& warp, Mask lanes, std::uint64_t groups);
  // The product whose sums the instruction reads too early, if it is the first to do so.
  std::optional<PastAccess> before(Warp& warp, const Instruction& instruction, Kernel::Flow::Role role, Mask lanes);

 private:
  struct Product {
    PastAccess access{};
    std::uint64_t group = 0;
    std::vector<Row<std::uint32_t>> sums{};  // of one that is late
    bool isReported = false;
  };
  struct Claim {
    Mask lanes = 0;
    std::uint32_t sum = 0;
    std::shared_ptr<Product> product;
  };
  struct ClaimedRow {
    std::uint32_t offset = 0;
    std::vector<Claim> claims;
  };
  using Rows = std::vector<ClaimedRow>;

  static std::vector<Claim>& claimsOn(Rows& rows, Operand operand);
  static void release(std::vector<Claim>& claims, Mask lanes);
  void claim(Warp& warp, const std::shared_ptr<Product>& product, std::span<const Operand> written);
  void writeSums(Warp& warp, const Product& product);

  std::unordered_map<const Warp*, Rows> rows_;
};

}  // namespace rewarp::cpu
