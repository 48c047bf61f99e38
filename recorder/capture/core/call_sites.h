#pragma once

#include <functional>

#include "format/base/message.h"
#include "format/base/range_map.h"

namespace rewarp {

// The ids of the stacks from which a call is made.
struct CallSite {
  std::uint32_t native = 0;
  std::uint32_t python = 0;
};

// One thread's cache of call sites. Unwinding costs microseconds, so each unwound stack is remembered as the places
// where its return addresses lie. If they all lie there still, the thread is at the same site.
//
// A framework runs so much code between two calls that the cache is cold at each. So it is two flat arrays: a lookup
// reads one line of the table, and then a few in a row.
class SiteCache {
 public:
  // Gives the ids to a stack of return addresses.
  using Intern = std::function<CallSite(const std::vector<std::uint64_t>&)>;

  // `context` stands for all else on which the site depends.
  CallSite current(std::uint64_t context, bool isDeep, const Intern& intern);

 private:
  struct Slot {
    std::uint64_t place;
    std::uint64_t returnAddress;
  };
  struct Bucket {
    std::uint64_t key = 0;
    std::uint64_t first = 0;  // of a chain in `stacks_`, latest use first
  };

  static std::vector<Slot> unwind(std::size_t mostFrames);
  static bool mayLackCaller(const std::vector<Slot>& slots);
  Bucket& bucketOf(std::uint64_t key);
  bool isCurrent(std::uint64_t stack, std::uint64_t top) const;
  CallSite learn(std::uint64_t key, std::uint64_t top, bool isDeep, const Intern& intern);
  void makeRoom();

  std::vector<Bucket> buckets_ = std::vector<Bucket>(16);  // open addressing, at most half full
  std::size_t keys_ = 0;
  // Each stack is: the next of its chain, its site, its length, and for each frame a return address, whose high bits
  // hold how many words further up it lies.
  std::vector<std::uint64_t> stacks_ = {0};
};

// The ids of an interpreter's stacks, by their fingerprints, for where no native stack is wanted.
class FingerprintCache {
 public:
  // `intern` gives the id of one that is new. No fingerprint is 0.
  template <class Intern>
  std::uint32_t idOf(std::uint64_t fingerprint, Intern intern) {
    if (const Entry& known = entryOf(fingerprint); known.fingerprint != 0) return known.id;
    return add({fingerprint, intern()});
  }

 private:
  struct Entry {
    std::uint64_t fingerprint = 0;
    std::uint32_t id = 0;
  };

  Entry& entryOf(std::uint64_t fingerprint);
  [[gnu::cold, gnu::noinline]] std::uint32_t add(Entry entry);

  std::vector<Entry> entries_ = std::vector<Entry>(16);  // open addressing, at most half full
  std::size_t count_ = 0;
};

// From a signal handler: the return addresses from the interrupted instruction up.
std::vector<std::uint64_t> stackOfFault(std::uint64_t instruction);

// Where the driver, CUPTI, a shared CUDA runtime and this library lie.
std::vector<Range> codeOfCuda();

// The program's frames as object and offset, without the driver's and ours. Takes the dynamic loader's lock.
void describeSite(const std::vector<std::uint64_t>& returnAddresses, schema::Note::Builder note);

}  // namespace rewarp
