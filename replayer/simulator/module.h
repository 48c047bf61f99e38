#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "format/base/error.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::cpu {

struct Kernel;
struct Listing;
struct WrittenRoutine;

// The engine cannot run a kernel. The message also names the kernel and the way out.
class KernelRefusal : public Error {
 public:
  KernelRefusal(const std::string& kernel, const std::string& why, const std::string& wayOut)
      : Error(Status::CannotRun, fmt::format("the CPU engine cannot run the kernel {}: {}. {}", kernel, why, wayOut)),
        reason(why) {}

  std::string reason;
};

// The code of one loaded image. A kernel is decoded when it is first asked for. Any thread may use it.
class Module : public ParsedModule {
 public:
  // See ParsedModule.
  Module(const std::vector<ByteView>& parts, std::uint32_t architecture, Decoding decoding = Decoding::Plain);
  ~Module();

  // Throws KernelRefusal.
  const Kernel& kernel(std::string_view name) const;

 private:
  std::uint32_t deviceArchitecture_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::unique_ptr<Kernel>, std::less<>> kernels_;
};

// Decodes the kernel once more, and keeps the names and text that a debugger shows.
Listing listingOf(const Kernel& kernel);
WrittenRoutine writtenRoutineOf(const Kernel& kernel, std::uint32_t routine);

}  // namespace rewarp::cpu
