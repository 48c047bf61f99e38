#include "replayer/engines/common/ptx_code.h"

#include "format/base/error.h"
#include "format/model/names.h"
#include "format/model/tensor_map.h"
#include "replayer/core/image_parts.h"
#include "replayer/simulator/machine/images.h"
#include "replayer/simulator/machine/kernel.h"

namespace rewarp {

PtxCode::PtxCode(const TraceReader& trace, Decoding decoding) : trace_(trace), decoding_(decoding) {
  trace.forEachOperation([&](const RecordedOp& op) {
    try {
      take(op);
    } catch (const Error& error) {
      if (error.status() != Status::CannotRun) throw;
      refusal_ = error.what();
    }
    return refusal_.empty() && !op.get().isUnsupported() && !op.get().isLost();
  });
}

void PtxCode::take(const RecordedOp& recorded) {
  const Operation::Reader op = recorded.get();
  if (const auto id = moduleLoadedBy(op)) {
    const std::vector<Bytes> parts = imageParts(trace_, recorded);
    const auto device = recordedDevice(trace_);
    modules_[*id] = std::make_shared<cpu::Module>(std::vector<ByteView>(parts.begin(), parts.end()),
                                                  device.getMajor() * 10 + device.getMinor(), decoding_);
  }
  if (op.isFunction()) {
    const cpu::Kernel& kernel = module(op.getFunction().getModule())->kernel(text(op.getFunction().getName()));
    if (kernel.usesTensorMaps && hasMisreadTensorMaps(trace_)) {
      fail(Status::CannotRun,
           "the CPU engine cannot run the kernel {}: the recorded driver lays tensor maps out otherwise than that of "
           "sm_90. Use --engine gpu",
           briefName(kernel.name));
    }
    kernels_[op.getFunction().getId()] = &kernel;
  } else if (op.isTextureCreate()) {
    cpu::Images::requireReadable(op.getTextureCreate());
  }
}

std::shared_ptr<const cpu::Module> PtxCode::module(std::uint32_t id) const { return defined(modules_, id, "module"); }

std::optional<VertexId> PtxCode::firstInexact(const Program& program, const Run& run) const {
  std::optional<VertexId> first;
  for (const VertexId id : run.order) {
    const Work::Reader work = program.vertex(id).work;
    const auto kernel = work.isLaunch() ? kernels_.find(work.getLaunch().getFunction()) : kernels_.end();
    if (kernel != kernels_.end() && kernel->second->inexact) first = std::min(first.value_or(id), id);
  }
  return first;
}

}  // namespace rewarp
