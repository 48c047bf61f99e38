#pragma once

#include "replayer/core/run_context.h"
#include "replayer/engines/common/capabilities.h"
#include "replayer/schedule/runner.h"

namespace rewarp {

class PtxCode;
namespace cpu {
class Device;
}

// The inside of an engine that can step threads.
struct Simulator {
  cpu::Device* device = nullptr;
  const PtxCode* code = nullptr;
};

// Of a card's memory, in bytes.
struct CardRoom {
  std::uint64_t needed = 0;  // by a run, at its peak
  std::uint64_t free = 0;
};

// What all runs of one trace on one engine share.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const { return "the CPU engine"; }
  virtual std::unique_ptr<Engine> makeEngine(const RunContext& context) = 0;
  // Of an engine that this backend made. Nothing unless it has `Capabilities::stepsThreads`.
  virtual std::optional<Simulator> simulatorOf(Engine& /*engine*/) const { return std::nullopt; }
  // `whole` unless the run hung or faulted.
  virtual void retire(Engine& /*engine*/, bool /*whole*/) {}
  // After a hang or a fault a GPU is of no more use, and the process should end without waiting for it.
  virtual bool isUsable() const { return true; }
  // Makes room on the device for another process.
  virtual void releaseMemory() {}
  // Nothing unless it runs on a GPU.
  virtual std::optional<CardRoom> room() const { return std::nullopt; }
  // The run's first launch with arithmetic that another engine, which made the recording, rounds in its own way.
  virtual std::optional<VertexId> firstInexact(const Program& /*program*/, const Run& /*run*/) { return std::nullopt; }
  // What the reader of a run's report should know about this engine.
  virtual std::vector<std::string> notes(bool /*outputsDiffer*/) const { return {}; }
};

}  // namespace rewarp
