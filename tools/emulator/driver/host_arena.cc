#include "tools/emulator/driver/host_arena.h"

#include <sys/mman.h>

#include "format/base/host_alias.h"

namespace rewarp::emulator {

void aliasHostArena(Range arena) {
  void* const first = pointerTo(arena.begin);
  void* const second = pointerTo(arena.begin + kHostAliasDistance);
  void* const shared = mmap(nullptr, arena.size(), PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (shared == MAP_FAILED) return;
  madvise(shared, arena.size(), MADV_DONTDUMP);  // a core dump would give every page of it memory
  // With an old size of 0, mremap maps the same pages once more.
  const auto mapAt = [&](void* place) {
    return mremap(shared, 0, arena.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place) == place;
  };
  if (mapAt(second) && mprotect(second, arena.size(), PROT_READ | PROT_WRITE) == 0 && mapAt(first))
    aliasedHostMemory = arena;
  munmap(shared, arena.size());
}

void discardHostPages(Range range) {
  madvise(unprotectedPointerTo(range.begin), range.size(), aliasedHostMemory.empty() ? MADV_DONTNEED : MADV_REMOVE);
}

}  // namespace rewarp::emulator
