"""Makes the `edits` of findings in a copy of a CUDA source, as a user would. Every line keeps its number."""

import re
from pathlib import Path

# What the edits between operations call. An event is kept for each stream, since one line may serve several.
HELPERS = """
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <vector>
namespace advised {
inline std::mutex mutex;
inline std::condition_variable changed;
inline std::set<int> signals;
inline std::map<int, std::map<cudaStream_t, cudaEvent_t>> events;
inline void record(int name, cudaStream_t stream) {
  cudaEvent_t& event = events[name][stream];
  if (event == nullptr) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, stream);
}
inline void wait(int name, cudaStream_t stream) {
  for (auto& [from, event] : events[name]) cudaStreamWaitEvent(stream, event);
}
inline void synchronize(int name) {
  for (auto& [from, event] : events[name]) cudaEventSynchronize(event);
}
inline void signal(int name) {
  const std::lock_guard lock(mutex);
  signals.insert(name);
  changed.notify_all();
}
inline void await(int name) {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return signals.count(name) > 0; });
}
inline void addEdge(cudaGraph_t graph, int from, int to) {
  std::size_t count = 0;
  cudaGraphGetNodes(graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  cudaGraphGetNodes(graph, nodes.data(), &count);
  cudaGraphAddDependencies(graph, &nodes.at(from), &nodes.at(to), nullptr, 1);
}
}
#line 1
"""
NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|(?<!\w)\'(?:\\.|[^\'\\])\'|^[ \t]*#[^\n]*', re.S | re.M)
BEFORE_BLOCK = re.compile(r"([)\];{}:]|\b(else|do|const|try|namespace|(namespace|struct|class) \w+))\s*$")


class Source:
    def __init__(self, text):
        self.text = text
        self.code = NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
        self.starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]
        self.ends = list(self.statement_ends())

    def statement_ends(self):
        """Where the semicolons and braces stand that part statements: not those of a `for` or of an initialiser."""
        open_brackets = []
        for found in re.finditer(r"[(){};]", self.code):
            at, mark = found.start(), found[0]
            if mark == "{":
                opens_block = BEFORE_BLOCK.search(self.code, max(at - 80, 0), at)
                mark = "{" if opens_block and open_brackets[-1:] != ["="] else "="
            if mark in "({=":
                open_brackets.append(mark)
            elif mark in ")}":
                mark = open_brackets.pop()
            if mark == "{" or mark == ";" and open_brackets[-1:] in ([], ["{"]):
                yield at

    def closing(self, brace):
        depth = 0
        for at in (at for at in self.ends if at >= brace):
            depth += {"{": 1, "}": -1, ";": 0}[self.code[at]]
            if depth == 0:
                return at
        raise ValueError("a brace is not closed")

    def span(self, line):
        """Of the statements that the line is part of. For a whole function on one line, that is its body."""
        begin, end = self.starts[line - 1], self.starts[line]
        words = self.code[begin:end].rstrip()
        if re.search(r"\b(__global__|__device__|void)\b[^{]*\{.*\}$", words):
            return begin + words.index("{") + 1, begin + len(words) - 1
        first = max((at for at in self.ends if at < begin), default=-1) + 1
        first += len(self.code[first:]) - len(self.code[first:].lstrip())
        last = min(at for at in self.ends if at >= begin + len(words) - 1)
        if self.code[last] == "{" and re.match(r"(for|while)\b", self.code[first:]):
            last = self.closing(last)
        elif tail := re.match(r"\}\s*(?=while\b)", self.code[first:]):
            first += tail.end()
        return first, last + 1

    def statement(self, line):
        return self.code[slice(*self.span(line))]

    def stream(self, line):
        """The statement's variable that holds a stream, or else the default one. A twin's arm does not count."""
        names = set(re.findall(r"\bcudaStream_t\s+(\w+)", self.code))
        used = re.finditer(r"\b(\w+)\b(\[[^]]*\])?", re.sub(r"FIXED \?.*? : ", "", self.statement(line)))
        return next((found[0] for found in used if found[1] in names), "nullptr")

    def graph(self, line):
        return re.search(r"cudaGraphInstantiate\w*\([^,]*,\s*(\w+)", self.statement(line))[1]


def code_of(edit, source, name):
    line = edit["line"]
    match edit["action"]:
        case "code":
            return edit["text"]
        case "record-event":
            return f"advised::record({name}, {source.stream(line)});"
        case "wait-for-event":
            return f"advised::wait({name}, {source.stream(line)});"
        case "synchronize-event":
            return f"advised::synchronize({name});"
        case "signal-thread":
            return f"advised::signal({name});"
        case "await-thread":
            return f"advised::await({name});"
        case "add-graph-edge":
            return "advised::addEdge({}, {}, {});".format(source.graph(line), *edit["nodes"])
    raise ValueError(f"no such action: {edit['action']}")


def edited(text, edits, helpers=HELPERS):
    """The text of one source file with the edits made. `helpers` go before it if an edit calls them."""
    source = Source(text)
    changes = {}
    names = {"record-event": 0, "signal-thread": 0}
    for edit in edits:
        if edit["action"] in names:
            names[edit["action"]] += 1
        name = names["signal-thread" if edit["action"].endswith("thread") else "record-event"]
        if edit["placement"] == "within":
            line = slice(*source.starts[edit["line"] - 1 :][:2])
            begin = line.start + text[line].index(edit["replaces"])
            changes[begin, begin + len(edit["replaces"]), edit["text"]] = None
        else:
            at = source.span(edit["line"])[edit["placement"] == "after"]
            changes[at, at, f" {code_of(edit, source, name)} "] = None
    for begin, end, code in reversed(sorted(changes, key=lambda change: change[0])):
        text = text[:begin] + code + text[end:]
    return (helpers if any(edit["action"] != "code" for edit in edits) else "") + text


def write_fixed(source, findings, copy, helpers=HELPERS):
    """Writes `copy`: the file `source` with the fixes of all the findings, each of which must have one there."""
    source, copy = Path(source), Path(copy)
    edits = []
    for finding in findings:
        if {Path(edit["file"]).name for edit in finding["edits"]} != {source.name}:
            raise ValueError(f"the fix is not in {source.name}: {finding['summary']}: {finding['edits']}")
        edits += finding["edits"]
    copy.write_text(edited(source.read_text(), edits, helpers))
    return copy
