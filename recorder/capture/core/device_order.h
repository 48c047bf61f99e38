#pragma once

#include "recorder/capture/core/call.h"

namespace rewarp {

// What it takes to tell later when the device ran each piece of work. An emulated device needs none of it.
class DeviceOrder {
 public:
  struct Node {
    std::int32_t index = kNoNode;
    bool kernel = false;
  };

  virtual ~DeviceOrder() = default;
  // At entry of a call that may give the stream work, before it takes its turn. It may take long.
  virtual void prepare(Call& /*call*/, std::uint32_t /*stream*/) {}
  virtual void noteWork(Call& /*call*/, std::uint32_t /*stream*/, bool /*forks*/) {}
  // At entry of a call that makes an executable graph, whose nodes it must learn.
  virtual void beforeInstantiation(Call& /*call*/) {}
  virtual void expect(std::uint32_t /*correlation*/, OpId /*op*/) {}

  std::set<std::uint32_t> streamsOfLibraries;     // those that cuDNN or cuBLAS made for itself
  std::unordered_map<std::uint64_t, Node> nodes;  // by `ClonedNode::toolsId`
};

}  // namespace rewarp
