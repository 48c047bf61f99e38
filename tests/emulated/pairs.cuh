// For programs of two processes that talk through a socket.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <functional>

#include "tests/emulated/jobs.cuh"

// One end of a socket between two processes that have no ranks.
struct Link {
  int socket;

  template <class T>
  void send(const T& value) const {
    EXPECT(write(socket, &value, sizeof value) == sizeof value);
  }
  template <class T>
  T receive() const {
    T value{};
    EXPECT(read(socket, &value, sizeof value) == sizeof value);
    return value;
  }
  void pass() const { send(0); }
  void awaitTurn() const { receive<int>(); }

  void sendDescriptor(int descriptor) const { passDescriptor(descriptor, sendmsg); }
  int receiveDescriptor() const { return passDescriptor(-1, recvmsg); }
  template <class Pass>
  int passDescriptor(int descriptor, Pass pass) const {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
    EXPECT(pass(socket, &message, 0) == 1);
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(int));
    return descriptor;
  }

  int* offer(int* values) const {
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, values));
    send(handle);
    return values;
  }
  int* take() const { return open(receive<cudaIpcMemHandle_t>()); }
  static int* open(cudaIpcMemHandle_t handle) {
    void* values = nullptr;
    check(cudaIpcOpenMemHandle(&values, handle, cudaIpcMemLazyEnablePeerAccess));
    return static_cast<int*>(values);
  }
};

inline int runPair(const std::function<void(Link)>& owner, const std::function<void(Link)>& guest) {
  std::array<int, 2> ends{};
  EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
  const bool isGuest = fork() == 0;
  setenv("RANK", isGuest ? "1" : "0", 1);
  close(ends[isGuest ? 0 : 1]);
  if (isGuest) {
    guest({ends[1]});
    std::exit(0);
  }
  owner({ends[0]});
  int status = 0;
  wait(&status);
  return status == 0 ? 0 : 1;
}

// As `mixIn`.
inline int mixed(int value, int salt) { return (value * 3 + salt) % 10007; }
