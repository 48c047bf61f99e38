// What a kernel's code says of it, whichever engine runs it.
#pragma once

#include "format/code/cubin.h"
#include "format/code/fatbin.h"
#include "replayer/core/program.h"

namespace rewarp {

// Each speaks of the kernel and of the functions that it calls.
struct KernelTraits {
  bool addsFloats = false;   // in no fixed order: atomically, or as `scansFloats` says
  bool hasAtomics = false;   // of any type
  bool hasFences = false;    // or accesses with acquire or release order, without which no flag orders other memory
  bool isFloatScan = false;  // one of CUB's

  void add(const KernelTraits& other);
};

// CUB's scans, as behind torch.cumsum, add up the sums of whichever earlier blocks have ended. The name tells them,
// since their code only shows loads that poll.
bool scansFloats(const std::string& symbol);

// One module's code, unpacked to be searched.
class KernelCode {
 public:
  explicit KernelCode(const CodeForm& form);
  explicit KernelCode(std::string ptx) : ptx_(std::move(ptx)) {}

  KernelTraits traitsOf(const std::string& kernel) const;

 private:
  std::string ptx_;
  std::optional<Cubin> cubin_;
  std::uint32_t architecture_ = 0;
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
