#pragma once

#include "tools/cli/dap/source_paths.h"
#include "tools/cli/debugger/session.h"

namespace rewarp::dap {

// Stands for the operations, and is always there.
constexpr std::uint64_t kHostThread = 1;

// Answers what an editor asks about a stopped replay, and keeps the numbers by which it names threads, frames and
// variables. A GPU thread keeps its number for the session, and in later launches, as the focus does. The other numbers
// hold until the next stop and are never used again, so a late request gets an error and not another's value.
class Inspector {
 public:
  Inspector(debug::Session& session, SourcePaths& paths, const Client& client)
      : session_(session), paths_(paths), client_(client) {}

  // Returns the thread to show.
  std::uint64_t noteStop();
  std::uint64_t shownThread() const { return shown_; }
  // The innermost frame of that thread. The host has no focus.
  debug::Selection viewOfThread(std::uint64_t thread) const;
  // Of the request's frameId, or else of the session.
  debug::Selection viewOfFrame(const Members& arguments) const;
  // What a request's `name` means: a child of its variablesReference, or else an expression in its frame.
  debug::Query queryForName(debug::Query::Kind kind, const Members& arguments) const;

  // As of the last stop, so this also answers while the replay runs.
  Json threads() const { return {{"threads", threads_}}; }
  Json stackTrace(const Members& arguments);
  Json scopes(const Members& arguments);
  Json variables(const Members& arguments);
  Json evaluate(const std::string& expression, const debug::Selection& view);
  Json readMemory(const Members& arguments);

 private:
  // A scope, or a variable with children.
  struct Container {
    debug::Query query;
    std::uint64_t indexed = 0;                         // how many elements it has, if it is an array
    std::map<std::string, std::string> expressions{};  // of the children that were listed, by name
  };

  std::uint64_t numberOf(const debug::GpuThread& thread);
  std::uint64_t add(Container container);
  const Container& containerOf(const Members& arguments) const;
  Json describe(const debug::Variable& variable, const debug::Selection& view);
  Json describe(const debug::StackFrame& frame, const debug::Selection& view);

  debug::Session& session_;
  SourcePaths& paths_;
  const Client& client_;
  std::vector<debug::GpuThread> known_;  // by number, from the one after the host's
  std::map<std::pair<cpu::Shape, cpu::Shape>, std::uint64_t> numbers_;
  Json threads_ = Json::array({{{"id", kHostThread}, {"name", "host"}}});
  std::uint64_t shown_ = kHostThread;
  debug::Selection shownView_;
  std::map<std::uint64_t, debug::Selection> frames_;
  std::map<std::uint64_t, Container> containers_;
  std::uint64_t lastReference_ = 0;
};

}  // namespace rewarp::dap
