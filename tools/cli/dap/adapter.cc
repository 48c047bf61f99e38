#include "tools/cli/dap/adapter.h"

#include "format/model/names.h"
#include "replayer/debug/words.h"
#include "tools/cli/debugger/commands.h"
#include "tools/reports/replay_report.h"

namespace rewarp::dap {
namespace {

using StepSize = debug::Step::Size;

// Past that, the editor's messages stay in the pipe until the replay stops.
constexpr std::size_t kMostWaiting = 256;

bool setsBreakpoints(const Request& request) {
  return request.command.starts_with("set") && request.command.ends_with("Breakpoints");
}

bool endsReplay(const Request& request) {
  return request.command == "disconnect" || request.command == "terminate" || request.command == "restart";
}

// The prompt takes any start of a name, but here `sum` or `d` is more likely a variable that is not in scope.
bool namesCommand(const std::string& line) {
  const std::string word = line.substr(0, line.find_first_of(" \t/"));
  return line.size() > 1 && !word.empty() && std::ranges::any_of(debug::allCommands(), [&](const auto& command) {
           return command.name == word || command.alias == word;
         });
}

}  // namespace

const std::map<std::string, Adapter::Handler>& Adapter::handlers() {
  using Asked = const Members&;
  const auto inspect = [](Json (Inspector::*answer)(Asked)) -> Handler {
    return [answer](Adapter& self, Asked asked) { return (self.debuggee().inspector.*answer)(asked); };
  };
  const auto setUp = [](Json (Breakpoints::*answer)(Debuggee&, Asked)) -> Handler {
    return [answer](Adapter& self, Asked asked) { return (self.breakpoints_.*answer)(self.debuggee(), asked); };
  };
  const auto stepBy = [](StepSize size, bool backwards) -> Handler {
    return [=](Adapter& self, Asked asked) { return self.step(asked, {size, backwards}); };
  };
  const auto then = [](void (*action)(Adapter&)) -> Handler {
    return [action](Adapter& self, Asked) {
      self.afterResponse_ = [&self, action] { action(self); };
      return Json();
    };
  };
  static const std::map<std::string, Handler> all = {
      {"initialize", &Adapter::initialize},
      {"launch", &Adapter::launch},
      {"restart", &Adapter::restart},
      {"configurationDone", then([](Adapter& self) {
         if (!std::exchange(self.isConfigured_, true) && self.debuggee_) self.start();
       })},
      {"terminate", then([](Adapter& self) { self.end(); })},
      {"disconnect", then([](Adapter& self) { self.isOver_ = true; })},
      {"setBreakpoints", setUp(&Breakpoints::setAtLines)},
      {"setFunctionBreakpoints", setUp(&Breakpoints::setAtFunctions)},
      {"setDataBreakpoints", setUp(&Breakpoints::setOnData)},
      {"dataBreakpointInfo", setUp(&Breakpoints::describeData)},
      {"setExceptionBreakpoints", [](Adapter&, Asked) { return Json(); }},  // a fault or a hang always stops
      {"continue", [](Adapter& self, Asked asked) { return self.proceed(asked, false); }},
      {"reverseContinue", [](Adapter& self, Asked asked) { return self.proceed(asked, true); }},
      {"next", stepBy(StepSize::LineOverCalls, false)},
      {"stepIn", stepBy(StepSize::Line, false)},
      {"stepOut", stepBy(StepSize::OutOfFunction, false)},
      {"stepBack", stepBy(StepSize::LineOverCalls, true)},
      {"pause", [](Adapter&, Asked) { return Json(); }},  // it stands still already
      {"threads",
       [](Adapter& self, Asked) {
         return self.debuggee_ ? self.debuggee_->inspector.threads() : Json{{"threads", Json::array()}};
       }},
      {"stackTrace", inspect(&Inspector::stackTrace)},
      {"scopes", inspect(&Inspector::scopes)},
      {"variables", inspect(&Inspector::variables)},
      {"readMemory", inspect(&Inspector::readMemory)},
      {"evaluate", &Adapter::evaluate},
      {"exceptionInfo", [](Adapter& self, Asked) { return self.describeException(); }},
      {"source",
       [](Adapter&, Asked) -> Json {
         fail(Status::Usage, R"(a trace holds no source text: name the folder of this file in the launch's "source")");
       }},
  };
  return all;
}

void Adapter::serve() try {
  while (!isOver_) {
    if (brokenInput_) std::rethrow_exception(brokenInput_);
    if (waiting_.empty() && std::exchange(resumes_, false)) {
      run([](debug::Session& session) { session.proceed(false); }, Running::Forwards);
    } else if (!waiting_.empty()) {
      const Request request = std::move(waiting_.front());
      waiting_.pop_front();
      handle(request);
    } else if (const std::optional<Request> request = client_.receive(true)) {
      handle(*request);
    } else {
      return;
    }
  }
} catch (const Error& error) {
  client_.print(error.what(), "stderr");
  end();
  throw;
}

void Adapter::handle(const Request& request) {
  try {
    const auto handler = handlers().find(request.command);
    if (handler == handlers().end()) fail(Status::Usage, "rewarp has no request \"{}\"", request.command);
    client_.respond(request, handler->second(*this, request.arguments()));
  } catch (const std::exception&) {
    const bool opens = request.command == "launch" || request.command == "restart" || request.command == "attach";
    client_.refuse(request, currentError().what(), opens);
  }
  if (afterResponse_) std::exchange(afterResponse_, nullptr)();
}

bool Adapter::wantsPause() try {
  if (running_ == Running::No) return false;
  if (running_ == Running::FromConsole) {
    running_ = Running::Otherwise;
    client_.notify("continued", {{"threadId", debuggee().inspector.shownThread()}, {"allThreadsContinued", true}});
  }
  while (waiting_.size() < kMostWaiting && !isPaused_) {
    std::optional<Request> request = client_.receive(false);
    if (!request) break;
    if (request->command == "threads") {
      client_.respond(*request, debuggee().inspector.threads());
    } else if (request->command == "pause") {
      client_.respond(*request, Json());
      isPaused_ = true;
    } else {
      waiting_.push_back(std::move(*request));
    }
  }
  isPaused_ |= std::ranges::any_of(waiting_, endsReplay) || (client_.isGone() && waiting_.empty());
  resumes_ = !isPaused_ && running_ == Running::Forwards && std::ranges::any_of(waiting_, setsBreakpoints);
  return isPaused_ || resumes_;
} catch (const Error&) {
  brokenInput_ = std::current_exception();
  return true;
}

Debuggee& Adapter::debuggee() {
  if (!debuggee_) fail(Status::Usage, "no trace is open: `launch` comes first");
  return *debuggee_;
}

Json Adapter::initialize(const Members& arguments) {
  if (arguments.textOr("pathFormat", "path") != "path") fail(Status::Usage, R"("pathFormat" must be "path")");
  client_.firstLine = arguments.flagOr("linesStartAt1", true) ? 1 : 0;
  client_.firstColumn = arguments.flagOr("columnsStartAt1", true) ? 1 : 0;
  Json capabilities;
  for (const char* name :
       {"supportsConditionalBreakpoints", "supportsConfigurationDoneRequest", "supportsDataBreakpoints",
        "supportsDelayedStackTraceLoading", "supportsEvaluateForHovers", "supportsExceptionInfoRequest",
        "supportsFunctionBreakpoints", "supportsReadMemoryRequest", "supportsRestartRequest", "supportsStepBack",
        "supportsSteppingGranularity", "supportsTerminateRequest"})
    capabilities[name] = true;
  return capabilities;
}

std::unique_ptr<Debuggee> Adapter::open(const Launch& launch) {
  const auto print = [this](std::string_view line) {
    if (!printed_) return client_.print(line);
    *printed_ += (printed_->empty() ? "" : "\n") + printable(line);
  };
  const std::filesystem::path before = std::filesystem::current_path();
  std::error_code error;
  std::filesystem::current_path(firstFolder_ / launch.folder, error);
  if (error) fail(Status::Usage, R"(cannot enter the "cwd" {}: {})", launch.folder, error.message());
  try {
    return std::make_unique<Debuggee>(launch, client_, print, [this] { return wantsPause(); });
  } catch (...) {
    std::filesystem::current_path(before, error);
    throw;
  }
}

// Only an open trace can say where a breakpoint lies, so the editor is asked for them no sooner.
Json Adapter::launch(const Members& arguments) {
  if (launch_) fail(Status::Usage, "a trace was launched already: `restart` opens another");
  Launch asked(arguments);
  debuggee_ = open(asked);
  launch_ = std::move(asked);
  afterResponse_ = [this] {
    client_.notify("initialized");
    if (isConfigured_) start();
  };
  return {};
}

// The files are read again. If that fails, the old replay stays.
Json Adapter::restart(const Members& arguments) {
  if (!launch_) fail(Status::Usage, "nothing was launched");
  const Members newer = arguments.object("arguments");
  Launch asked = newer.has("trace") || newer.has("program") ? Launch(newer) : *launch_;
  debuggee_ = open(asked);
  launch_ = std::move(asked);
  resumes_ = false;
  afterResponse_ = [this] {
    breakpoints_.setAgain(*debuggee_);
    start();
  };
  return {};
}

void Adapter::start() {
  if (launch_->stopsOnEntry) return reportStop(false);
  if (debuggee_->target->startsAtFinding()) return run(&debug::Session::startAtFinding, Running::Otherwise);
  run([](debug::Session& session) { session.proceed(false); }, Running::Forwards);
}

void Adapter::end() {
  resumes_ = false;
  debuggee_.reset();
  client_.notify("terminated");
}

// The focus follows only if the user has turned to another thread. So it may be on one that is yet to start, or on
// none.
Json Adapter::proceed(const Members& arguments, bool backwards) {
  const Inspector& inspector = debuggee().inspector;
  const std::uint64_t thread = arguments.numberOr("threadId", kHostThread);
  if (thread != kHostThread && thread != inspector.shownThread())
    debuggee().session.select(inspector.viewOfThread(thread).focus, std::nullopt);
  afterResponse_ = [this, backwards] {
    run([&](debug::Session& session) { session.proceed(backwards); },
        backwards ? Running::Otherwise : Running::Forwards);
  };
  return {{"allThreadsContinued", true}};
}

// The host steps by operation, but `stepIn` goes into a launch.
Json Adapter::step(const Members& arguments, debug::Step step) {
  const debug::Selection view = debuggee().inspector.viewOfThread(arguments.number("threadId"));
  const bool byStatement = arguments.textOr("granularity", "") == "instruction";
  if (!view.focus && step.size != StepSize::Line) {
    step.size = StepSize::Operation;
  } else if (byStatement && step.size != StepSize::OutOfFunction) {
    step.size = StepSize::Statement;
  }
  if (view.focus) debuggee().session.select(view.focus, view.level);
  // Only a refusal in the response keeps the editor from showing the replay as running.
  debuggee().session.history().ask({.kind = debug::Query::Kind::Step, .step = step, .view = debuggee().session.view()});
  afterResponse_ = [this, step] { run([&](debug::Session& session) { session.step(step, 1); }, Running::Otherwise); };
  return {};
}

void Adapter::run(const Move& move, Running running) {
  bool wasPaused = false;
  running_ = running;
  isPaused_ = false;
  resumes_ = false;
  try {
    move(debuggee().session);
  } catch (const debug::History::Interrupted&) {
    wasPaused = true;
  } catch (const std::exception&) {
    client_.print(currentError().what(), "stderr");
  }
  running_ = Running::No;
  if (!resumes_) reportStop(wasPaused);
}

Json Adapter::describeStop(const debug::StopCause& cause) {
  using Kind = debug::StopCause::Kind;
  debug::Session& session = debuggee().session;
  const auto because = [](const char* reason, const std::string& description) -> Json {
    return {{"reason", reason}, {"description", description}};
  };
  if (cause.kind == Kind::Finding || (cause.kind == Kind::End && session.history().stop().hasFailed)) {
    const std::string text = cause.kind == Kind::Finding
                                 ? session.knownFinding()->summary
                                 : session.history().ask({debug::Query::Kind::Ending}).lines.at(0);
    return {{"reason", "exception"}, {"description", printable(text)}, {"text", printable(text)}};
  }
  switch (cause.kind) {
    case Kind::Breakpoint:
    case Kind::Watchpoint:
      return {{"reason", cause.kind == Kind::Breakpoint ? "breakpoint" : "data breakpoint"},
              {"hitBreakpointIds", breakpoints_.idsOf(cause.breakpoints)}};
    case Kind::Start:
      return because("entry", "At the start of the replay");
    case Kind::End:
      return because("end", "At the end of the replay");
    case Kind::Step:
      return {{"reason", "step"}};
    default:
      return {{"reason", "goto"}};
  }
}

// A replay that cannot even say where it stands is lost.
void Adapter::reportStop(bool wasPaused) try {
  debug::Session& session = debuggee().session;
  using Kind = debug::StopCause::Kind;
  const debug::StopCause cause =
      session.takeStop().value_or(debug::StopCause{session.history().now() == 0 ? Kind::Start : Kind::Jump});
  Json stop = wasPaused ? Json{{"reason", "pause"}} : describeStop(cause);
  stop["threadId"] = debuggee().inspector.noteStop();
  stop["allThreadsStopped"] = true;
  client_.notify("stopped", std::move(stop));
} catch (const std::exception&) {
  client_.print(currentError().what(), "stderr");
  end();
}

// Editors ask at once, so this must not run the trace again to look for a finding.
Json Adapter::describeException() {
  debug::Session& session = debuggee().session;
  const Finding* finding = session.knownFinding();
  const bool hasFailed = session.history().stop().hasFailed;
  if (hasFailed && finding != nullptr && !finding->isHangOrFault()) finding = nullptr;
  if (finding == nullptr && !hasFailed) fail(Status::Usage, "the replay stands at no finding");
  std::string description;
  for (const std::string& line :
       finding != nullptr ? findingLines(*finding) : session.history().ask({debug::Query::Kind::Ending}).lines)
    description += (description.empty() ? "" : "\n") + printable(line);
  return {{"exceptionId", finding != nullptr ? nameOf(finding->kind()) : "failure"},
          {"description", std::move(description)},
          {"breakMode", "always"}};
}

// In the console, a variable wins over a command of its name. `-exec` forces the command, as in other adapters.
Json Adapter::evaluate(const Members& arguments) {
  Inspector& inspector = debuggee().inspector;
  const std::string text = debug::withoutBlanks(arguments.text("expression"));
  const debug::Selection view = inspector.viewOfFrame(arguments);
  const bool isConsole = arguments.textOr("context", "") == "repl";
  if (const auto [word, rest] = debug::splitFirstWord(text); isConsole && word == "-exec")
    return runCommand(rest, view);
  try {
    return inspector.evaluate(text, view);
  } catch (const Error&) {
    if (!isConsole || !namesCommand(text)) throw;
  }
  return runCommand(text, view);
}

Json Adapter::runCommand(const std::string& line, const debug::Selection& view) {
  debug::Session& session = debuggee().session;
  const debug::Selection shown = debuggee().inspector.viewOfThread(debuggee().inspector.shownThread());
  if (view.focus && (session.view().focus || view.focus != shown.focus)) session.select(view.focus, view.level);
  bool wasPaused = false;
  printed_.emplace();
  running_ = Running::FromConsole;
  isPaused_ = false;
  // Also if the command fails, which it may do after it has moved.
  const auto finish = kj::defer([&] {
    const bool looksRunning = std::exchange(running_, Running::No) != Running::FromConsole;
    printed_.reset();
    if (afterResponse_) return;
    afterResponse_ = [this, looksRunning, wasPaused] {
      breakpoints_.dropDeleted(debuggee().session);
      if (debuggee().session.hasNewStop() || looksRunning) reportStop(wasPaused);
    };
  });
  try {
    debug::execute(session, line);
  } catch (const debug::History::Interrupted&) {
    wasPaused = true;
  } catch (const debug::Quit&) {
    afterResponse_ = [this] { end(); };
  }
  return {{"result", *printed_}, {"variablesReference", 0}};
}

}  // namespace rewarp::dap
