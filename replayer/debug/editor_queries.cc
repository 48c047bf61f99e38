// What an editor shows in its own way, so that the answer is data and not text.
#include "format/model/names.h"
#include "replayer/debug/queries.h"

namespace rewarp::debug {
namespace {

StackFrame hostFrameOf(schema::Frame::Reader frame, bool isOwn) {
  const std::string function = briefName(shortKernelName(text(frame.getFunction())));
  return {frame.hasFile() && frame.hasFunction() ? function : describeFrame(frame),
          {text(frame.getFile()), frame.getLine()},
          std::nullopt,
          isOwn && frame.hasFile()};
}

// The operation stands at the line that made it, since an editor shows the top frame's.
void addHostFrames(const Program& program, VertexId id, std::vector<StackFrame>& frames) {
  const Operation::Reader op = program.vertex(id).op->get();
  const auto native = program.trace().site(op.getSite());
  const auto python = program.trace().site(op.getPythonSite());
  const auto caller = pythonFrame(python).hasFile() ? pythonFrame(python) : callerFrame(native);
  frames.push_back({program.describe(id), {text(caller.getFile()), caller.getLine()}});
  for (unsigned i = indexOfCaller(native); i < native.size(); ++i)
    frames.push_back(hostFrameOf(native[i], python.size() == 0));
  for (const auto frame : python) frames.push_back(hostFrameOf(frame, true));
}

// Without a focus, only the host's. Frames inside the one in view are left out: the thread has not entered them yet, or
// they are the toolkit's.
void listFrames(QueryContext& context) {
  const Scope& scope = context.scope;
  std::vector<StackFrame>& listed = context.answer.frames;
  if (scope.view.focus && scope.hasLiveThread()) {
    const std::vector<SourceFrame> frames = scope.frames();
    for (std::uint32_t level = scope.level() + 1; level-- > 0;) {
      const SourceFrame& frame = frames[level];
      listed.push_back({frame.function, {std::string(frame.file), frame.line}, level, frame.isOwn});
    }
    return addHostFrames(scope.replay.program, scope.subject->id.launch, listed);
  }
  if (scope.view.focus) listed.push_back({explainState(scope.replay, *scope.subject)});
  if (const auto vertex = vertexInView(scope)) addHostFrames(scope.replay.program, *vertex, listed);
  if (listed.empty()) listed.push_back({scope.replay.end != nullptr ? "the end of the replay" : "no operation"});
}

// The answer's view has the thread to show. There is none just before an operation, where it is the host that has
// stopped, though a launch may still run beside it.
void listThreads(QueryContext& context) {
  const Scope& scope = context.scope;
  std::vector<GpuThread>& threads = context.answer.threads;
  if (!scope.replay.stepsThreads()) return;
  if (!scope.replay.vertex && scope.subject && scope.subject->state != ThreadView::State::NoLaunch)
    context.answer.view = {scope.subject->id, scope.view.level, scope.view.source};
  for (const auto& [id, grid] : scope.replay.device().grids()) {
    for (const cpu::Warp* warp : grid.warps()) {
      if (threads.size() >= context.query.count) return;
      if (warp->alive != 0) threads.push_back(StoppedReplay::threadOf(*warp, cpu::firstLane(warp->alive)));
    }
  }
}

void listSourceFiles(QueryContext& context) {
  const StoppedReplay& replay = context.scope.replay;
  std::set<std::string> files;
  for (const std::uint32_t site : sitesOfSteps(replay.program)) {
    for (const auto frame : replay.program.trace().site(site)) files.insert(text(frame.getFile()));
  }
  if (replay.stepsThreads()) {
    for (const auto& [function, kernel] : replay.code().kernels()) {
      for (const cpu::Kernel::Location& location : kernel->locations) files.emplace(location.file);
    }
  }
  files.erase("");
  context.answer.lines.assign(files.begin(), files.end());
}

// An editor asks for whole pages, and shows what there is of them.
void readMemoryForEditor(QueryContext& context) {
  const Scope& scope = context.scope;
  const std::uint64_t address = context.query.start;
  const auto canRead = [&](std::uint64_t count) {
    try {
      context.answer.memory = scope.replay.read(scope.placeOf(Range::sized(address, count)));
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  std::uint64_t tooMany = std::min(context.query.count, UINT64_MAX - address);
  if (tooMany == 0 || canRead(tooMany)) return;
  for (std::uint64_t readable = 0; readable + 1 < tooMany;) {
    const std::uint64_t middle = readable + (tooMany - readable) / 2;
    (canRead(middle) ? readable : tooMany) = middle;
  }
}

}  // namespace

QueryHandlers editorQueries() {
  return {{Query::Kind::Frames, listFrames},
          {Query::Kind::Threads, listThreads},
          {Query::Kind::SourceFiles, listSourceFiles},
          {Query::Kind::ReadMemory, readMemoryForEditor}};
}

}  // namespace rewarp::debug
