#pragma once

#include "tools/cli/dap/debuggee.h"

namespace rewarp::dap {

// The breakpoints that the editor has set. Each request replaces one whole list: that of a source file, of functions or
// of data. They are kept as they were asked for, so that a restart can set them again.
class Breakpoints {
 public:
  explicit Breakpoints(Client& client) : client_(client) {}

  Json setAtLines(Debuggee& debuggee, const Members& arguments);
  Json setAtFunctions(Debuggee& debuggee, const Members& arguments);
  Json setOnData(Debuggee& debuggee, const Members& arguments);
  // Whether a variable can be watched, and by which id.
  Json describeData(Debuggee& debuggee, const Members& arguments);

  // These two tell the editor of the changes. The second is for those that a command in the console has removed.
  void setAgain(Debuggee& debuggee);
  void dropDeleted(const debug::Session& session);

  // The editor's ids for the session's numbers.
  std::vector<std::uint64_t> idsOf(const std::vector<std::uint64_t>& numbers) const;

 private:
  enum class Kind : std::uint8_t { Line, Function, Data };

  struct Entry {
    Kind kind{};
    std::string place;  // a path, or what `break` takes
    std::string condition;
    std::uint64_t line = 0;
    debug::Breakpoint watched{};
    std::uint64_t id = 0;
    std::vector<std::uint64_t> numbers{};  // in the session; a file may have several names in a trace
  };

  Json replace(Debuggee& debuggee, Kind kind, const std::string& path, std::vector<Entry> entries);
  Json set(Debuggee& debuggee, Entry& entry) const;
  static std::vector<debug::Breakpoint> plan(Debuggee& debuggee, const Entry& entry);

  Client& client_;
  std::vector<Entry> entries_;
  std::vector<debug::Breakpoint> watchable_;  // by dataId
  std::uint64_t lastId_ = 0;
};

}  // namespace rewarp::dap
