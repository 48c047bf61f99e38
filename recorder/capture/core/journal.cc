#include "recorder/capture/core/journal.h"

#include <algorithm>
#include <thread>

#include "format/base/file.h"
#include "format/model/thresholds.h"

namespace rewarp {

Connection Connection::to(const std::string& socketName) {
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = socketAddress(socketName);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  checkErrno(TEMP_FAILURE_RETRY(connect(socket.get(), generic, sizeof address)) == 0, "cannot reach `rewarp record`");
  Greeting greeting;
  if (TEMP_FAILURE_RETRY(recv(socket.get(), &greeting, sizeof greeting, MSG_WAITALL)) != sizeof greeting) {
    throw std::runtime_error("`rewarp record` did not take it on");
  }
  Connection connection{Ring::attach(greeting.ring), Lifeline::attach(greeting.lifeline)};
  connection.ring.control().attached = true;
  return connection;
}

Connection Connection::none() {
  Connection connection{Ring::create(1), Lifeline::create()};
  connection.ring.control().options = {};
  connection.ring.control().stopped = true;
  return connection;
}

Journal::Journal(Connection connection, ThreadPool& pool)
    : pool_(pool),
      lifeline_(std::move(connection.lifeline)),
      ring_(std::move(connection.ring)),
      startedUnixNs_(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {}

bool Journal::pause() {
  std::this_thread::sleep_for(std::chrono::microseconds(100));
  if (!lifeline_.holds()) control().stopped = true;
  return !stopped();
}

void Journal::sendParts(RecordKind kind, Stamp stamp, ByteView first, ByteView second, ByteView third) {
  constexpr std::uint64_t kShortRecord = 64 * kKiB;
  const RecordHead head{kind, first.size() + second.size() + third.size(), stamp};
  const std::initializer_list<ByteView> parts = {bytesOf(head), first, second, third};
  if (stopped() || (head.size <= kShortRecord && ring_.tryWrite(parts))) return;
  const Ring::Wait whileFull = [this] { return pause(); };
  const Ring::Copy copy = [this](std::uint8_t* to, ByteView from) { pool_.copy(to, from); };
  if (!std::ranges::all_of(parts, [&](ByteView part) { return ring_.write(part, whileFull, copy); }))
    control().stopped = true;
}

void Journal::send(RecordKind kind, ByteView bytes, Stamp stamp) { sendParts(kind, stamp, bytes); }

OpId Journal::commit(const PackedLaunch& launch, ByteView parameters, std::span<const OpId> after, Stamp stamp) {
  sendParts(RecordKind::Launch, stamp, bytesOf(launch), parameters,
            {reinterpret_cast<const std::uint8_t*>(after.data()), after.size_bytes()});
  return ++lastOperation_;
}

OpId Journal::commit(Draft<Operation>& op, Stamp stamp) {
  encoded_.clear();
  op.appendTo(encoded_);
  send(RecordKind::Operation, encoded_, stamp);
  ++lastOperation_;
  if (onCommit) onCommit(lastOperation_, stamp, op.reader());
  return lastOperation_;
}

bool Journal::await(const std::function<bool()>& done) {
  while (!done() && pause()) {
  }
  return !stopped();
}

void Journal::awaitStacks() {
  const std::uint64_t limit = now() + thresholds::kTimeForStacks.count();
  control().wantsStacks = true;
  while (control().wantsStacks && now() < limit && pause()) {
  }
}

void Journal::giveUp(const std::string& reason) {
  send(RecordKind::Failure, bytesOfText(reason));
  control().stopped = true;
}

}  // namespace rewarp
