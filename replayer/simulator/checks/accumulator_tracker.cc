#include "replayer/simulator/checks/accumulator_tracker.h"

namespace rewarp::cpu {
namespace {

bool mayHoldSum(Operand operand) { return operand.bank == Operand::Bank::Frame && operand.width == Width::Narrow; }

void copySum(const Row<std::uint32_t>& from, Mask lanes, Row<std::uint32_t>& to) {
  forEachLane(lanes, [&](unsigned lane) { to[lane] = from[lane]; });
}

}  // namespace

std::vector<AccumulatorTracker::Claim>& AccumulatorTracker::claimsOn(Rows& rows, Operand operand) {
  const std::size_t index = operand.offset / bytesOfRow(Width::Narrow);
  if (index >= rows.size()) rows.resize(index + 1);
  rows[index].offset = operand.offset;
  return rows[index].claims;
}

void AccumulatorTracker::release(std::vector<Claim>& claims, Mask lanes) {
  for (Claim& claim : claims) claim.lanes &= ~lanes;
  std::erase_if(claims, [](const Claim& claim) { return claim.lanes == 0; });
}

void AccumulatorTracker::startBlock(const Block& block) {
  if (rows_.empty()) return;
  for (const Warp& warp : block.warps) rows_.erase(&warp);
}

void AccumulatorTracker::claim(Warp& warp, const std::shared_ptr<Product>& product, std::span<const Operand> written) {
  Rows& rows = rows_[&warp];
  for (std::uint32_t sum = 0; sum < written.size(); ++sum)
    claimsOn(rows, written[sum]).assign(1, {kAllLanes, sum, product});
  warp.awaitsProducts = true;
}

void AccumulatorTracker::noteProduct(Warp& warp, const PastAccess& product, std::span<const Operand> written) {
  claim(warp, std::make_shared<Product>(Product{product, warp.productGroups}), written);
}

AsyncQueue::Action AccumulatorTracker::delayProduct(Warp& warp, const PastAccess& product,
                                                    std::span<const Operand> read, std::span<const Operand> written,
                                                    Multiply multiply) {
  const auto late = std::make_shared<Product>(Product{product, warp.productGroups});
  std::vector<std::vector<Claim>> sources;
  for (const Operand sum : read) {
    const bool isRegister = mayHoldSum(sum);
    late->sums.push_back(isRegister ? warp.rowOfKernel(sum.offset) : warp.read<std::uint32_t>(sum));
    sources.push_back(isRegister ? claimsOn(rows_[&warp], sum) : std::vector<Claim>());
  }
  claim(warp, late, written);
  return [this, &warp, late, sources = std::move(sources), multiply = std::move(multiply)] {
    for (std::size_t sum = 0; sum < sources.size(); ++sum) {
      for (const Claim& source : sources[sum]) copySum(source.product->sums[source.sum], source.lanes, late->sums[sum]);
    }
    multiply(late->sums);
    writeSums(warp, *late);
  };
}

void AccumulatorTracker::writeSums(Warp& warp, const Product& product) {
  for (const ClaimedRow& row : rows_[&warp]) {
    for (const Claim& claim : row.claims) {
      if (claim.product.get() == &product) copySum(product.sums[claim.sum], claim.lanes, warp.rowOfKernel(row.offset));
    }
  }
}

void AccumulatorTracker::await(Warp& warp, Mask lanes, std::uint64_t groups) {
  if (!std::exchange(warp.awaitsProducts, false)) return;
  for (ClaimedRow& row : rows_[&warp]) {
    for (Claim& claim : row.claims) claim.lanes &= claim.product->group < groups ? ~lanes : kAllLanes;
    release(row.claims, 0);
    warp.awaitsProducts |= !row.claims.empty();
  }
}

std::optional<PastAccess> AccumulatorTracker::before(Warp& warp, const Instruction& instruction,
                                                     Kernel::Flow::Role role, Mask lanes) {
  using Role = Kernel::Flow::Role;
  if (role == Role::Product || warp.isInCall()) return std::nullopt;
  Rows& rows = rows_[&warp];
  const std::span operands(instruction.operands, instruction.operandCount);
  std::vector<Claim> taken;
  for (const Operand operand : operands) {
    if (operand.output || !mayHoldSum(operand)) continue;
    for (const Claim& claim : claimsOn(rows, operand)) {
      if ((claim.lanes & lanes) != 0) taken.push_back({claim.lanes & lanes, claim.sum, claim.product});
    }
  }
  if (role == Role::Spill && !taken.empty()) {
    warp.grid.asyncWork.awaitAll({warp, 0, Agent::Product});
    await(warp, kAllLanes, UINT64_MAX);
    return std::nullopt;
  }
  for (const Operand operand : operands) {
    if (!operand.output || !mayHoldSum(operand)) continue;
    std::vector<Claim>& claims = claimsOn(rows, operand);
    release(claims, lanes);
    if (role == Role::Copy) claims.insert(claims.end(), taken.begin(), taken.end());
  }
  if (role == Role::Copy || taken.empty() || std::exchange(taken.front().product->isReported, true))
    return std::nullopt;
  return taken.front().product->access;
}

}  // namespace rewarp::cpu
