#pragma once

#include "replayer/run/hand_over_code.h"
#include "replayer/values/nan_ptx_types.h"

namespace rewarp::first_nan {

// The types of memory that no tensor describes, as each kernel sees it: by its signature, or else by its PTX.
class PointerTypes {
 public:
  struct OfLaunch {
    std::map<std::uint64_t, ElementType> pointers;  // by value; any word of the parameters may be one
    ElementType elsewhere{};                        // in allocations that none of them points into
  };

  explicit PointerTypes(const Program& program) : program_(program), code_(program) {}

  OfLaunch of(schema::Launch::Reader launch);
  // Null if it has none, or is a library's.
  const cpu::Function* findPtx(schema::Function::Reader function);

 private:
  const std::map<std::uint32_t, ElementType>& typesOf(std::uint32_t function);

  const Program& program_;
  HandOverCode code_;
  std::map<std::uint32_t, std::unique_ptr<cpu::ParsedModule>> modules_;
  std::map<std::uint32_t, std::map<std::uint32_t, ElementType>> byFunction_;
};

// Of a parameter as a demangled signature spells it, such as "float const*" or "double". Not known for a struct or
// void.
ElementType elementTypeNamed(std::string name);

}  // namespace rewarp::first_nan
