#include "replayer/values/shadow_words.h"

#include <fmt/core.h>

#include "format/base/words.h"
#include "format/model/blocks.h"
#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp {
namespace {

// The words about one access.
class BadAccessWords {
 public:
  BadAccessWords(const Program& program, VertexId launch, const BadAccess& access)
      : program_(program), launch_(launch), access_(access), user_(program.find(access.usedBy).value_or(launch)) {}

  Finding finding() const {
    Finding finding;
    const Conflict conflict{access_.cause == Cause::AbsentLane ? Range() : access_.bytes, isInShared(), holder()};
    if (access_.isOutOfBounds()) {
      finding.details = BoundsDetails{conflict, facts()};
    } else {
      finding.details = UninitialisedDetails{conflict, facts()};
    }
    finding.summary = fmt::format("in {}, {}{}", briefName(program_.kernelName(launch_)), deed(),
                                  writes() ? "" : ", and the value " + fate());
    finding.fix = fix();
    finding.sites.push_back(siteOf(program_, launch_, access_.site));
    finding.sites.back().access = accessKind();
    if (!writes() && access_.use != Use::Store)
      finding.sites.push_back(access_.user ? siteOf(program_, user_, *access_.user) : siteOf(program_, user_));
    return finding;
  }

 private:
  using Cause = BadAccess::Cause;
  using Use = BadAccess::Use;

  bool writes() const { return access_.use == Use::Write; }
  bool isInShared() const { return access_.cause == Cause::Shared || access_.cause == Cause::OutsideArray; }

  AccessKind accessKind() const {
    if (access_.cause == Cause::Register || access_.cause == Cause::AbsentLane) return AccessKind::None;
    if (access_.isAsync) return writes() ? AccessKind::AsyncWrite : AccessKind::AsyncRead;
    if (access_.isAtomic) return AccessKind::AtomicWrite;
    return writes() ? AccessKind::Write : AccessKind::Read;
  }

  static std::string arrayNamed(const std::string& symbol) { return "the shared array " + cpu::nameOfArray(symbol); }
  std::string array() const { return access_.name.empty() ? "shared memory" : arrayNamed(access_.name); }

  const Block* block() const {
    const bool isOwn = access_.cause == Cause::OutsideBlock;
    return program_.blocks().meantBy(program_.vertex(launch_), isOwn ? access_.bounds.begin : access_.bytes.begin);
  }
  std::string tensor() const { return block() != nullptr ? program_.blocks().describe(*block()) : "global memory"; }

  std::string distance() const {
    const Range bounds = access_.bounds;
    const std::uint64_t at = access_.bytes.begin;
    if (at == bounds.end) return "right behind";
    // Offsets into shared memory may lie before its start.
    return static_cast<std::int64_t>(at - bounds.begin) < 0
               ? fmt::format("{} before", counted(bounds.begin - at, "byte"))
               : fmt::format("{} past the end of", counted(at - bounds.end, "byte"));
  }

  std::string holder() const {
    if (access_.cause == Cause::Global || access_.cause == Cause::OutsideBlock)
      return allocationFor(program_, access_.bytes.begin, program_.keyOf(launch_));
    if (access_.cause == Cause::Local) return "in the thread's local memory";
    if (access_.cause == Cause::OutsideArray)
      return "in shared memory, " +
             (access_.neighbour.empty() ? "between its arrays" : "within " + arrayNamed(access_.neighbour));
    if (access_.cause != Cause::Shared) return {};
    if (access_.name.empty()) return "in shared memory";
    return fmt::format("{} into {} of {}", counted(access_.bytes.begin - access_.bounds.begin, "byte"), array(),
                       formatBytes(access_.bounds.size()));
  }

  std::string deed() const {
    const char* const verb = access_.isAtomic ? "updates" : writes() ? "writes" : "reads";
    switch (access_.cause) {
      case Cause::Global:
        return fmt::format("a thread {} bytes of {} that nothing wrote", verb, tensor());
      case Cause::Shared:
        return fmt::format("a thread {} bytes of {} that nothing wrote", verb, array());
      case Cause::Local:
        return "a thread reads local memory that it never wrote";
      case Cause::Register:
        return "a thread reads a variable that it never set";
      case Cause::AbsentLane:
        return "a shuffle reads from a lane that takes no part in it";
      case Cause::OutsideArray:
        return fmt::format("a thread {} outside {}", verb, array());
      default:
        return fmt::format("a thread {} outside {}", verb, tensor());
    }
  }

  std::string fate() const {
    switch (access_.use) {
      case Use::Download:
        return "reaches a download";
      case Use::Collective:
        return "is sent by a collective";
      case Use::Store:
        return "reaches what the launch stores";
      case Use::Address:
        return "reaches an address";
      default:
        return "decides a branch";
    }
  }

  std::vector<std::string> facts() const {
    std::vector<std::string> facts;
    if (access_.isOutOfBounds()) {
      facts.push_back(fmt::format("outside: {} {}, which has {}", distance(), isInShared() ? array() : tensor(),
                                  formatBytes(access_.bounds.size())));
    } else if (access_.cause == Cause::AbsentLane) {
      facts.push_back(fmt::format("source: lane {}", access_.bytes.begin));
    } else if (access_.cause == Cause::Register) {
      facts.push_back("register: " + access_.name);
    }
    if (isInShared())
      facts.push_back(fmt::format("shared address: {:#x}, as the kernel and the debugger count",
                                  access_.bytes.begin + cpu::kReservedSharedBytes));
    if (access_.use <= Use::Store) {
      const std::string holder = allocationAt(program_, access_.usedAt, access_.usedBy.operation);
      facts.push_back(fmt::format("reaches: {:#x}{}{}", access_.usedAt, holder.empty() ? "" : ", ", holder));
    }
    return facts;
  }

  std::string fix() const {
    switch (access_.cause) {
      case Cause::Global:
        if (holder().empty()) return "write those bytes first: malloc() does not clear them";
        return block() != nullptr && block()->type != ElementType::UNKNOWN
                   ? "write or zero all of that tensor before this launch, as with torch.zeros in place of torch.empty"
                   : "write or clear those bytes before this launch, as with cudaMemset: new memory is not zeroed";
      case Cause::Shared:
        return fmt::format(
            "write those bytes of {} first, with a barrier between that and this access, or leave them out here",
            array());
      case Cause::Local:
      case Cause::Register:
        return "give the variable a value where it is declared";
      case Cause::AbsentLane:
        return "use the result only where the source lane is in the mask, or let all lanes take part with a neutral "
               "value";
      case Cause::OutsideArray:
        return fmt::format("keep the index within {}, or make that larger", array());
      default:
        return "guard or mask the access by the tensor's size, or pass the size and strides that it has";
    }
  }

  const Program& program_;
  VertexId launch_;
  const BadAccess& access_;
  VertexId user_;
};

}  // namespace

Finding describeBadAccess(const Program& program, VertexId launch, const BadAccess& access) {
  return BadAccessWords(program, launch, access).finding();
}

}  // namespace rewarp
