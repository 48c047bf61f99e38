#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rewarp {

// Empty without debug information.
struct SourceLine {
  std::string file;
  std::uint32_t line = 0;

  bool operator==(const SourceLine&) const = default;
};

// One change to the source, as part of a finding's fix. All edits of a finding are to be made together.
//
// A trace does not know what the program calls its streams and graphs. So only `Code` is literal text, and the other
// actions speak of the stream or graph that the statement at the line uses.
struct Edit {
  // Both are saved by number, so each only grows at its end.
  enum class Placement : std::uint8_t {
    Before,  // the statement at the line
    After,
    Within,  // `text` takes the place of `replaces`
  };
  enum class Action : std::uint8_t {
    Code,              // `text`, such as "__syncthreads();"
    RecordEvent,       // on the statement's stream
    WaitForEvent,      // the statement's stream waits for the event of the RecordEvent that is listed last before this
    SynchronizeEvent,  // the host does
    AddGraphEdge,      // to the graph that the statement instantiates
    SignalThread,      // tell another host thread that this one has come so far
    AwaitThread,       // wait for the SignalThread that is listed last before this
  };

  SourceLine at{};
  Placement placement = Placement::Before;
  Action action = Action::Code;
  std::string text{};
  std::string replaces{};
  std::uint32_t stream = 0;  // the trace's id of the stream that records or waits
  std::uint32_t fromNode = 0;
  std::uint32_t toNode = 0;

  static Edit before(SourceLine at, std::string code) {
    return {std::move(at), Placement::Before, Action::Code, std::move(code)};
  }
  static Edit after(SourceLine at, std::string code) {
    return {std::move(at), Placement::After, Action::Code, std::move(code)};
  }
  static Edit replace(SourceLine at, std::string old, std::string code) {
    return {std::move(at), Placement::Within, Action::Code, std::move(code), std::move(old)};
  }

  bool operator==(const Edit&) const = default;
};

// The names that scripts rely on, and the reverse, which throws Status::BadFile for a name that it does not know.
std::string nameOf(Edit::Placement placement);
std::string nameOf(Edit::Action action);
Edit::Placement parsePlacement(std::string_view name);
Edit::Action parseEditAction(std::string_view name);

}  // namespace rewarp
