#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>

#include "format/base/file.h"
#include "replayer/collectives/exchange.h"

namespace rewarp::emulator {

// One rank of an emulated communicator, joined to each other rank by a local socket.
//
// It sends what it posts to all ranks that have a part in the call, and works its own results out. So no process serves
// the others, and any may end first. A thread of ours reads each socket, so a sender never waits for a rank's program.
class Endpoint : public std::enable_shared_from_this<Endpoint> {
 public:
  using Ticket = Exchange::Ticket;

  // `onNews` is called from any thread, with no lock held.
  Endpoint(std::uint64_t key, std::uint32_t rank, std::uint32_t size, std::function<void()> onNews);

  // Waits until all ranks have made theirs.
  void connect();
  // Other ranks then see it gone. Calls that still wait end without their results.
  void close();

  void post(Ticket ticket, const Posting& posting);
  // Nothing until all ranks have come. No bytes if it is closed.
  std::optional<Bytes> take(Ticket ticket);
  // Empty if the ticket's calls may still end.
  std::string whyNever(Ticket ticket) const;
  bool hasLostPeer() const;

  // For the host: an all-gather apart from the program's own. Empty if it can never end.
  Ticket offer(ByteView bytes);
  Bytes gather(Ticket ticket);

  const std::uint64_t key;
  const std::uint32_t rank;
  const std::uint32_t size;

 private:
  void acceptAll(const Descriptor& listener);
  void read(const Descriptor& socket);
  void announce();

  std::function<void()> onNews_;
  std::mutex sending_;                // guards the next
  std::vector<Descriptor> outgoing_;  // by rank
  std::shared_ptr<Descriptor> listener_;

  mutable std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  Exchange exchange_{Exchange::Waits::ForAllRanks};
  std::set<std::uint32_t> gone_;
  std::set<Ticket> open_;
  std::uint64_t offers_ = 0;
  bool isClosed_ = false;
};

}  // namespace rewarp::emulator
