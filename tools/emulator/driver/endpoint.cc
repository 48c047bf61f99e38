#include "tools/emulator/driver/endpoint.h"

#include <fmt/core.h>

#include "recorder/capture/core/host_sync.h"
#include "recorder/capture/core/own_thread.h"
#include "recorder/transport/protocol.h"
#include "replayer/core/channel.h"

namespace rewarp::emulator {
namespace {

constexpr Exchange::Ticket kFirstTicketOfHost = std::uint64_t{1} << 63;

Descriptor newSocket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

sockaddr_un addressOfRank(std::uint64_t key, std::uint32_t rank) {
  return socketAddress(fmt::format("rewarp-nccl-{:016x}-{}", key, rank));
}

bool isOfThisUser(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace

Endpoint::Endpoint(std::uint64_t communicator, std::uint32_t own, std::uint32_t ranks, std::function<void()> onNews)
    : key(communicator),
      rank(own),
      size(ranks),
      onNews_(std::move(onNews)),
      listener_(std::make_shared<Descriptor>(newSocket())) {
  const sockaddr_un address = addressOfRank(key, rank);
  checkErrno(bind(listener_->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                 listen(listener_->get(), SOMAXCONN) == 0,
             fmt::format("cannot be rank {} of a communicator", rank));
}

void Endpoint::connect() {
  startOwnThread("rewarp-nccl",
                 [self = shared_from_this(), listener = std::move(listener_)] { self->acceptAll(*listener); });
  std::vector<Descriptor> sockets(size);
  for (std::uint32_t peer = 0; peer < size; ++peer) {
    const sockaddr_un address = addressOfRank(key, peer);
    while (peer != rank) {
      sockets[peer] = newSocket();
      checkErrno(sockets[peer].get() >= 0, "cannot reach another rank");
      const bool isUp =
          ::connect(sockets[peer].get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
      if (isUp && isOfThisUser(sockets[peer])) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (peer != rank) sendMessage(sockets[peer].get(), bytesOf(rank));
  }
  const std::lock_guard lock(sending_);
  outgoing_ = std::move(sockets);
}

void Endpoint::acceptAll(const Descriptor& listener) {
  const InsideRewarp inside;
  for (std::uint32_t peers = 1; peers < size;) {
    const auto socket = std::make_shared<Descriptor>(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket->get() < 0) return;
    if (!isOfThisUser(*socket)) continue;
    ++peers;
    startOwnThread("rewarp-nccl", [self = shared_from_this(), socket] { self->read(*socket); });
  }
}

void Endpoint::read(const Descriptor& socket) {
  const InsideRewarp inside;
  const std::optional<Bytes> greeting = receiveMessage(socket.get());
  if (!greeting) return;
  for (bool isThere = true; isThere; announce()) {
    const std::optional<Bytes> message = receiveMessage(socket.get());
    isThere = message.has_value();
    const std::lock_guard lock(mutex_);
    if (message) {
      exchange_.post(std::nullopt, Posting::decode(*message));
    } else {
      gone_.insert(loadUnaligned<std::uint32_t>(greeting->data()));
    }
  }
}

void Endpoint::announce() {
  changed_.notify_all();
  onNews_();
}

void Endpoint::close() {
  {
    const std::scoped_lock lock(sending_, mutex_);
    outgoing_.clear();
    isClosed_ = true;
  }
  announce();
}

void Endpoint::post(Ticket ticket, const Posting& posting) {
  const Bytes message = posting.encode();
  {
    const std::lock_guard lock(sending_);
    for (std::uint32_t peer = 0; peer < outgoing_.size(); ++peer) {
      if (peer != rank && (!isPointToPoint(posting.head.kind) || peer == posting.head.peer))
        sendMessage(outgoing_[peer].get(), message);
    }
  }
  const std::lock_guard lock(mutex_);
  exchange_.post(ticket, posting);
  open_.insert(ticket);
}

std::optional<Bytes> Endpoint::take(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  if (!isClosed_ && !exchange_.isReady(ticket)) return std::nullopt;
  open_.erase(ticket);
  return isClosed_ ? Bytes() : exchange_.take(ticket);
}

std::string Endpoint::whyNever(Ticket ticket) const {
  const std::lock_guard lock(mutex_);
  if (exchange_.isMismatched(ticket)) return "another rank makes a different call";
  for (const std::uint32_t absent : exchange_.absentFrom(ticket)) {
    if (gone_.contains(absent)) return fmt::format("rank {} has left without making that call", absent);
  }
  return {};
}

bool Endpoint::hasLostPeer() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(open_, [&](Ticket ticket) {
    return std::ranges::any_of(exchange_.absentFrom(ticket),
                               [&](std::uint32_t absent) { return gone_.contains(absent); });
  });
}

Endpoint::Ticket Endpoint::offer(ByteView bytes) {
  const std::uint64_t sequence = offers_++;
  const Posting::Head head{.number = {{key, Channel::kEveryone, 0}, sequence},
                           .rank = rank,
                           .size = size,
                           .kind = Collective::Kind::ALL_GATHER,
                           .count = bytes.size(),
                           .receivedBytes = bytes.size() * size};
  post(kFirstTicketOfHost + sequence, {head, {bytes.begin(), bytes.end()}});
  return kFirstTicketOfHost + sequence;
}

Bytes Endpoint::gather(Ticket ticket) {
  std::unique_lock lock(mutex_);
  const auto isGone = [&](std::uint32_t absent) { return gone_.contains(absent); };
  changed_.wait(lock, [&] {
    return exchange_.isReady(ticket) || exchange_.isMismatched(ticket) ||
           std::ranges::any_of(exchange_.absentFrom(ticket), isGone);
  });
  open_.erase(ticket);
  return exchange_.isReady(ticket) ? exchange_.take(ticket) : Bytes();
}

}  // namespace rewarp::emulator
