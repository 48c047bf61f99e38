#include "recorder/capture/calls/call_table.h"

namespace rewarp {
namespace {

struct TriggerRecord {
  std::uint32_t event = 0;
  schema::Trigger trigger{};
};

void beginLaunch(Process& process, Call& call, const LaunchShape& shape, CUstream streamHandle,
                 std::span<const CUlaunchAttribute> attributes) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  if (const auto refusal = process.describer.packLaunch(call, shape, stream->context.id))
    return WorkQueue::refuse(call, stream->id, *refusal);

  PackedLaunch& launch = call.launch;
  launch.stream = stream->id;
  std::vector<TriggerRecord> triggered;
  PackedLaunch::Dims preferred{};
  for (const auto& [id, padding, value] : attributes) {
    switch (id) {
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        launch.cooperative = value.cooperative != 0;
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        launch.dependent = value.programmaticStreamSerializationAllowed != 0;
        break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
        triggered.push_back({process.handles.event(call, value.programmaticEvent.event),
                             value.programmaticEvent.triggerAtBlockStart != 0 ? schema::Trigger::BLOCK_START
                                                                              : schema::Trigger::PROGRAMMATIC});
        break;
      case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        triggered.push_back(
            {process.handles.event(call, value.launchCompletionEvent.event), schema::Trigger::LAUNCH_COMPLETION});
        break;
      case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        preferred = {value.preferredClusterDim.x, value.preferredClusterDim.y, value.preferredClusterDim.z};
        break;
      default:  // the rest only tune speed
        break;
    }
  }
  process.marks.beforeLaunch(call, launch);
  if (triggered.empty() && preferred[0] == 0 && process.work.queuePackedLaunch(call)) return;
  auto described = WorkQueue::begin(call, stream->id).initLaunch();
  launch.store(call.parameters, described);
  if (preferred[0] != 0) setDim3(described.initPreferredCluster(), preferred[0], preferred[1], preferred[2]);
  process.work.queue(call);
  // Or the watchdog would never hear of a kernel whose launch does not return.
  const bool watched = process.marks.areUsed(call.recording);
  if (watched && call.recording.launchesBlock && triggered.empty()) {
    process.work.submitBlocking(call, schema::Blocking::CUSTOMARY);
    return;
  }
  if (triggered.empty()) return;
  call.onSuccess = [&process, triggered, id = stream->id](Call& done) {
    process.work.submit(done);
    for (const TriggerRecord& record : triggered) {
      process.work.submit(done, id, [&](Work::Builder next) {
        next.setTriggerRecord(record.event);
        next.setTrigger(record.trigger);
      });
    }
  };
}

}  // namespace

void addLaunchCalls(CallTable& table) {
  table.atEntry<cuLaunchKernel_args>([](Process& process, Call& call, auto& p) {
    beginLaunch(process, call, LaunchShape::of(p.f, p, p.kernelParams, p.extra), p.hStream, {});
  });
  table.atEntry<cuLaunchKernelEx_args>([](Process& process, Call& call, auto& p) {
    if (p.config == nullptr) return;
    const CUlaunchConfig& config = *p.config;
    beginLaunch(process, call, LaunchShape::of(p.f, config, p.kernelParams, p.extra), config.hStream,
                {config.attrs, config.attrs == nullptr ? 0 : config.numAttrs});
  });
  table.atEntry<cuLaunchCooperativeKernel_args>([](Process& process, Call& call, auto& p) {
    CUlaunchAttribute cooperative{};
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = 1;
    beginLaunch(process, call, LaunchShape::of(p.f, p, p.kernelParams, nullptr), p.hStream, {&cooperative, 1});
  });
}

}  // namespace rewarp
