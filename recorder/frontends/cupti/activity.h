#pragma once

#include <cupti.h>

#include "recorder/capture/core/device_order.h"

namespace rewarp {

// When the device really ran each piece of work, from CUPTI's activity records.
//
// They cost more than all the rest of recording, and one stream has only one order. So they start when a second stream,
// or a forked graph, carries work; NVIDIA's libraries set up on streams of their own, which do not count. They pause
// once, if one stream has long been alone, and the next work elsewhere starts them for good.
//
// CUPTI serves one tool. When the program starts a profiler, we let go of it for the rest of the run.
class ActivityOrder final : public DeviceOrder {
 public:
  // Loads CUPTI. Later, the loader's lock could be held by a thread that waits for us.
  ActivityOrder();

  // Set where CUPTI is not the frontend. It is called when CUPTI is first needed.
  CUpti_SubscriberHandle (*subscribe)() = nullptr;

  void prepare(Call& call, std::uint32_t stream) override;
  void noteWork(Call& call, std::uint32_t stream, bool forks) override;
  void beforeInstantiation(Call& call) override;
  void expect(std::uint32_t correlation, OpId op) override;
  // Without the lock.
  void yield(Recording& recording);

 private:
  enum class State : std::uint8_t { NotYet, OnTrial, Paused, ForGood };

  // These two need `switching_`, and not the process lock. The first is false if CUPTI is not ours.
  bool attach();
  bool startRecords(const Journal& journal);
  void tryToAttach(Call& call);
  void follow(Call& call);
  void flushPeriodically();
  void flushAtExit();
  void deliver(std::uint8_t* records, std::size_t size);

  std::mutex switching_;  // guards the next three, and keeps our calls out of CUPTI once it is another's
  const char* whyNot_ = nullptr;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<bool> hasRecords_ = false;

  std::atomic<State> state_ = State::NotYet;
  bool hasTriedToAttach_ = false;
  int following_ = 0;  // threads that are switching the records on or off
  std::uint32_t lastStream_ = 0;
  std::uint32_t switches_ = 0;   // between streams
  std::uint64_t workAlone_ = 0;  // since the last
  // By the low bits of a correlation id: its other bits, and the operation. Empty until there are records.
  std::vector<std::atomic<std::uint64_t>> expected_;
  std::uint64_t clockOffset_ = 0;
};

}  // namespace rewarp
