#include "format/base/error.h"
#include "replayer/simulator/device.h"
#include "replayer/simulator/values/value_tracker.h"
#include "tools/benchmarks/cpu_kernels/runners.h"

namespace rewarp::benchmark {
namespace {

constexpr std::uint32_t kArchitecture = 90;
constexpr std::uint32_t kModule = 1;
constexpr std::uint32_t kFunction = 1;
constexpr WorkId kWork = 1;

Range rangeOfArray(const Arrays& arrays, std::size_t index) {
  return Range::sized(0x7f0000000000 + index * kGiB, arrays[index].size() * sizeof(float));
}

Owned<schema::Copy> copyOnto(Range range) {
  Draft<schema::Copy> copy;
  copy.root().initTo().setAddress(range.begin);
  copy.root().initExtent().setWidth(range.size());
  return Owned<schema::Copy>(copy.reader());
}

void upload(cpu::Device& device, Range range, const Floats& array) {
  Draft<Work> work;
  work.root().initAllocate().setAddress(range.begin);
  work.root().getAllocate().setSize(range.size());
  device.start(kWork, work.reader());
  const auto copy = copyOnto(range);
  device.write(copy.get().getTo(), copy.get().getExtent(), [&](const ByteSink& sink) {
    sink({reinterpret_cast<const std::uint8_t*>(array.data()), range.size()});
  });
}

void download(cpu::Device& device, Range range, Floats& array) {
  auto* to = reinterpret_cast<std::uint8_t*>(array.data());
  const auto copy = copyOnto(range);
  device.read(copy.get().getTo(), copy.get().getExtent(), [&](ByteView piece) { to = copyBytes(piece, to); });
}

void loadKernel(cpu::Device& device, const std::string& ptx, const std::string& kernel, bool watched) {
  const auto module = std::make_shared<cpu::Module>(std::vector{bytesOfText(ptx)}, kArchitecture,
                                                    watched ? Decoding::Watched : Decoding::Plain);
  module->kernel(kernel);  // decodes it
  device.loadModule(kModule, module);
  Draft<Operation> op;
  op.root().initFunction().setId(kFunction);
  op.root().getFunction().setModule(kModule);
  op.root().getFunction().setName({kernel.data(), kernel.size()});
  device.apply(op.reader());
}

void launchAndWait(cpu::Device& device, const Workload& workload, std::span<const std::uint32_t> values, Checks checks,
                   cpu::ValueTracker& tracker) {
  Bytes parameters;
  for (std::size_t i = 0; i < workload.inputs.size(); ++i)
    append(parameters, bytesOf(rangeOfArray(workload.inputs, i).begin));
  for (const std::uint32_t value : values) append(parameters, bytesOf(value));
  Draft<Work> work;
  auto launch = work.root().initLaunch();
  launch.setFunction(kFunction);
  setDim3(launch.initGrid(), workload.grid[0], workload.grid[1], 1);
  setDim3(launch.initBlock(), workload.block[0], workload.block[1], 1);
  launch.setParameters(asData(parameters));
  Observation seen;
  cpu::Device::LaunchPlan plan{nullptr, {.threadRaces = checks != Checks::None}, &seen};
  // Each array stands for a tensor, so that the pointers into it are followed.
  const auto findPointee = [&](std::uint64_t address) {
    for (std::size_t i = 0; i < workload.inputs.size(); ++i) {
      if (const Range array = rangeOfArray(workload.inputs, i); array.holds(address)) return cpu::Pointee{array};
    }
    return cpu::Pointee();
  };
  if (checks == Checks::RacesAndValues) {
    plan.followValues = [&](cpu::Grid& grid) {
      return tracker.follow(
          grid,
          {{}, {.uninitialised = true, .bounds = true}, findPointee, true, [&]() -> Observation& { return seen; }});
    };
  }
  device.start(kWork, work.reader(), {}, std::move(plan));
  while (device.isRunning(kWork)) device.advance();
  if (!seen.threadRaces.empty() || seen.incomplete)
    fail(Status::Finding, "{} has a race, or was not checked in full", workload.kernel);
}

}  // namespace

double runOnEngine(const std::string& ptx, const Workload& workload, Checks checks, Arrays& arrays) {
  cpu::ValueTracker tracker(
      [&](WorkKey, const BadAccess&) { fail(Status::Finding, "{} uses an undefined value", workload.kernel); });
  cpu::Device device({});
  loadKernel(device, ptx, workload.kernel, checks != Checks::None);
  for (std::size_t i = 0; i < arrays.size(); ++i) upload(device, rangeOfArray(arrays, i), arrays[i]);
  const double seconds = secondsOf([&] {
    for (const auto& values : workload.launches) launchAndWait(device, workload, values, checks, tracker);
  });
  for (std::size_t i = 0; i < arrays.size(); ++i) download(device, rangeOfArray(arrays, i), arrays[i]);
  return seconds;
}

}  // namespace rewarp::benchmark
