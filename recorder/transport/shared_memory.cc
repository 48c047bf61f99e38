#include "recorder/transport/shared_memory.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "format/base/file.h"

namespace rewarp {

SharedMemory SharedMemory::create(std::uint64_t size) {
  const int id = shmget(IPC_PRIVATE, size, IPC_CREAT | 0600);
  checkErrno(id >= 0, "cannot create shared memory");
  return {id, true};
}

SharedMemory::SharedMemory(int id, bool isNew) : id_(id) {
  void* const address = shmat(id, nullptr, 0);
  shmid_ds facts{};
  shmctl(id, IPC_STAT, &facts);
  // Linux still lets the other side attach.
  if (isNew) shmctl(id, IPC_RMID, nullptr);
  checkErrno(addressOf(address) != UINT64_MAX, "cannot attach shared memory");
  bytes_.reset(static_cast<std::uint8_t*>(address));
  madvise(address, facts.shm_segsz, MADV_DONTDUMP);
}

std::uint64_t SharedMemory::attachments() const {
  shmid_ds facts{};
  shmctl(id_, IPC_STAT, &facts);
  return facts.shm_nattch;
}

void SharedMemory::Detach::operator()(std::uint8_t* bytes) const { shmdt(bytes); }

}  // namespace rewarp
