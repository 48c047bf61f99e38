#include <dlfcn.h>

#include "driver/nvidia_libraries.h"
#include "format/base/error.h"
#include "format/base/installation.h"
#include "format/base/stop_signals.h"
#include "format/model/names.h"
#include "recorder/supervisor/supervisor.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/engines/gpu/gpu_device.h"
#include "replayer/simulator/machine/vectors.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

constexpr const char* kProbeVariable = "REWARP_DOCTOR_PROBE";

// Prints what `examine` says, or why it failed.
bool check(const char* name, const std::function<std::string()>& examine) {
  flushResults();  // a broken driver may never return
  try {
    printField(name, "ok: " + examine());
    return true;
  } catch (const Error& error) {
    if (error.status() == Status::BadFile) throw;
    printField(name, fmt::format("no: {}", error.what()));
    return false;
  }
}

void verifyPayloads(const TraceReader& trace) {
  std::unordered_map<Key, std::uint64_t, KeyHash> sizes;
  for (const IndexEntry& chunk : trace.chunks()) {
    if (chunk.kind == ChunkKind::Blob) sizes[chunk.key] = readBlob(trace.file(), chunk).size();
  }
  trace.forEachOperation([&](const RecordedOp& op) {
    std::uint64_t size = op.get().getPayload().getBytes().size();
    for (const Key& key : blobKeys(op.get().getPayload())) size += sizes[key];
    if (size != op.get().getPayload().getSize())
      fail(Status::BadFile, "the data of operation {} is not all there", op.id);
    return true;
  });
}

int examineTrace(const std::string& path) {
  const TraceReader trace(path);
  verifyPayloads(trace);
  const Program program(trace);
  const Needs needs(program);
  printField("file", fmt::format("ok: {} chunks, all whole", trace.chunks().size()));
  printField("operations", program.stopReason().empty()
                               ? fmt::format("ok: all {} can be replayed", program.graph().operations().size())
                               : "replay will stop early: " + program.stopReason());
  printField("needs", formatBytes(needs.deviceBytes) + " of GPU memory");
  check("replay here", [&] {
    GpuDevice::requireFit(program, 0);
    return "GPU 0 fits";
  });
  check("CPU engine", [&] {
    const PtxCode code(trace);
    if (!code.refusal().empty()) fail(Status::CannotRun, "{}", code.refusal());
    return "it can run every kernel";
  });
  return 0;
}

std::string examineGpus() {
  const Driver driver;
  driver.check(driver.cuInit(0), "start CUDA");
  const int version = driver.cudaVersion();
  std::string found = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version < kOldestRecordedCudaVersion)
    fail(Status::CannotRun, "the NVIDIA driver is for {}: rewarp needs 580 or newer, or one for CUDA 12 to record",
         found);
  if (version < kOldestCudaVersion) found += ", which serves to record; replay on a GPU needs 580 or newer";
  for (int ordinal = 0; ordinal < driver.deviceCount(); ++ordinal) {
    Draft<schema::Device> device;
    driver.describe(ordinal, device.root());
    found += fmt::format("; GPU {} is {} (sm_{}{}, {})", ordinal, text(device.reader().getName()),
                         device.root().getMajor(), device.root().getMinor(), formatBytes(device.root().getMemory()));
  }
  return found;
}

std::string examineLibrary() {
  if (dlopen(injectedLibraryPath().c_str(), RTLD_NOW) == nullptr) fail(Status::CannotRun, "{}", dlerror());
  return injectedLibraryPath();
}

// Recording works without either, so neither changes the status.
void reportLibrary(const char* name, const NvidiaLibrary& library, const char* loss) {
  const LibrarySearch search = findLibrary(library, libraryFolder());
  printField(name, search.path.empty() ? fmt::format("no: {}. Until then, {}", library.missing(), loss)
                                       : "ok: " + search.path);
  for (const std::string& reason : search.passedOver) printField("", "passed over: " + reason);
}

// Records a copy of this command that only opens a GPU, real or emulated.
std::string tryRecording(bool emulated) {
  const TemporaryPath folder(TemporaryPath::makeFolder());
  std::vector<std::string> preloaded = {hostSyncLibraryPath()};
  if (!emulated) preloaded.push_back(hooksLibraryPath());
  const RecordRequest request{{commandPath(), "doctor"},
                              folder.path() + "/probe.rwt",
                              emulated ? emulatedDriverPath() : injectedLibraryPath(),
                              preloaded,
                              {},
                              emulated};
  std::string said;
  setenv(kProbeVariable, emulated ? "cpu" : "gpu", 1);
  const int status = record(request, [&](const std::string& message) { said = message; });
  if (status == 0 && !std::filesystem::is_empty(folder.path())) return "a test program was recorded";
  fail(Status::CannotRun, "a test program was not recorded: {}", said);
}

int probeEmulation() {
  auto* synchronize = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize"));
  if (synchronize == nullptr) fail(Status::CannotRun, "the emulated runtime was not loaded");
  return synchronize();
}

int probeGpu() {
  const Driver driver;
  CUcontext context = nullptr;
  driver.check(driver.cuInit(0), "start CUDA");
  driver.check(driver.cuDevicePrimaryCtxRetain(&context, 0), "open the GPU");
  return 0;
}

class Doctor final : public Verb {
 public:
  void declare(Arguments& arguments) override { arguments.text("TRACE", trace_, "The trace to check [this machine]"); }

  int run(char** /*commandLine*/) override {
    if (trace_) return examineTrace(*trace_);
    if (const char* engine = std::getenv(kProbeVariable)) {
      return std::string_view(engine) == "cpu" ? probeEmulation() : probeGpu();
    }
    printField("rewarp", fmt::format("{}, trace format {}", REWARP_VERSION, kFormatVersion));
    const bool hasGpu = check("driver", examineGpus);
    const bool hasLibrary = check("library", examineLibrary);
    reportLibrary("CUPTI", kCupti, "a trace from a GPU does not say when the device ran what");
    reportLibrary("Sanitizer", kSanitizerApi, "fuzz and check see less on a GPU, and diff needs --engine cpu");
    const bool records = hasGpu && hasLibrary && check("recording", [] { return tryRecording(false); });
    check("CPU engine", [] { return fmt::format("it uses {}", cpu::vectorsInUse()); });
    const bool emulates = check("emulation", [] { return tryRecording(true); });
    if (!hasGpu) {
      print(emulates ? "with no GPU, record and replay use the CPU engine: build programs with PTX, as nvcc does"
                     : "info, dump, recover and doctor TRACE work here; record and replay do not");
    }
    return static_cast<int>((hasGpu ? records : emulates) ? Status::Ok : Status::CannotRun);
  }

 private:
  std::optional<std::string> trace_;
};

}  // namespace

VerbEntry doctorVerb() {
  static Doctor verb;
  return {"doctor", "Check a trace, or with none this machine's set-up", verb};
}

}  // namespace rewarp
