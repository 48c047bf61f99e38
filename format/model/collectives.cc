#include "format/model/collectives.h"

#include <array>

#include "format/base/error.h"
#include "format/base/numbers.h"

namespace rewarp {
namespace {

using CollectiveKind = Collective::Kind;

// How large a buffer is, in multiples of the call's count.
enum class Share : std::uint8_t { None, One, ForEachRank };

struct KindTraits {
  const char* name;
  Share sentByRoot;  // or by any rank, for a kind that has no root
  Share receivedByRoot;
  Share sentByOthers = sentByRoot;
  Share receivedByOthers = receivedByRoot;
};

// These three in the order of the schema.
constexpr std::array<KindTraits, 10> kKinds = {{
    {"all-reduce", Share::One, Share::One},
    {"broadcast", Share::One, Share::One, Share::None},
    {"reduce", Share::One, Share::One, Share::One, Share::None},
    {"all-gather", Share::One, Share::ForEachRank},
    {"reduce-scatter", Share::ForEachRank, Share::One},
    {"all-to-all", Share::ForEachRank, Share::ForEachRank},
    {"gather", Share::One, Share::ForEachRank, Share::One, Share::None},
    {"scatter", Share::ForEachRank, Share::One, Share::None},
    {"send", Share::One, Share::None},
    {"receive", Share::None, Share::One},
}};
constexpr std::array<std::pair<const char*, unsigned>, 12> kTypes = {{{"int8", 1},
                                                                      {"uint8", 1},
                                                                      {"int32", 4},
                                                                      {"uint32", 4},
                                                                      {"int64", 8},
                                                                      {"uint64", 8},
                                                                      {"float16", 2},
                                                                      {"float32", 4},
                                                                      {"float64", 8},
                                                                      {"bfloat16", 2},
                                                                      {"float8_e4m3", 1},
                                                                      {"float8_e5m2", 1}}};
constexpr std::array kReductions = {"sum", "product", "max", "min", "average", "scaled sum"};

const KindTraits& traitsOfKind(CollectiveKind kind) { return kKinds.at(static_cast<std::size_t>(kind)); }

Range bufferOf(Collectives::Reader work, Collective::Reader call, std::uint64_t address, Share share) {
  const std::uint64_t parts = share == Share::ForEachRank ? work.getSize() : share == Share::One ? 1 : 0;
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(call.getCount(), parts * sizeOf(call.getType()), &size) || size > UINT64_MAX - address)
    fail(Status::BadFile, "a collective's buffer leaves the address space");
  return size == 0 ? Range() : Range::sized(address, size);
}

void loadCounts(capnp::List<std::uint64_t>::Reader byPeer, std::map<std::uint32_t, std::uint64_t>& counts) {
  for (unsigned peer = 0; peer < byPeer.size(); ++peer) {
    if (byPeer[peer] != 0) counts[peer] = byPeer[peer];
  }
}

}  // namespace

bool isKnownCollective(Collective::Reader call) {
  return static_cast<std::size_t>(call.getKind()) < kKinds.size() &&
         static_cast<std::size_t>(call.getType()) < kTypes.size() &&
         static_cast<std::size_t>(call.getReduction()) < kReductions.size();
}

bool isPointToPoint(CollectiveKind kind) { return kind == CollectiveKind::SEND || kind == CollectiveKind::RECEIVE; }

bool hasRoot(CollectiveKind kind) {
  const KindTraits& traits = traitsOfKind(kind);
  return traits.sentByRoot != traits.sentByOthers || traits.receivedByRoot != traits.receivedByOthers;
}

bool onlyRootSends(CollectiveKind kind) { return traitsOfKind(kind).sentByOthers == Share::None && hasRoot(kind); }

bool reduces(CollectiveKind kind) {
  return kind == CollectiveKind::ALL_REDUCE || kind == CollectiveKind::REDUCE || kind == CollectiveKind::REDUCE_SCATTER;
}

bool isFloat(Collective::Type type) { return type >= Collective::Type::FLOAT16; }

unsigned sizeOf(Collective::Type type) { return kTypes.at(static_cast<std::size_t>(type)).second; }

Range sentBy(Collectives::Reader work, Collective::Reader call) {
  const KindTraits& traits = traitsOfKind(call.getKind());
  return bufferOf(work, call, call.getSend(),
                  call.getPeer() == work.getRank() ? traits.sentByRoot : traits.sentByOthers);
}

