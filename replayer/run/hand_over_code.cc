#include "replayer/run/hand_over_code.h"

#include "format/model/names.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

// How the names of their files start.
constexpr std::array<std::string_view, 11> kLibraries = {"libcublas",   "libcudnn",    "libcufft",     "libcurand",
                                                         "libcusolver", "libcusparse", "libnccl",      "libcutensor",
                                                         "libnpp",      "libnvjpeg",   "libtorch_cuda"};

}  // namespace

HandOverCode::HandOverCode(const Program& program) : trace_(program.trace()), code_(PtxCode::onDemand(trace_)) {
  for (const RecordedOp& op : program.graph().operations()) {
    if (const auto module = moduleLoadedBy(op.get())) loads_[*module] = &op;
    if (op.get().isFunction()) functions_[op.get().getFunction().getId()] = &op;
  }
}

bool HandOverCode::isOfLibrary(std::uint32_t function) const {
  const std::string path = text(callerFrame(trace_.site(definitionOf(function).get().getSite())).getObject());
  const std::string file = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(kLibraries, [&](std::string_view start) { return file.starts_with(start); });
}

const std::string& HandOverCode::refusalOf(std::uint32_t function) {
  if (const auto known = refusals_.find(function); known != refusals_.end()) return known->second;
  const RecordedOp& definition = definitionOf(function);
  const std::uint32_t module = definition.get().getFunction().getModule();
  std::string reason;
  try {
    if (!readModules_.contains(module)) code_.take(loadOf(module));
    readModules_.insert(module);
    code_.take(definition);
  } catch (const cpu::KernelRefusal& refusal) {
    reason = refusal.reason;
  } catch (const Error& error) {
    if (error.status() != Status::CannotRun) throw;
    reason = error.what();
  }
  return refusals_[function] = std::move(reason);
}

std::vector<std::uint32_t> HandOverCode::ownFunctions(std::size_t most) {
  std::vector<std::uint32_t> own;
  for (const auto& [function, definition] : functions_) {
    if (own.size() < most && !isOfLibrary(function) && refusalOf(function).empty()) own.push_back(function);
  }
  return own;
}

std::string routeToOwnKernels(const Program& program) {
  HandOverCode code(program);
  const std::vector<std::uint32_t> own = code.ownFunctions(1);
  if (own.empty()) return {};
  const std::string name = shortKernelName(text(code.definitionOf(own.front()).get().getFunction().getName()));
  return fmt::format(
      "Where there is a GPU, `fuzz` and `debug` hand the kernels that have PTX to the CPU engine. Or cut one out there "
      "with `rewarp trim --kernel {} {} -o kernel.rwt`, and that trace needs no GPU",
      shellWord(name.substr(0, name.find('<'))), shellWord(program.trace().file().path()));
}

}  // namespace rewarp
