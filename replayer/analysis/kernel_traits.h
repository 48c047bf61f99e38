// What a kernel's code says of it, whichever engine runs it.
#pragma once

#include <string_view>

#include "format/code/fatbin.h"
#include "replayer/core/program.h"

namespace rewarp {

// Each speaks of the kernel and of the functions that it calls.
struct KernelTraits {
  bool addsFloats = false;  // atomically, so in no fixed order
  bool hasAtomics = false;  // of any type
  bool hasFences = false;   // or accesses with acquire or release order, without which no flag orders other memory

  void add(const KernelTraits& other);
};

// One module's code, unpacked to be searched.
class KernelCode {
 public:
  explicit KernelCode(const CodeForm& form) : form_(form), code_(form.unpack()) {}

  // For the PTX of a part that the module was linked from.
  void link(const KernelCode& other) { append(code_, other.code_); }
  KernelTraits traitsOf(std::string_view kernel) const;

 private:
  CodeForm form_;
  Bytes code_;
};

// Unpacking code takes longer than a run, so a module is read only when one of its kernels is asked for.
class TraitsOfKernels {
 public:
  explicit TraitsOfKernels(const Program& program) : program_(program) {}

  // All false for work that is no launch.
  KernelTraits of(VertexId work);

 private:
  void readModule(std::uint32_t module);

  const Program& program_;
  std::unordered_map<std::uint32_t, KernelTraits> byFunction_;
};

}  // namespace rewarp
