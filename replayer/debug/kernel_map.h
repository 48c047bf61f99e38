#pragma once

#include "replayer/debug/symbols/kernel_symbols.h"
#include "replayer/simulator/decode/listing.h"
#include "replayer/simulator/machine/warp.h"
#include "replayer/simulator/module.h"

namespace rewarp::debug {

// One function that a thread is in, called or inlined.
struct SourceFrame {
  std::string function;
  std::string_view file;
  std::uint32_t line = 0;
  bool isOwn = false;  // worth stopping in
  bool isInlined = false;
  std::size_t call = 0;     // whose registers it uses
  std::uint32_t scope = 0;  // with -G, the innermost of the RoutineSymbols' scopes that is this frame's
};

// How a kernel's instructions stand to its source and its PTX.
class KernelMap {
 public:
  KernelMap(const cpu::Kernel& decoded, DebugInfoCache& debugInfo);

  const cpu::Kernel& kernel;
  const cpu::Listing listing;
  const KernelSymbols symbols;

  bool hasLines() const { return hasLines_; }
  // All that have code, or the call of an inlined function.
  std::set<std::pair<std::string_view, std::uint32_t>> lines() const;
  // A statement may be several instructions, or none.
  bool startsStatement(std::uint32_t instruction) const { return starts_[instruction] != kInside; }
  // The outermost of its frames that come to a new line here, or turn round a loop. The inner ones do too.
  std::optional<std::uint32_t> startLevel(std::uint32_t instruction) const;
  // These two are outermost first.
  std::vector<SourceFrame> framesAt(std::uint32_t instruction) const;
  std::vector<SourceFrame> framesOf(const cpu::Warp::LaneState& standing) const;
  // The innermost of the program's own. Without a file, the instruction in place of the line.
  std::pair<std::string_view, std::uint32_t> ownLineOf(const cpu::Warp::LaneState& standing) const;
  // One that waits at a barrier has run it already.
  static std::uint32_t shownAt(const cpu::Warp::LaneState& standing, std::size_t call);

  // Null if the function has none of that name.
  const cpu::RoutineDraft::Register* findRegister(std::uint32_t instruction, std::string_view name) const;
  // Registers share rows. Whether this one's row is sure to hold it, before that instruction.
  bool holds(std::uint32_t instruction, const cpu::RoutineDraft::Register& wanted) const;

 private:
  static constexpr std::uint8_t kInside = UINT8_MAX;
  static constexpr std::uint8_t kSameLine = UINT8_MAX - 1;

  // One of the kernel's locations, or one that was made from DWARF.
  struct SourcePlace {
    cpu::Kernel::Location location;
    std::string_view inlinedFunction = "??";
    std::uint32_t scope = 0;
  };

  void findPlaces();
  std::uint32_t addPlace(const RoutineSymbols& routine, std::uint32_t scope, const cpu::Kernel::Location& location);
  const cpu::Kernel::Location& locationAt(std::uint32_t place) const { return places_[place].location; }
  std::vector<std::uint32_t> chainAt(std::uint32_t instruction) const;
  void followEdge(std::uint32_t from, std::uint32_t to);
  bool isReadLater(std::uint32_t instruction, std::uint32_t number) const;

  std::vector<SourcePlace> places_;
  std::map<const DebugScope*, std::uint32_t> callOfScope_;  // the place that it is inlined at, or 0
  std::vector<std::uint32_t> locations_;  // places. An instruction with no line has that of the one before
  std::vector<std::uint8_t> starts_;      // a level, or one of the two above
  std::vector<bool> isTarget_;
  bool hasLines_ = false;
  bool hasOwnLines_ = false;
  std::map<std::pair<std::uint32_t, std::string_view>, const cpu::RoutineDraft::Register*> registers_;  // by routine
  mutable std::map<std::pair<std::uint32_t, std::uint32_t>, bool> readLater_;
  mutable std::unordered_map<std::string_view, std::string> functionNames_;  // by symbol
};

}  // namespace rewarp::debug
