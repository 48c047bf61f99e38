#include "tools/emulator/driver/architecture.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "format/code/fatbin.h"
#include "recorder/capture/code/code.h"
#include "replayer/simulator/ptx/cubin_text.h"
#include "tools/emulator/driver/failure.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::emulator {
namespace {

constexpr const char* kCapabilityVariable = "REWARP_COMPUTE_CAPABILITY";
// The newest whose instructions the engine has in full.
constexpr std::uint32_t kUsualArchitecture = 90;
// The oldest that CUDA 13's driver runs on. Older PTX runs on it too.
constexpr std::uint32_t kOldestArchitecture = 75;

using Forms = std::vector<CodeForm>;

struct ProgramImages {
  std::mutex mutex;
  std::set<const void*> all;
};

ProgramImages& programImages() {
  static auto* images = new ProgramImages;
  return *images;
}

std::uint32_t parseCapability(const char* text) {
  const std::string_view given = text;
  for (std::uint32_t architecture = kOldestArchitecture; architecture < 1000; ++architecture) {
    if (given == fmt::format("{}.{}", architecture / 10, architecture % 10)) return architecture;
  }
  fail(Status::CannotRun, "{} is '{}'. It takes a compute capability of 7.5 or more, such as 9.0", kCapabilityVariable,
       given);
}

// The PTX, and the machine code whose own copy of its PTX the engine would run.
Forms readableForms(const Forms& forms) {
  Forms texts;
  std::ranges::copy_if(forms, std::back_inserter(texts), &CodeForm::isPtx);
  Forms readable = texts;
  for (const CodeForm& form : forms) {
    const CodeForm* text = formFor(texts, form.architecture);
    const bool isPassedOver = text != nullptr && (text->exact || !form.exact);
    if (form.isPtx || isPassedOver) continue;
    if (cpu::ptxInCubin(form.unpack()).empty()) break;  // the others were built with the same flags
    readable.push_back(form);
  }
  return readable;
}

// The forms of each fatbin that the engine can read. If there are none, all forms, so that the refusal of a kernel
// names the program's own architecture.
std::vector<Forms> formsOfProgram() {
  std::vector<Forms> all;
  std::vector<Forms> readable;
  const std::lock_guard lock(programImages().mutex);
  for (const void* image : programImages().all) {
    for (const ByteView part : ModuleImage::at(image).parts) {
      all.push_back(codeForms(part));
      if (Forms forms = readableForms(all.back()); !forms.empty()) readable.push_back(std::move(forms));
    }
  }
  return readable.empty() ? all : readable;
}

// Of the architectures that the program was built for, one on which most of its fatbins run. Among those, the newest up
// to the usual one, or else the oldest.
std::uint32_t bestArchitectureFor(const std::vector<Forms>& fatbins) {
  std::set<std::uint32_t> candidates;
  for (const Forms& forms : fatbins) {
    for (const CodeForm& form : forms) candidates.insert(std::max(form.architecture, kOldestArchitecture));
  }
  if (candidates.empty()) return kUsualArchitecture;
  return std::ranges::max(candidates, {}, [&](std::uint32_t candidate) {
    const auto runs = [&](const Forms& forms) { return formFor(forms, candidate) != nullptr; };
    const int beyondUsual = static_cast<int>(candidate) - static_cast<int>(kUsualArchitecture);
    return std::tuple(std::ranges::count_if(fatbins, runs), beyondUsual <= 0, -std::abs(beyondUsual));
  });
}

std::uint32_t chooseArchitecture() {
  const char* asked = std::getenv(kCapabilityVariable);
  if (asked != nullptr && *asked != 0) return parseCapability(asked);
  const std::uint32_t best = bestArchitectureFor(formsOfProgram());
  // Such a program compiles more kernels for whatever it finds, and those may need more than its own do.
  const bool hasNvrtc = dlsym(RTLD_DEFAULT, "nvrtcCreateProgram") != nullptr;
  dlerror();  // the program must not find our failure there
  return hasNvrtc ? std::max(best, kUsualArchitecture) : best;
}

}  // namespace

std::uint32_t deviceArchitecture() {
  static const std::uint32_t chosen = chooseArchitecture();
  return chosen;
}

extern "C" void rewarpNoteProgramKernels(const void* image, bool isLoaded) {
  const std::lock_guard lock(programImages().mutex);
  if (isLoaded) {
    programImages().all.insert(image);
  } else {
    programImages().all.erase(image);
  }
}

}  // namespace rewarp::emulator
