#include "replayer/diff/code_comparison.h"

#include "format/code/cubin.h"
#include "format/code/fatbin.h"
#include "format/code/ptx_text.h"
#include "replayer/core/image_parts.h"

namespace rewarp::diff {
namespace {

// Without what moves with the lines of the source: their numbers, and labels and symbols that hold such.
std::uint64_t hashOfPtxKernel(std::string_view ptx, const std::string& kernel) {
  std::uint64_t hash = 0;
  int wordsOfPlace = 0;
  forEachWordOfKernel(ptx, kernel, [&](std::string_view word) {
    if (word.empty()) return;
    if (word == ".loc" || word == "inlined_at") wordsOfPlace = 4;
    if (word == "function_name") wordsOfPlace = 2;
    const bool isName = word.starts_with('$') || word.find("_GLOBAL__N_") != std::string_view::npos ||
                        word.find("_INTERNAL_") != std::string_view::npos;
    if (wordsOfPlace-- <= 0 && !isName) hash = drawFrom(hash, hash64(bytesOfText(word)));
  });
  return hash;
}

}  // namespace

CodeComparison::CodeComparison(const Both<const Program*>& programs) : programs_(programs) {
  for (const int side : {0, 1}) {
    for (const RecordedOp& recorded : programs[side]->graph().operations()) {
      const Operation::Reader op = recorded.get();
      if (const auto module = moduleLoadedBy(op)) loads_[side][*module] = &recorded;
      if (op.isFunction()) functionsOf_[side][op.getFunction().getModule()].push_back(op.getFunction().getId());
    }
  }
}

bool CodeComparison::differs(Both<VertexId> launches) {
  Both<schema::Function::Reader> functions;
  Both<schema::Payload::Reader> images;
  for (const int side : {0, 1}) {
    const Program& program = *programs_[side];
    functions[side] = program.graph().objects().function(program.vertex(launches[side]).work.getLaunch().getFunction());
    images[side] = defined(loads_[side], functions[side].getModule(), "module")->get().getPayload();
  }
  if (images[0].getBytes() == images[1].getBytes() && images[0].getBlobs() == images[1].getBlobs()) return false;
  return hashOfKernel(0, functions[0]) != hashOfKernel(1, functions[1]);
}

std::uint64_t CodeComparison::hashOfKernel(int side, schema::Function::Reader function) {
  if (hashes_[side].contains(function.getId())) return hashes_[side][function.getId()];
  const Program& program = *programs_[side];
  const auto device = recordedDevice(program.trace());
  const std::vector<Bytes> parts = imageParts(program.trace(), *loads_[side].at(function.getModule()));
  const std::vector<CodeForm> forms = codeForms(parts.front());
  const CodeForm* form = formFor(forms, device.getMajor() * 10 + device.getMinor());
  std::optional<Cubin> cubin;
  if (form != nullptr && !form->isPtx) cubin.emplace(form->unpack());
  const std::string ptx = cubin ? "" : ptxOfParts(parts);
  for (const std::uint32_t id : functionsOf_[side][function.getModule()]) {
    const std::string name = text(program.graph().objects().function(id).getName());
    hashes_[side][id] =
        cubin ? drawFrom(hash64(cubin->section(".text." + name)), hash64(cubin->section(".nv.constant2." + name)))
              : hashOfPtxKernel(ptx, name);
  }
  return hashes_[side][function.getId()];
}

}  // namespace rewarp::diff
