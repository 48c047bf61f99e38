#include "format/model/python_frames.h"

#include <algorithm>
#include <filesystem>

#include "format/model/names.h"

namespace rewarp {
namespace {

using Frames = capnp::List<schema::Frame>::Reader;

// Each kind explains a call better than those before it.
enum class Code : std::uint8_t { Generated, Standard, Framework, Package, Compiled, Own };

// Inductor names a file by a hash, and its folder by two letters of that. The cache may lie anywhere.
bool isOfInductor(const std::filesystem::path& file) {
  constexpr std::size_t kLettersOfHash = 52;
  const std::string stem = file.stem();
  return stem.size() == kLettersOfHash && file.parent_path().filename() == stem.substr(1, 2);
}

Code codeOf(Frames python, unsigned index) {
  const std::string file = text(python[index].getFile());
  const auto has = [&](std::string_view part) { return file.find(part) != std::string::npos; };
  if (file.empty() || has("<eval_with_key>") || has("<frozen ") || isOfInductor(file)) return Code::Generated;
  if (has("-packages/torch/") || has("-packages/triton/")) return Code::Framework;
  if (has("-packages/")) return Code::Package;
  if (has("/lib/python") || has("/lib64/python")) return Code::Standard;
  // That is also the name of a program given with `python -c`, which ends the stack.
  const auto isString = [&](unsigned i) { return text(python[i].getFile()) == "<string>"; };
  if (isString(index) && !isString(python.size() - 1)) return Code::Generated;
  // Dynamo replaces the function's body with a call to what it compiled, so its line says only where it begins.
  const bool callsCompiled = index > 0 && text(python[index - 1].getFile()).ends_with("torch/_dynamo/eval_frame.py") &&
                             text(python[index - 1].getFunction()) == "_fn";
  return callsCompiled ? Code::Compiled : Code::Own;
}

// The size of the stack if there is none.
unsigned indexOfOwnFrame(Frames python) {
  for (const Code wanted : {Code::Own, Code::Compiled}) {
    for (unsigned i = 0; i < python.size(); ++i) {
      if (codeOf(python, i) == wanted) return i;
    }
  }
  return python.size();
}

// The innermost of the best kind among the first so many, if that is at least `worst`.
schema::Frame::Reader bestFrame(Frames python, unsigned count, Code worst) {
  schema::Frame::Reader best;
  for (unsigned i = count; i-- > 0;) {
    const Code code = codeOf(python, i);
    if (code < worst) continue;
    worst = code;
    best = python[i];
  }
  return best;
}

}  // namespace

schema::Frame::Reader pythonFrame(Frames python) {
  const unsigned own = indexOfOwnFrame(python);
  return own < python.size() ? python[own] : bestFrame(python, python.size(), Code::Generated);
}

std::vector<schema::Frame::Reader> ownPythonFrames(Frames python) {
  std::vector<schema::Frame::Reader> frames;
  for (unsigned i = indexOfOwnFrame(python); i < python.size(); ++i) {
    if (frames.empty() || codeOf(python, i) == Code::Own) frames.push_back(python[i]);
  }
  return frames;
}

schema::Frame::Reader libraryFrame(Frames python) {
  const unsigned own = indexOfOwnFrame(python);
  return own < python.size() ? bestFrame(python, own, Code::Standard) : schema::Frame::Reader();
}

std::string autogradNodeOf(Frames site) {
  constexpr std::string_view kApply = "::apply";
  for (const auto frame : site) {
    const std::string symbol = text(frame.getFunction());
    if (!symbol.starts_with("_ZN5torch8autograd")) continue;
    std::string name = shortKernelName(symbol.substr(0, symbol.find('.')));
    if (!name.ends_with(kApply)) continue;
    name.resize(name.size() - kApply.size());
    return name.substr(name.rfind(':', name.find('<')) + 1);
  }
  return {};
}

}  // namespace rewarp
