// What the model, the recorder, the analyses and the reports need to know of each kind of work. They ask here rather
// than list kinds themselves, so a new kind is a member of `Work`, a row in work_traits.cc and a case in each engine.
#pragma once

#include <functional>

#include "format/model/region.h"

namespace rewarp {

// Bytes that the arguments of a piece of work name. Those of a kernel are not among them: only running it tells.
struct DeclaredAccess {
  enum class Mode : std::uint8_t {
    Read,
    Copied,  // written, with bytes from elsewhere
    Filled,  // written, with a value that the trace has
    AtomicRead,
    AtomicWrite,
  };

  Mode mode{};
  schema::Place::Kind place{};  // never an array. A value step does not say, and passes for the device's
  Region region;
  std::uint64_t value = 0;  // that an atomic write stores

  bool isAtomic() const { return mode == Mode::AtomicRead || mode == Mode::AtomicWrite; }
  bool writes() const { return mode != Mode::Read && mode != Mode::AtomicRead; }
};

struct WorkTraits {
  enum class Role : std::uint8_t {
    Orders,         // it only holds other work back
    Executes,       // an engine runs it on the device
    HasParts,       // it ends when its nodes, or its host function, have
    ManagesMemory,  // it allocates or frees
    HostStore,      // the host did it, while the device ran
  };
  using Visit = std::function<void(const DeclaredAccess&)>;

  Role role{};
  const char* nodeName = "graph node";
  bool isTimed = false;  // the device tells when it ran
  void (*visitAccesses)(Work::Reader, const Visit&) = nullptr;

  bool executes() const { return role == Role::Executes; }
  bool hasParts() const { return role == Role::HasParts; }
  bool managesMemory() const { return role == Role::ManagesMemory; }
  // Whether a stream can be stuck in it.
  bool takesTime() const { return executes() || hasParts(); }
};

// False for a kind that a newer rewarp wrote. It has the traits of work that does nothing.
bool isKnownWork(Work::Reader work);
const WorkTraits& traitsOf(Work::Reader work);

// Throws Status::BadFile for rows that overlap or leave the address space.
void forEachDeclaredAccess(Work::Reader work, const WorkTraits::Visit& visit);

// Whether it is a collective, and one that this rewarp knows.
inline bool isCollective(Work::Reader work) { return work.isCollectives() && isKnownWork(work); }

}  // namespace rewarp
