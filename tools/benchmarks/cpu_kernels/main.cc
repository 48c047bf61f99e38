// usage: cpu_kernels CODE, which is the kernels' PTX or their OpenCL. For each line `WAY KERNEL SIZE` it prints the
// seconds of one run, whose results must be those of the loops. The ways are loops, engine, races and opencl.
#include <fstream>
#include <iostream>
#include <map>

#include "format/base/error.h"
#include "tools/benchmarks/cpu_kernels/runners.h"

namespace rewarp::benchmark {
namespace {

double secondsInWay(const std::string& way, const std::string& code, const Workload& workload, Arrays& arrays) {
  if (way == "loops") return secondsOf([&] { workload.loops(arrays); });
  if (way == "engine") return runOnEngine(code, workload, Checks::None, arrays);
  if (way == "races") return runOnEngine(code, workload, Checks::Races, arrays);
  if (way == "values") return runOnEngine(code, workload, Checks::RacesAndValues, arrays);
  if (way == "opencl") return runOnOpenCl(code, workload, arrays);
  fail(Status::Usage, "there is no way called {}", way);
}

void serveLines(const std::string& code) {
  std::map<std::pair<std::string, int>, std::pair<Workload, Arrays>> known;
  std::string way;
  std::string kernel;
  for (int size = 0; std::cin >> way >> kernel >> size;) {
    auto& [workload, expected] = known[{kernel, size}];
    if (expected.empty()) {
      workload = workloadOf(kernel, size);
      workload.loops(expected = workload.inputs);
    }
    Arrays arrays = workload.inputs;
    const double seconds = secondsInWay(way, code, workload, arrays);
    if (arrays != expected) fail(Status::Finding, "{} {} gives other results than the loops", way, kernel);
    std::cout << seconds << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace rewarp::benchmark

int main(int count, char** words) try {
  using namespace rewarp;
  std::string code;
  if (count != 2 || !std::getline(std::ifstream(words[1]), code, '\0')) fail(Status::Usage, "usage: cpu_kernels CODE");
  benchmark::serveLines(code);
} catch (...) {
  std::cerr << rewarp::currentError().what() << '\n';
  return 1;
}
