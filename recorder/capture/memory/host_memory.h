#pragma once

#include <deque>
#include <memory>
#include <set>

#include "format/model/work_traits.h"
#include "recorder/capture/core/call.h"
#include "recorder/capture/memory/address_filter.h"
#include "recorder/capture/memory/read_guard.h"
#include "recorder/capture/memory/written_pages.h"

namespace rewarp {

// Keeps replay's picture of host memory that the device reaches equal to the program's.
//
// No store of the program is seen, so memory is looked at: when work that reads it is submitted, again at the sync that
// covers that work, and after a host callback. What changed since the last look is a host write, except where a copy
// may be landing. A buffer that a kernel's parameters point into is shared: while such kernels are in flight nobody can
// tell who changed it, so a change is recorded with the bytes before it, and replay adopts only the words that its own
// kernels left alone. A stream memory operation says what it stores, so that value is never taken for the host's: in
// replay it would end a wait for that flag too early.
//
// Managed memory is shared with every kernel. Looking at it while a kernel changes it would record values that come and
// go, so in flight it is looked at only when a pointer into it comes into use or goes out of use. An emulated device
// needs no such guess: it says what it has stored.
class HostMemory {
 public:
  // Where a running host callback stands. Work behind it cannot have started.
  struct Callback {
    Mark mark;
    std::shared_ptr<const std::vector<bool>> ancestors;  // for a graph node: by node index
  };

  // What a device offers that knows its own stores.
  class StoreLog {
   public:
    // A word that a kernel's atomics have changed.
    struct Update {
      Range word;
      ReadGuard::Source kernel;
      Bytes first;                   // what the first of them found; empty if the device had stored there before
      bool hasForeignStore = false;  // one found something else than the device had left
    };

    virtual ~StoreLog() = default;
    // Stops all kernels until `resume`, and tells what they have stored to host memory since the last time.
    // `updated` comes first.
    virtual void pause(const std::function<void(const Update&)>& updated,
                       const std::function<void(std::uint64_t address, ByteView)>& stored) = 0;
    virtual void resume() = 0;
  };

  StoreLog* storeLog = nullptr;
  ReadGuard readGuard;

  enum class Origin : std::uint8_t { Allocated, Managed, Foreign };

  void pin(Range range, OpId since, Origin origin);
  bool hasManaged() const { return !managed_.empty(); }
  void unpin(Range range);
  bool isPinned(std::uint64_t address) const { return buffers_.find(address) != nullptr; }
  // A buffer that another thread is freeing must not be read.
  void setFreeing(std::uint64_t address, bool freeing);

  // With nothing in flight. A trace may start here, so the next look must take all bytes for new.
  void forgetContents();

  bool touchesHost(Work::Reader work) const;
  // By a launch with these parameters.
  bool isReachedBy(ByteView parameters) const;
  // Under emulation, finds the host's writes to memory in flight at the first call after them.
  void beginCall(Call& call);
  void beforeSubmit(Call& call, std::uint32_t stream, Work::Reader work);
  void submitted(Call& call, Mark mark, std::int32_t node, Work::Reader work);
  void takeBack(Mark mark);
  void endCall(const Call& call) {
    if (!entering_.empty()) entering_.erase(call.thread.id());
    if (storeLog != nullptr) lastCall_ = call.recording.journal.lastOperation();
  }

  // Commits the return of a call that blocks, with all that it has shown.
  void endWait(Call& call);
  // The host has learnt that `clock` is done. `announce` commits the operation that says so: late writes go before it,
  // downloads after.
  void learnDone(Call& call, const Clock& clock, const std::function<void()>& announce,
                 const Callback* inside = nullptr);
  void afterCallback(Call& call, const Callback& callback);

 private:
  struct Users {
    std::uint64_t count = 0;
    Mark last;
  };
  // By address and size: the values that stream memory operations write there.
  using StreamStores = std::map<std::pair<std::uint64_t, std::uint64_t>, std::multiset<std::uint64_t>>;
  // Of a large shared buffer. See large_buffers.cc.
  struct Watch {
    WrittenPages pages;
    RangeMap<bool> written{};  // by the host, and not read since
    RangeMap<bool> stale{};
    RangeSet near{};  // the pointers of the work since it last had no sharer
    bool isNew = true;
    bool needsWholeReads = false;

    void catchUp();
  };
  struct Buffer {
    Range range;
    OpId since = 0;
    bool mayBeWatched = false;
    bool freeing = false;
    std::uint64_t sharersInFlight = 0;
    Bytes shadow{};  // of a shared buffer, as replay has it
    std::map<std::uint64_t, Users> pointersInFlight{};
    StreamStores storesInFlight{};
    RangeSet contended{};  // words that the host and atomics have both changed, since it last had no sharer
    std::optional<Watch> watch{};

