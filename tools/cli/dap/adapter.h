#pragma once

#include <deque>

#include "tools/cli/dap/breakpoints.h"

namespace rewarp::dap {

// Serves one editor with the session that the prompt of `rewarp debug` has.
//
// It has one thread. A request that moves the replay is answered first, and the move is then made in that same call.
// About ten times a second the move asks whether it should pause, and that is when the requests that came meanwhile are
// read. `threads` is answered there. `pause`, `restart` and the requests that end the session interrupt the move. So
// does a change of breakpoints during `continue`, which then goes on. All others wait for the stop, in their order.
//
// The end of the trace is a stop like any other, since the user may want to go back from there. So only the editor ends
// the session.
class Adapter {
 public:
  // Until the editor leaves. Throws Error if what it sends cannot be cut into messages.
  void serve();

 private:
  using Move = std::function<void(debug::Session&)>;
  using Handler = std::function<Json(Adapter&, const Members&)>;

  enum class Running : std::uint8_t {
    No,
    Forwards,     // `continue`, which can be taken up where it was interrupted
    Otherwise,    // any other move that the editor asked for
    FromConsole,  // the editor does not know yet that a command moves the replay
  };

  static const std::map<std::string, Handler>& handlers();
  void handle(const Request& request);
  bool wantsPause();
  Debuggee& debuggee();

  Json initialize(const Members& arguments);
  Json launch(const Members& arguments);
  Json restart(const Members& arguments);
  std::unique_ptr<Debuggee> open(const Launch& launch);
  void start();
  void end();

  // These plan a move for after the response.
  Json proceed(const Members& arguments, bool backwards);
  Json step(const Members& arguments, debug::Step step);
  void run(const Move& move, Running running);
  void reportStop(bool wasPaused);
  Json describeStop(const debug::StopCause& cause);
  Json describeException();

  Json evaluate(const Members& arguments);
  Json runCommand(const std::string& line, const debug::Selection& view);

  const std::filesystem::path firstFolder_ = std::filesystem::current_path();
  Client client_;
  Breakpoints breakpoints_{client_};
  std::optional<Launch> launch_;
  std::unique_ptr<Debuggee> debuggee_;
  std::deque<Request> waiting_;
  std::function<void()> afterResponse_;
  std::optional<std::string> printed_;  // by the command that the console is running
  std::exception_ptr brokenInput_;
  Running running_ = Running::No;
  bool resumes_ = false;  // `continue` was interrupted only for the requests that wait
  bool isPaused_ = false;
  bool isConfigured_ = false;
  bool isOver_ = false;
};

}  // namespace rewarp::dap
