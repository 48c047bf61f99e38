// What the debugger's prompt and its replay servers say to each other.
#pragma once

#include "replayer/run/worker_protocol.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::debug {

// Counts from 0: each vertex that starts, and each instruction that a warp runs. The replay stops just before one.
using Moment = std::uint64_t;
constexpr Moment kNever = UINT64_MAX;

struct GpuThread {
  VertexId launch = 0;
  cpu::Shape block{};
  cpu::Shape thread{};

  std::string describe() const { return ThreadSite{block, thread, {}, 0}.describe(); }
  bool operator==(const GpuThread&) const = default;
};

// Generic addresses. The owner says whose shared or local memory, or whose parameters.
struct Place {
  Range bytes;
  GpuThread owner{};
};

// A reason to stop: a breakpoint or watchpoint of the user's, or one that a step or another command sets for itself.
struct Breakpoint {
  enum class Kind : std::uint8_t {
    Operation,
    AnyOperation,
    Kernel,
    Line,
    Condition,
    Access,
    WrongOutput,
    Race,       // the race detector reports the one between `by` and `other`
    Statement,  // these four are for stepping
    NewLine,
    Return,
    ThreadEnd,
  };

  Kind kind{};
  std::string label{};      // what the user calls it
  std::string condition{};  // or empty
  std::optional<WorkKey> work{};
  std::set<std::uint32_t> functions{};
  SourceLine line{};  // the file is the end of a path. For NewLine: at `level`, only later lines count

  Place place{};
  Range shown{};  // around it, in elements of that type
  std::string type{};
  // In place of bytes: what is watched among the local variables of the place's owner, in its frame at `level`.
  std::string expression{};
  std::vector<std::uint64_t> declarations{};  // of the variables that its names stand for
  bool reads = false;
  bool writes = false;
  std::optional<ThreadSite> by{};
  std::optional<ThreadSite> other{};

  std::uint32_t level = UINT32_MAX;  // the deepest frame that counts
  bool skipsFirst = false;           // the thread is shown at that statement already
  bool choosesThread = false;        // its condition says which threads it is for, so the focus does not
  std::set<std::uint32_t> sites{};   // for AnyOperation: if there are any, only those made from one of these stacks
};

// Runs the replay on until a breakpoint is hit, or until a moment.
struct Search {
  std::vector<Breakpoint> breakpoints;
  std::optional<GpuThread> focus{};
  Moment until = kNever;
  // With this it goes on past each hit, and keeps the last before that moment. Without, it stops at the first.
  std::optional<Moment> lastBefore{};
};

struct Hit {
  std::size_t breakpoint = 0;  // its index in the search
  Moment moment = 0;           // of an access, the one before it: it is seen a moment later
  std::optional<GpuThread> thread{};
  bool isOfFocus = false;
  std::optional<std::uint32_t> level{};
  std::vector<std::string> lines{};
  std::optional<std::uint64_t> source{};  // where a copy took the bytes from
  std::optional<WorkKey> collective{};    // that wrote them
};

struct Stop {
  Moment moment = 0;
  bool isPause = false;  // the search can go on
  bool isEnd = false;
  std::vector<Hit> hits{};
  std::uint64_t passedOver = 0;        // hits by warps without the focus
  std::optional<GpuThread> culprit{};  // of a fault or hang
  std::vector<HandOver> handOvers{};   // on a GPU: those of the schedule, and those that searches have asked for
  bool hasFailed = false;              // the end is a fault or a hang
};

// What the user looks at. Levels count a thread's frames from the outermost, inlined ones too.
struct Selection {
  std::optional<GpuThread> focus;
  std::optional<std::uint32_t> level;  // or the innermost of the program's own
  std::optional<std::uint64_t> source;
};

struct Step {
  enum class Size : std::uint8_t { Line, LineOverCalls, Statement, Operation, OutOfFunction };

  Size size{};
  bool backwards = false;
};

// A question that does not move the replay. Most are a command of the same name.
struct Query {
  enum class Kind : std::uint8_t {
    // code_queries.cc
    Where,
    Backtrace,
    Frame,
    Up,
    Down,
    List,
    Disassemble,
    // data_queries.cc
    Print,
    Examine,
    Dump,
    Registers,
    Arguments,
    Shared,
    Memory,
    // overview_queries.cc
    Warps,
    Streams,
    // breakpoint_queries.cc
    Break,
    Watch,
    ReadWatch,
    AccessWatch,
    Step,
    Focus,
    Goto,
    // tensor_queries.cc
    Tensors,
    Summary,
    Search,
    // variable_queries.cc
    Locals,
    Ptype,
    Whatis,
    // These answer with `variables` in place of lines. The last two take an expression as their argument.
    LocalVariables,
    ArgumentVariables,
    SharedVariables,
    RegisterVariables,
    Evaluate,
    Children,
    // breakpoint_queries.cc
    Until,
    BreakAtLine,  // at `line`. The argument is a condition, or empty
    // thread_queries.cc, as is Focus
    CudaInfo,
    // editor_queries.cc
    Frames,
    Threads,      // `count` at most: one of each running warp
    SourceFiles,  // a line for each that has a kernel's code, or a call that made a step
    ReadMemory,   // `count` bytes from the address `start`, or as many as are there
    // code_queries.cc
    Ending,
  };

  Kind kind{};
  std::string argument{};
  std::string format{};  // what follows the slash of a command
  Step step{};           // for Kind::Step
  Selection view{};
  // For Kind::Children: the first that is wanted, and how many. An answer has at most kMostChildren.
  std::uint64_t start = 0;
  std::uint64_t count = UINT64_MAX;
  SourceLine line{};
};

constexpr std::uint64_t kMostChildren = 10000;

// A value as an editor shows it. Its children are either named or indexed, never both.
struct Variable {
  std::string name;
  std::string type{};
  std::string value{};                     // or why there is none, between < and >
  std::string expression{};                // that gives it, in the same Selection
  std::optional<std::uint64_t> address{};  // generic. Of a pointer, the one that it holds
  std::uint64_t namedChildren = 0;         // members, or what a pointer points to
  std::uint64_t indexedChildren = 0;
};

// A function that a GPU thread is in, or that the host was in when it made the operation.
struct StackFrame {
  std::string function;
  SourceLine line{};
  std::optional<std::uint32_t> level{};  // none on the host
  bool isOwn = true;
};

struct Answer {
  std::vector<std::string> lines;
  std::vector<Breakpoint> breakpoints{};
  std::optional<Selection> view{};
  std::optional<Moment> moment{};
  std::string continuation{};  // the argument that goes on from here
  std::vector<Variable> variables{};
  std::vector<StackFrame> frames{};  // innermost first
  std::vector<GpuThread> threads{};
  Bytes memory{};
};

struct Request {
  enum class Kind : std::uint8_t { Start, Search, Resume, Fork, Ask };

  Kind kind{};
  Search search{};
  Query query{};
  std::optional<Job> job{};
  std::vector<std::string> sourceFolders{};
};

struct Response {
  Stop stop{};
  Answer answer{};
  std::optional<RunError> error{};  // the server lives on only if this answers a query
};

void send(int channel, const Request& request);
void send(int channel, const Response& response);
// Nothing if the other side is gone.
std::optional<Request> receiveRequest(int channel);
std::optional<Response> receiveResponse(int channel);

}  // namespace rewarp::debug
