#include "tools/emulator/driver/shared_objects.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <random>

#include "tools/emulator/driver/failure.h"

namespace rewarp::emulator {
namespace {

constexpr std::uint64_t kHeadBytes = 4 * kKiB;

}  // namespace

struct SharedObject::Head {
  // What a handle holds.
  struct Name {
    std::uint64_t nonce = 0;  // ids are used again
    int id = 0;
    pid_t process = 0;
  };

  Name name;
  std::uint64_t size = 0;
  pthread_mutex_t mutex{};
  std::atomic<std::uint64_t> queued = 0;
  std::atomic<std::uint64_t> reached = 0;
};

SharedObject::Head& SharedObject::head() const { return *reinterpret_cast<Head*>(memory_.bytes()); }

std::shared_ptr<SharedObject> SharedObject::create(std::uint64_t size) try {
  auto object = std::make_shared<SharedObject>(SharedMemory::create(kHeadBytes + size));
  std::random_device random;
  Head& head =
      *new (object->memory_.bytes()) Head{{std::uint64_t{random()} << 32 | random() | 1, object->id(), getpid()}, size};
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&head.mutex, &attributes);
  return object;
} catch (const std::system_error&) {
  throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
}

std::shared_ptr<SharedObject> SharedObject::open(const Handle& handle) {
  require(loadUnaligned<Head::Name>(handle.data()).process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  return attach(handle);
}

std::shared_ptr<SharedObject> SharedObject::attach(const Handle& handle) try {
  const auto name = loadUnaligned<Head::Name>(handle.data());
  require(name.nonce != 0, CUDA_ERROR_INVALID_HANDLE);
  auto object = std::make_shared<SharedObject>(SharedMemory::attach(name.id));
  require(object->head().name.nonce == name.nonce, CUDA_ERROR_INVALID_HANDLE);
  return object;
} catch (const std::system_error&) {
  throw Failure{CUDA_ERROR_INVALID_HANDLE};
}

SharedObject::Handle SharedObject::handle() const {
  Handle handle{};
  std::memcpy(handle.data(), &head().name, sizeof(Head::Name));
  return handle;
}

std::uint64_t SharedObject::size() const { return head().size; }

std::uint8_t* SharedObject::bytes() const { return memory_.bytes() + kHeadBytes; }

void SharedObject::lock() {
  if (pthread_mutex_lock(&head().mutex) == EOWNERDEAD) pthread_mutex_consistent(&head().mutex);
}

void SharedObject::unlock() { pthread_mutex_unlock(&head().mutex); }

std::uint64_t SharedObject::queueRecord() { return ++head().queued; }

std::uint64_t SharedObject::lastRecord() const { return head().queued; }

void SharedObject::reach(std::uint64_t record) {
  const std::lock_guard held(*this);
  head().reached = std::max(head().reached.load(), record);
}

bool SharedObject::hasReached(std::uint64_t record) const { return head().reached >= record; }

void SharedObjects::addMemory(const std::shared_ptr<SharedObject>& memory) {
  const std::lock_guard lock(mutex_);
  memory_[memory->id()] = memory;
}

void SharedObjects::addEvent(std::uint32_t event, const std::shared_ptr<SharedObject>& object) {
  const std::lock_guard lock(mutex_);
  events_[event] = object;
}

std::vector<std::shared_ptr<SharedObject>> SharedObjects::liveMemory() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<SharedObject>> live;
  std::erase_if(memory_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [id, memory] : memory_) {
    if (auto held = memory.lock()) live.push_back(std::move(held));
  }
  return live;
}

void SharedObjects::whileLocked(const std::function<void()>& round) {
  const std::vector<std::shared_ptr<SharedObject>> live = liveMemory();
  std::vector<std::unique_lock<SharedObject>> locks;
  locks.reserve(live.size());
  for (const auto& memory : live) locks.emplace_back(*memory);
  round();
}

void SharedObjects::noteQueued(OpId id, Work::Reader work) {
  if (!work.isEventRecord() && !work.isEventWait()) return;
  const std::lock_guard lock(mutex_);
  const auto known = events_.find(work.isEventWait() ? work.getEventWait() : work.getEventRecord());
  if (const auto event = known == events_.end() ? nullptr : known->second.lock())
    uses_[id] = {event, work.isEventWait() ? event->lastRecord() : event->queueRecord(), work.isEventWait()};
}

bool SharedObjects::mayStart(OpId id) {
  const std::lock_guard lock(mutex_);
  const auto use = uses_.find(id);
  return use == uses_.end() || !use->second.waits || use->second.event->hasReached(use->second.record);
}

void SharedObjects::noteStarted(OpId id) {
  const std::lock_guard lock(mutex_);
  if (const auto use = uses_.extract(id); use && !use.mapped().waits) use.mapped().event->reach(use.mapped().record);
}

}  // namespace rewarp::emulator
