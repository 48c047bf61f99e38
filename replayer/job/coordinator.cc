#include "replayer/job/coordinator.h"

#include <poll.h>

#include "replayer/core/channel.h"
#include "replayer/core/worker.h"
#include "replayer/job/rank_protocol.h"

namespace rewarp {
namespace {

// Beyond that, a rank that only sends must wait for the others to catch up.
constexpr std::uint64_t kMostHeldBytes = kGiB;

class Coordinator {
 public:
  Coordinator(const std::vector<RankRun>& runs, Exchange::Waits waits) : exchange_(waits), ranks_(runs.size()) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      ranks_[i].run = &runs[i];
      start(ranks_[i]);
    }
  }

  std::vector<Outcome> run(const std::function<void()>& tick) {
    constexpr int kPollMs = 50;
    while (std::ranges::any_of(ranks_, [](const Rank& rank) { return rank.worker != nullptr; })) {
      if (tick) tick();
      std::vector<pollfd> watched;
      watched.reserve(ranks_.size());
      for (const Rank& rank : ranks_) watched.push_back({rank.worker ? rank.worker->channel() : -1, POLLIN, 0});
      poll(watched.data(), watched.size(), kPollMs);
      for (std::size_t i = 0; i < ranks_.size(); ++i) follow(ranks_[i], watched[i].revents != 0);
      answerAll();
    }
    std::vector<Outcome> outcomes;
    outcomes.reserve(ranks_.size());
    for (Rank& rank : ranks_) outcomes.push_back(std::move(rank.outcome));
    return outcomes;
  }

 private:
  struct Rank {
    const RankRun* run = nullptr;
    std::unique_ptr<Worker> worker;  // null once it is done
    int clashes = 0;
    bool hasPosted = false;
    std::vector<Exchange::Ticket> awaited;  // if it waits for an answer
    bool collects = false;
    Outcome outcome;
  };

  static void start(Rank& rank) {
    std::string name = "rewarp";
    std::string argument = kRankWorkerArgument;
    std::array<char*, 3> arguments = {name.data(), argument.data(), nullptr};
    rank.worker.reset();
    rank.worker = std::make_unique<Worker>(arguments.data());
    sendMessage(rank.worker->channel(), encode(rank.run->job));
    sendMessage(rank.worker->channel(), bytesOfText(rank.run->keptAs));
  }

  Exchange::Ticket ticketOf(const Rank& rank, VertexId work) const {
    return static_cast<std::uint64_t>(&rank - ranks_.data()) << 32 | work;
  }

  void follow(Rank& rank, bool isReadable) {
    if (!rank.worker) return;
    const Duration timeout = rank.run->job.replayOptions.timeouts.beforeHang;
    try {
      if (!isReadable) return rank.worker->requireBeats(timeout);
      if (const auto message = receiveMessage(rank.worker->channel())) return take(rank, *message);
      const int status = rank.worker->wait(timeout);
      if (!rank.worker->wantsAnother(++rank.clashes) || rank.hasPosted)
        fail(Status::CannotRun, "its worker ended with status {}", status);
      start(rank);
    } catch (const Error& error) {
      rank.worker.reset();
      rank.awaited.clear();
      rank.outcome.error = {error.status(), error.what()};
    }
  }

  void take(Rank& rank, ByteView message) {
    const auto request = loadUnaligned<RankRequest>(message.data());
    const ByteView rest = message.subspan(sizeof request);
    if (request.kind == RankRequest::Kind::Post) {
      rank.hasPosted = true;
      exchange_.post(ticketOf(rank, request.work), Posting::decode(rest));
    } else if (request.kind == RankRequest::Kind::Done) {
      rank.outcome = decodeJobResult(Bytes(rest.begin(), rest.end())).outcome;
      rank.worker.reset();
    } else {
      rank.collects = request.kind == RankRequest::Kind::Collect;
      rank.awaited = {ticketOf(rank, request.work)};
      for (std::size_t at = 0; at < rest.size(); at += sizeof(VertexId))
        rank.awaited.push_back(ticketOf(rank, loadUnaligned<VertexId>(&rest[at])));
    }
  }

  static void answer(Rank& rank, RankAnswer result, ByteView received = {}) {
    rank.awaited.clear();
    sendMessage(rank.worker->channel(), messageOf(result, received));
  }

  bool answerThoseReady(bool holdsSendersBack) {
    bool hasAnswered = false;
    for (Rank& rank : ranks_) {
      const auto ready = std::ranges::find_if(rank.awaited, [&](Exchange::Ticket ticket) {
        return exchange_.isReady(ticket) && (!holdsSendersBack || exchange_.absentFrom(ticket).empty());
      });
      if (ready == rank.awaited.end()) continue;
      answer(rank, RankAnswer::Ready, rank.collects ? exchange_.take(*ready) : Bytes());
      hasAnswered = true;
    }
    return hasAnswered;
  }

  void answerAll() {
    answerThoseReady(exchange_.heldBytes() > kMostHeldBytes);
    const auto works = [](const Rank& rank) { return rank.worker && rank.awaited.empty(); };
    if (std::ranges::any_of(ranks_, works) || answerThoseReady(false)) return;
    // Those that collect may have other work. Once none has, nothing will ever be ready.
    const bool anyCollects = std::ranges::any_of(ranks_, [](const Rank& rank) { return rank.worker && rank.collects; });
    for (Rank& rank : ranks_) {
      if (rank.worker && rank.collects == anyCollects) answer(rank, RankAnswer::Blocked);
    }
  }

  Exchange exchange_;
  std::vector<Rank> ranks_;
};

}  // namespace

std::vector<Outcome> runTogether(const std::vector<RankRun>& ranks, Exchange::Waits waits,
                                 const std::function<void()>& tick) {
  return Coordinator(ranks, waits).run(tick);
}

}  // namespace rewarp
