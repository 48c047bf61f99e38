#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "recorder/capture/core/call_sites.h"
#include "recorder/capture/core/recording.h"

namespace rewarp {

// One of the program's threads, as a writer of the trace. It takes the process lock, and stamps each operation that it
// commits with the thread, the call, the call site and the time.
//
// The lock is never held across a driver call: the driver may wait for a host callback, and that needs the lock. So
// whatever was looked up before `unlocked` or `await` may have changed after.
class HostThread {
 public:
  // Which call it is, and from where it was made.
  struct Origin {
    std::uint32_t call = 0;
    std::uint32_t site = 0;
    std::uint32_t pythonSite = 0;
  };

  explicit HostThread(Recording& recording);

  std::uint32_t id() const { return id_; }
  std::uint32_t site() const { return site_; }
  Origin origin() const { return {call_, site_, pythonSite_}; }
  // When the call began, on the journal's clock.
  std::uint64_t entry() const { return entry_; }

  // These four are called without the lock. What is committed from here on belongs to that call, made from here.
  void beginCall(std::uint32_t call);
  // The same for what no CUDA call does, such as a host callback.
  void beginEvent();
  // And for a host access that the read guard caught.
  void beginFault(std::uint64_t instruction);
  void endCall() { lastCall_->isOpen.store(false, std::memory_order_release); }
  // After a delay on purpose, which is no part of the call.
  void restartClock();
  // These three are called without the lock too. They tell where the thread is, and leave its call as it was.
  CallSite siteOfBlock();
  std::uint32_t pythonSiteOfBlock();
  std::uint32_t internSite(const std::vector<std::uint64_t>& returnAddresses);
  // While it lives, what the thread does is not the program's doing.
  [[nodiscard]] InsideRewarp hideFromProgram() { return InsideRewarp(inside_); }

  // Runs `body` under the lock. An exception ends the recording, never the program.
  template <class Body>
  void locked(Body body) noexcept {
    const InsideRewarp inside(inside_);
    lock_.lock();
    try {
      body();
    } catch (const std::exception& error) {
      giveUp(error.what());
    }
    lock_.unlock();
  }

  // All the rest needs the lock.
  template <class Body>
  auto unlocked(Body body) {
    lock_.unlock();
    const auto relock = kj::defer([&] { lock_.lock(); });
    return body();
  }
  // False if the limit ran out first. Whoever changes what `ready` looks at announces that in `Recording::changed`.
  bool await(std::chrono::nanoseconds limit, const std::function<bool()>& ready);

  // Adds to the payload of the next operation. The lock must stay held until that is committed.
  void stage(ByteView bytes);
  // The same for a module, which a recording that starts later needs too.
  void stageCode(ByteView bytes);
  OpId commit(Draft<Operation>& op);
  OpId commit(PackedLaunch& launch, ByteView parameters);

  template <class Fill>
  OpId emit(Fill fill) {
    Draft<Operation> op;
    fill(op.root());
    return commit(op);
  }

  // Its id may now go to a new thread, whose calls then count as following this one's.
  void end();

  void nameCall(std::uint32_t call, const char* name);
  // What `body` commits carries that name, as rewarp's own doing.
  void actAs(const char* name, const std::function<void()>& body);
  // Or that of an earlier call, whose work this one queues. Returns what it replaces.
  Origin exchangeOrigin(Origin earlier) {
    return {std::exchange(call_, earlier.call), std::exchange(site_, earlier.site),
            std::exchange(pythonSite_, earlier.pythonSite)};
  }

  // Runs of failed polls are folded into one operation: true for the first of a run.
  bool startsPollRun(schema::Target::Reader target);
  void endPollRuns();

 private:
  struct PollRun {
    Owned<schema::Target> target;
    std::uint32_t call = 0;
    std::uint32_t site = 0;
    std::uint64_t repeats = 0;
  };

  [[gnu::cold, gnu::noinline]] void giveUp(const std::string& reason);
  // Tells the supervisor, which needs it if the program hangs or dies in the call.
  void publishCall();
  std::uint32_t intern(const std::vector<std::uint64_t>& key,
                       const std::function<void(schema::Note::Builder)>& describe);
  [[gnu::cold, gnu::noinline]] std::uint32_t internInterpreterSite(std::uint64_t frames, std::size_t& count);
  OpId commit(Draft<Operation>& op, Stamp stamp);

  Recording& recording_;
  InsideRewarp::Thread& inside_ = InsideRewarp::thisThread();
  std::unique_lock<ProcessLock> lock_;
  RingControl::LastCall* lastCall_ = nullptr;
  std::uint32_t id_ = 0;
  std::uint32_t call_ = 0;
  std::uint32_t site_ = 0;
  std::uint32_t pythonSite_ = 0;
  std::uint64_t entry_ = 0;
  std::map<std::pair<schema::Target::Which, std::uint32_t>, PollRun> pollRuns_;
  SiteCache sites_;
  FingerprintCache pythonSites_;
  std::unique_ptr<InterpreterStack> interpreter_;
  HostSync::Reported reported_{};
};

}  // namespace rewarp
