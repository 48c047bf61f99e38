#include "recorder/inject/journal.h"

namespace rewarp {
namespace {

int receiveRing(int socket, const std::string& name) {
  const sockaddr_un address = socketAddress(name);
  int id = -1;
  checkErrno(connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
             "cannot reach `rewarp record`");
  if (TEMP_FAILURE_RETRY(recv(socket, &id, sizeof id, MSG_WAITALL)) != sizeof id) {
    throw std::runtime_error("`rewarp record` did not take it on");
  }
  return id;
}

}  // namespace

Journal::Journal(const std::string& socketName)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      ring_(Ring::attach(receiveRing(socket_.get(), socketName))),
      startedUnixNs_(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {}

void Journal::send(RecordKind kind, ByteView bytes, Stamp stamp) {
  const Ring::Wait whileFull = [this] { return !stopped() && peerStays(socket_.get(), 100); };
  const RecordHead head{kind, bytes.size(), stamp};
  if (stopped() || (ring_.write(bytesOf(head), whileFull) && ring_.write(bytes, whileFull))) return;
  control().stopped = true;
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
  while (!stopped() && !done()) {
    if (!peerStays(socket_.get(), 100)) control().stopped = true;
  }
  return !stopped();
}

void Journal::giveUp(const std::string& reason) {
  send(RecordKind::Failure, bytesOfText(reason));
  control().stopped = true;
}

}  // namespace rewarp