Range receivedBy(Collectives::Reader work, Collective::Reader call) {
  const KindTraits& traits = traitsOfKind(call.getKind());
  const bool isRoot = call.getPeer() == work.getRank();
  return bufferOf(work, call, call.getReceive(), isRoot ? traits.receivedByRoot : traits.receivedByOthers);
}

bool needsPeers(Collectives::Reader work, Collective::Reader call) {
  return !receivedBy(work, call).empty() && (!onlyRootSends(call.getKind()) || call.getPeer() != work.getRank());
}

bool needsPeers(Collectives::Reader work) {
  bool needs = false;
  for (const auto call : work.getCalls()) needs |= needsPeers(work, call);
  return needs;
}

std::string describeCollective(Collective::Reader call) {
  const CollectiveKind kind = call.getKind();
  std::string words = traitsOfKind(kind).name;
  if (reduces(kind)) words += fmt::format(" ({})", kReductions.at(static_cast<std::size_t>(call.getReduction())));
  words += fmt::format(" of {} {}", call.getCount(), kTypes.at(static_cast<std::size_t>(call.getType())).first);
  if (hasRoot(kind)) words += fmt::format(" with root {}", call.getPeer());
  if (isPointToPoint(kind))
    words += fmt::format(" {} peer {}", kind == CollectiveKind::SEND ? "to" : "from", call.getPeer());
  return words;
}

Communicator::Communicator(schema::Communicator::Reader created)
    : key(created.getKey()), rank(created.getRank()), size(created.getSize()), collectives(created.getCollectives()) {
  if (rank >= size || size > kLargestCommunicator)
    fail(Status::BadFile, "communicator {} cannot have rank {} of {}", created.getId(), rank, size);
  loadCounts(created.getSends(), sends);
  loadCounts(created.getReceives(), receives);
}

CallNumber Communicator::count(Collective::Reader call) {
  const std::uint32_t peer = call.getPeer();
  if (call.getKind() == CollectiveKind::SEND) return {{key, rank, peer}, sends[peer]++};
  if (call.getKind() == CollectiveKind::RECEIVE) return {{key, peer, rank}, receives[peer]++};
  return {{key}, collectives++};
}

void Communicator::storeCounts(schema::Communicator::Builder created) const {
  const auto lengthOf = [](const auto& counts) { return counts.empty() ? 0 : counts.rbegin()->first + 1; };
  created.setCollectives(collectives);
  auto sent = created.initSends(lengthOf(sends));
  for (const auto& [peer, count] : sends) sent.set(peer, count);
  auto received = created.initReceives(lengthOf(receives));
  for (const auto& [peer, count] : receives) received.set(peer, count);
}

void Communicators::apply(Operation::Reader op) {
  if (!op.isCommunicatorCreate()) return;
  const auto created = op.getCommunicatorCreate();
  if (!all_.try_emplace(created.getId(), created).second)
    fail(Status::BadFile, "communicator {} is made twice", created.getId());
  ++members_[created.getKey()];
}

Communicator& Communicators::of(Collectives::Reader work) {
  Communicator& communicator = defined(all_, work.getCommunicator(), "communicator");
  bool fits = work.getRank() == communicator.rank && work.getSize() == communicator.size;
  for (const auto call : work.getCalls()) fits &= call.getPeer() < communicator.size;
  if (!fits) fail(Status::BadFile, "a collective does not fit communicator {}", work.getCommunicator());
  return communicator;
}

std::vector<CallNumber> Communicators::count(Collectives::Reader work) {
  Communicator& communicator = of(work);
  std::vector<CallNumber> numbers;
  for (const auto call : work.getCalls()) numbers.push_back(communicator.count(call));
  return numbers;
}

std::optional<std::uint32_t> rankOf(schema::Header::Reader header, const Communicators& communicators) {
  if (const auto given = parseNumber(text(header.getRank())); given && *given <= UINT32_MAX) return *given;
  for (const auto& [id, communicator] : communicators.all()) {
    const auto isOtherMember = [&](const auto& entry) {
      return entry.second.key == communicator.key && entry.second.rank != communicator.rank;
    };
    if (communicator.size == 1) continue;
    return std::ranges::any_of(communicators.all(), isOtherMember) ? std::nullopt : std::optional(communicator.rank);
  }
  return std::nullopt;
}

}  // namespace rewarp
