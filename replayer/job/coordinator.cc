#include "replayer/job/coordinator.h"

#include <poll.h>

#include "replayer/core/channel.h"
#include "replayer/core/worker.h"
#include "replayer/job/card_turns.h"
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
      if (!haveAllJoined()) continue;
      answerAll();
      deliverAnswers();
    }
    std::vector<Outcome> outcomes;
    outcomes.reserve(ranks_.size());
    for (Rank& rank : ranks_) outcomes.push_back(std::move(rank.outcome));
    if (!whyTurns_.value_or("").empty())
      outcomes.front().report.notes.push_back(*whyTurns_ +
                                              ". So they took turns, with their memory parked on the host");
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
    bool hasJoined = false;
    bool isParking = false;
    std::optional<Bytes> answer;  // which it gets once it has its turn on the card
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

  std::size_t placeOf(const Rank& rank) const { return &rank - ranks_.data(); }
  Exchange::Ticket ticketOf(const Rank& rank, VertexId work) const { return placeOf(rank) << 32 | work; }

  void end(Rank& rank) {
    rank.worker.reset();
    rank.awaited.clear();
    rank.answer.reset();
    rank.isParking = false;
    turns_.leave(placeOf(rank));
  }

  void follow(Rank& rank, bool isReadable) {
    if (!rank.worker) return;
    const Duration timeout = rank.run->job.replayOptions.timeouts.beforeHang;
    try {
      if (!isReadable) return rank.worker->requireBeats(timeout);
      if (const auto message = receiveMessage(rank.worker->channel())) return take(rank, *message);
      const int status = rank.worker->wait(timeout);
      if (!rank.worker->wantsAnother(++rank.clashes) || rank.hasPosted || rank.hasJoined)
        fail(Status::CannotRun, "its worker ended with status {}", status);
      start(rank);
    } catch (const Error& error) {
      end(rank);
      rank.outcome.error = {error.status(), error.what()};
    }
  }

  void take(Rank& rank, ByteView message) {
    const auto request = loadUnaligned<RankRequest>(message.data());
    const ByteView rest = message.subspan(sizeof request);
    // One that could not park has gone on.
    if (std::exchange(rank.isParking, false) && request.kind != RankRequest::Kind::Parked) rank.awaited.clear();
    if (request.kind == RankRequest::Kind::Join) {
      rank.hasJoined = true;
      turns_.add(placeOf(rank), rank.run->job.replayOptions.device, loadUnaligned<CardRoom>(rest.data()));
      answer(rank, RankAnswer::Ready);
    } else if (request.kind == RankRequest::Kind::Parked) {
      turns_.leave(placeOf(rank));
    } else if (request.kind == RankRequest::Kind::Post) {
      rank.hasPosted = true;
      exchange_.post(ticketOf(rank, request.work), Posting::decode(rest));
    } else if (request.kind == RankRequest::Kind::Done) {
      rank.outcome = decodeJobResult(Bytes(rest.begin(), rest.end())).outcome;
      end(rank);
    } else {
      rank.collects = request.kind == RankRequest::Kind::Collect;
      rank.awaited = {ticketOf(rank, request.work)};
      for (std::size_t at = 0; at < rest.size(); at += sizeof(VertexId))
        rank.awaited.push_back(ticketOf(rank, loadUnaligned<VertexId>(&rest[at])));
    }
  }

  static void answer(Rank& rank, RankAnswer result, ByteView received = {}) {
    rank.awaited.clear();
    rank.answer = messageOf(result, received);
  }

  bool haveAllJoined() {
    const auto hasYetToJoin = [](const Rank& rank) {
      return rank.worker && !rank.hasJoined && rank.run->job.replayOptions.capabilities().usesGpu;
    };
    if (!whyTurns_ && std::ranges::none_of(ranks_, hasYetToJoin))
      whyTurns_ = turns_.explain(sysconf(_SC_PHYS_PAGES) * getpagesize());
    return whyTurns_.has_value();
  }

  // A rank that lacks room gets it from one that waits, and has no answer coming.
  void deliverAnswers() {
    for (Rank& rank : ranks_) {
      if (!rank.answer || !turns_.enter(placeOf(rank))) continue;
      sendMessage(rank.worker->channel(), *rank.answer);
      rank.answer.reset();
    }
    for (const Rank& rank : ranks_) {
      if (!rank.answer) continue;
      const std::set<std::size_t> others = turns_.inTheWayOf(placeOf(rank));
      const auto waits =
          std::ranges::find_if(others, [&](std::size_t other) { return !ranks_[other].awaited.empty(); });
      if (waits == others.end() ||
          std::ranges::any_of(others, [&](std::size_t other) { return ranks_[other].isParking; }))
        continue;
      ranks_[*waits].isParking = true;
      sendMessage(ranks_[*waits].worker->channel(), messageOf(RankAnswer::Park));
    }
  }

  bool answerThoseReady(bool holdsSendersBack) {
    bool hasAnswered = false;
    for (Rank& rank : ranks_) {
      if (rank.isParking) continue;
      const auto ready = std::ranges::find_if(rank.awaited, [&](Exchange::Ticket ticket) {
        return exchange_.isReady(ticket) && (!holdsSendersBack || exchange_.absentFrom(ticket).empty());
      });
      if (ready == rank.awaited.end()) continue;
      const RankAnswer result = exchange_.drifts(*ready) ? RankAnswer::Drifting : RankAnswer::Ready;
      answer(rank, result, rank.collects ? exchange_.take(*ready) : Bytes());
      hasAnswered = true;
    }
    return hasAnswered;
  }

  void answerAll() {
    answerThoseReady(exchange_.heldBytes() > kMostHeldBytes);
    const auto works = [](const Rank& rank) { return rank.worker && (rank.awaited.empty() || rank.isParking); };
    if (std::ranges::any_of(ranks_, works) || answerThoseReady(false)) return;
    // Those that collect may have other work. Once none has, nothing will ever be ready.
    const bool anyCollects = std::ranges::any_of(ranks_, [](const Rank& rank) { return rank.worker && rank.collects; });
    for (Rank& rank : ranks_) {
      if (rank.worker && rank.collects == anyCollects) answer(rank, RankAnswer::Blocked);
    }
  }

  Exchange exchange_;
  std::vector<Rank> ranks_;
  CardTurns turns_;
  std::optional<std::string> whyTurns_;  // known once all have joined
};

}  // namespace

std::vector<Outcome> runTogether(const std::vector<RankRun>& ranks, Exchange::Waits waits,
                                 const std::function<void()>& tick) {
  return Coordinator(ranks, waits).run(tick);
}

}  // namespace rewarp
