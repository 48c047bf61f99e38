#include "format/base/error.h"
#include "format/base/hash.h"
#include "format/code/fatbin.h"
#include "replayer/analysis/kernel_traits.h"
#include "tests/fuzz/targets.h"
#include "tests/replayer/simulator/test_device.h"

namespace rewarp {

unsigned fuzzPtx(ByteView image) {
  constexpr unsigned kKernels = 4;
  constexpr std::uint64_t kRounds = 6;
  unsigned tried = 0;
  unsigned ended = 0;
  const cpu::Module module({image}, 90);
  for (const auto& symbol : module.symbols()) {
    if (!symbol.function || !symbol.function->isKernel || ++tried > kKernels) continue;
    try {
      cpu::TestDevice context(image);
      const std::uint32_t blocks = std::max(symbol.function->cluster[0], 1U);
      const auto seed = image.size() % 2 == 0 ? std::nullopt : std::optional(hash64(image));
      context.launch(std::string(symbol.function->name), {blocks, 40, seed, 256});
      ended += context.finish(kRounds) ? 1 : 0;
    } catch (const Error&) {       // NOLINT(bugprone-empty-catch): a refusal is a right answer
    } catch (const cpu::Fault&) {  // NOLINT(bugprone-empty-catch): so is a fault
    }
  }
  return ended;
}

std::size_t fuzzFatbin(ByteView image) {
  std::size_t size = 0;
  for (const CodeForm& form : codeForms(image)) {
    size += form.unpack().size();
    KernelCode(form).traitsOf("addFloat");
  }
  const cpu::Module module({image}, 90);
  return size;
}

}  // namespace rewarp