    std::span<std::uint8_t> shadowOf(Range part) {
      return std::span(shadow).subspan(part.begin - range.begin, part.size());
    }
    bool differsAt(Range part);
  };
  enum class Use : std::uint8_t { Read, Download, Fill, Share };
  struct Access {
    Use use{};
    Region region;
    bool pageable = false;
    Mark mark;
    std::int32_t node = kNoNode;
    Clock after;
    std::vector<std::uint64_t> pointers;   // into the region, among the work's own arguments
    std::vector<DeclaredAccess> stores{};  // of a stream memory operation
    std::uint64_t threads = 0;             // of a launch
  };
  using AccessPtr = std::shared_ptr<const Access>;
  struct Hashed {
    Range range;
    std::uint64_t hash = 0;
  };
  struct Look {
    std::uint32_t stream = 0;  // of the work that is about to be submitted
    bool late = false;
    bool silent = false;  // only learn what the device wrote
    const Callback* inside = nullptr;
    OpId since = 0;  // the bytes were unchanged at this operation's call, though perhaps not looked at
  };
  struct WatchedUpload {
    AccessPtr read;
    std::uint64_t hash = 0;
  };

  const RangeMap<std::shared_ptr<Buffer>>::Entry* bufferAt(std::uint64_t word) const {
    return pinnedHull_.holds(word) ? buffers_.find(word) : nullptr;
  }
  std::vector<Access> accessesOf(Work::Reader work) const;
  bool readable(const Access& access) const;
  std::vector<Range> settled(const Call& call, Range range, const Callback* inside) const;
  // With a kernel that another thread is launching.
  bool isBeingShared(const Call& call, const Access& access) const;
  std::shared_ptr<StoreLog> holdDevice(Call& call);
  bool leaveAlone(const Access& access) const;
  void endShare(Call& call, const Access& access, const Callback* inside);
  void lookBesideOthers(Call& call, const Access& access, const Clock& ended, Look how);
  void lookBetweenPointers(Call& call, const Access& access, Range range, const Clock& ended, Look how);
  void look(Call& call, const Access& access, Look how);
  void lookByHash(Call& call, Range range, Look how);
  void lookByShadow(Call& call, Buffer& buffer, Range range, Look how);
  // Puts into `before` the words of `run` that the shadow now has from a stream memory operation in flight.
  static void creditStreams(const Buffer& buffer, Range run, Bytes& before);
  void emitHostWrite(Call& call, Range range, ByteView bytes, Look how);
  void emitSharedChange(Call& call, Range range, Look how);
  std::vector<AccessPtr> takeDone(const StreamOrder& order, const Callback* inside);
  void forgetWrite(const AccessPtr& access);
  void check(Call& call, const Access& access, const Callback* inside);

  // In large_buffers.cc.
  static void startWatch(const Call& call, Buffer& buffer);
  static std::vector<Range> nearPointers(const Access& access);
  void lookBeforeSharing(Call& call, const Access& access, const Clock& ended, Look how);
  // After the last sharer in flight. It also commits the outputs.
  void lookAfterSharing(Call& call, const Access& access, Buffer& buffer, const Callback* inside);
  // Returns all that it looked at.
  RangeSet lookAtWrittenAnd(Call& call, const Access& access, std::span<const Range> wanted, const Clock& ended,
                            Look how);
  bool canAffordWholeRead(const Call& call);
  // Before the shadow is compared there.
  void freshen(Call& call, Buffer& buffer, Range range, Look how);

  // In host_writes.cc.
  void noteLook(const Call& call, Range range, Look how);
  OpId lastSeenUnchanged(Range range, Look how) const;
  void watchUpload(const Call& call, const AccessPtr& read);
  void noteContention(Call& call, const StoreLog::Update& update);
  void settleContention(Call& call, Buffer& buffer, const Callback* inside);

  RangeMap<std::shared_ptr<Buffer>> buffers_;
  RangeMap<bool> managed_;
  Range pinnedHull_{UINT64_MAX, 0};
  AddressFilter mayBePinned_;
  RangeMap<Hashed> hashes_;
  RangeMap<AccessPtr> landing_;                             // the newest unfinished copy or fill into each range
  std::map<std::uint64_t, std::deque<AccessPtr>> pending_;  // by stream
  // By thread: what the work of its call touches, until that work is committed. The device may be ahead of that.
  std::unordered_map<std::uint32_t, std::vector<Access>> entering_;

  RangeMap<OpId> lookedAt_;  // an operation of the call that last looked at each range
  std::deque<WatchedUpload> uploads_;
  OpId lastCall_ = 0;
  std::uint32_t openCallbacks_ = 0;

  std::chrono::nanoseconds timeForWholeReads_ = thresholds::kFreeTimeOfWholeReads;
  std::uint64_t lastWholeReadAsked_ = 0;
  bool hasReadPart_ = false;
};

}  // namespace rewarp
