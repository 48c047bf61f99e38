#include <cstdio>
#include <numeric>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

CUcontext context = nullptr;
CUmodule loaded = nullptr;

}  // namespace

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "CUDA error %d\n", result);
  std::exit(9);
}

void start(const char* ptx) {
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&loaded, ptx));
}

std::string flipNamed(const std::string& name) {
  return ".visible .entry " + name + R"((.param .u64 values) {
      .reg .b32 %r<2>; .reg .b64 %rd<1>;
      ld.param.u64 %rd0, [values]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 4, %rd0;
      ld.global.u32 %r1, [%rd0]; not.b32 %r1, %r1; st.global.u32 [%rd0], %r1; ret;
    })" + '\n';
}

CUdeviceptr startFlipping() {
  start((".version 8.0\n.target sm_75\n.address_size 64\n" + flipNamed("flip")).c_str());
  return deviceRamp();
}

void flip(CUdeviceptr values, unsigned times) {
  check(cuCtxSetCurrent(context));
  for (unsigned i = 0; i < times; ++i) launch("flip", nullptr, values);
  showDevice(values);
}

CUmodule& module() { return loaded; }

CUfunction kernel(const char* name) {
  CUfunction function = nullptr;
  check(cuModuleGetFunction(&function, loaded, name));
  return function;
}

CUstream newStream(unsigned flags) {
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, flags));
  return stream;
}

CUdeviceptr deviceRamp(std::size_t count) {
  std::vector<unsigned> host(count);
  std::iota(host.begin(), host.end(), 0);
  CUdeviceptr device = 0;
  check(cuMemAlloc(&device, count * sizeof(unsigned)));
  check(cuMemcpyHtoD(device, host.data(), count * sizeof(unsigned)));
  check(cuStreamSynchronize(nullptr));
  return device;
}

unsigned* pinnedRamp() {
  void* memory = nullptr;
  check(cuMemHostAlloc(&memory, kBytes, 0));
  std::iota(static_cast<unsigned*>(memory), static_cast<unsigned*>(memory) + kCount, 100);
  return static_cast<unsigned*>(memory);
}

void show(const unsigned* values, std::size_t count) {
  std::printf("%u\n",
              std::accumulate(values, values + count, 0U, [](unsigned sum, unsigned next) { return sum * 7 + next; }));
  std::fflush(stdout);
}

void showDevice(CUdeviceptr values, std::size_t count) {
  std::vector<unsigned> host(count);
  check(cuMemcpyDtoH(host.data(), values, count * sizeof(unsigned)));
  show(host.data(), count);
}

}  // namespace scenario

int main(int count, char** arguments) {
  scenario::Scenarios all = scenario::memoryScenarios();
  all.merge(scenario::growthScenarios());
  all.merge(scenario::handOverScenarios());
  all.merge(scenario::orderScenarios());
  all.merge(scenario::rankScenarios());
  all.merge(scenario::signalScenarios());
  all.merge(scenario::systemScenarios());
  all.merge(scenario::processScenarios());
  all.merge(scenario::valueScenarios());
  all.merge(scenario::variationScenarios());
  all.merge(scenario::waitScenarios());
  all.at(arguments[1])(count > 2 ? std::strtoul(arguments[2], nullptr, 10) : 0);
}
