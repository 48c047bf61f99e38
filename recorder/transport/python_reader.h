#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>

#include "format/base/message.h"
#include "format/model/thresholds.h"

namespace rewarp {

// Reads the frames of CPython 3.10 to 3.14 straight from its memory, in this process or in another.
//
// The interpreter's own functions need its lock, which a thread inside CUDA has mostly given up and could deadlock on.
// Its structs are private, but they keep their layout within a minor version. A thread's frames hold still while that
// thread is in native code or stopped, and only then is the answer sure to be right.
class PythonReader {
 public:
  // Offsets in bytes. Those of a thread state, a frame and a code object.
  struct Layout {
    int minorVersion;
    std::uint64_t threadId, topFrame, frameInCFrame;
    std::uint64_t previous, code, instruction, owner;
    std::uint64_t firstLine, file, name, lineTable, bytecode;
    std::uint64_t asciiHeader, compactHeader;
    // Where the runtime has its first interpreter, and that its first thread. From 3.13 on the runtime says so itself.
    std::uint64_t firstInterpreter, firstThread;
  };
  struct Frame {
    std::uint64_t code = 0;
    std::uint64_t instruction = 0;
  };
  // Where one thread's frames lay when it was last looked at.
  struct Places {
    std::size_t count = 0;
    std::array<std::uint64_t, thresholds::kDeepestPythonStack> addresses{};
  };
  struct Unknown : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  // Gives 0 for a symbol that is missing.
  using Lookup = std::function<std::uint64_t(const char* symbol)>;
  static constexpr pid_t kOwnMemory = 0;

  // Nothing if the process has no Python. Throws Unknown for one of another version or build.
  static std::optional<PythonReader> find(pid_t process, const Lookup& lookup);
  // With a process id, even one's own, a read of bad memory gives zeros. With kOwnMemory it is a plain load.
  PythonReader through(pid_t process) const { return {process, layout_, runtime_}; }

  // The thread states, by pthread_t.
  std::map<std::uint64_t, std::uint64_t> threads() const;
  // Innermost first.
  void readFrames(std::uint64_t threadState, std::size_t most, std::vector<Frame>& into) const;
  // Only in one's own memory. Equal for equal frames, also when a freed code object's address is used again.
  std::uint64_t fingerprint(std::span<const Frame> frames) const;
  // The same in one pass over a thread's frames, for each call and each block.
  std::uint64_t fingerprint(std::uint64_t threadState, std::uint64_t seed, Places& places) const;

  std::string fileOf(Frame frame) const { return readText(word(frame.code + layout_.file)); }
  std::string functionOf(Frame frame) const { return readText(word(frame.code + layout_.name)); }
  // Leaves out those that are at no line.
  void describe(std::span<const Frame> frames,
                const std::function<capnp::List<schema::Frame>::Builder(unsigned count)>& makeList) const;

 private:
  PythonReader(pid_t process, const Layout& layout, std::uint64_t runtime)
      : process_(process), layout_(layout), runtime_(runtime) {}

  template <class Load, class Pass, class Visit>
  void walk(std::uint64_t threadState, std::size_t most, Load load, Pass pass, Visit visit) const;
  std::uint64_t mix(std::uint64_t seed, Frame frame) const;
  void read(std::uint64_t address, std::span<std::uint8_t> into) const;
  template <class Number = std::uint64_t>
  Number word(std::uint64_t address) const {
    if (process_ == kOwnMemory) return loadUnaligned<Number>(pointerTo(address));
    std::array<std::uint8_t, sizeof(Number)> bytes{};
    read(address, bytes);
    return loadUnaligned<Number>(bytes.data());
  }
  std::string readText(std::uint64_t string) const;
  std::uint32_t lineOf(Frame frame) const;

  pid_t process_;
  Layout layout_;
  std::uint64_t runtime_;
};

}  // namespace rewarp
