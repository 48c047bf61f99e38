#include "replayer/gpu/first_values.h"

#include "format/cubin.h"
#include "format/fatbin.h"
#include "format/variables.h"

namespace rewarp {

std::optional<FirstValues> FirstValues::of(const Card& card, CUmodule module, const std::vector<Bytes>& image) {
  constexpr std::uint64_t kMostBytes = 16 * kMiB;
  const std::vector<CodeForm> forms = codeForms(image.front());
  const CodeForm* form = formFor(forms, card.architecture());
  if (image.size() != 1 || form == nullptr || form->isPtx) return std::nullopt;

  RangeSet all;
  std::uint64_t total = 0;
  for (const auto& [name, declared] : Cubin(form->unpack()).variables()) {
    if (isCompilersString(name)) continue;
    CUdeviceptr address = 0;
    std::size_t size = 0;
    if (card.driver().cuModuleGetGlobal(&address, &size, module, name.c_str()) != CUDA_SUCCESS || size != declared ||
        (total += size) > kMostBytes) {
      return std::nullopt;
    }
    all.add(Range::sized(address, size));
  }
  FirstValues values;
  for (const Range run : all.ranges()) {
    Bytes& bytes = values.runs_.emplace_back(run.begin, run.size()).second;
    card.check(card.driver().cuMemcpyAsync(addressOf(bytes.data()), run.begin, run.size(), nullptr), "read a variable");
  }
  card.check(card.driver().cuStreamSynchronize(nullptr), "read a variable");
  return values;
}

void FirstValues::restore(const Card& card, CUstream stream) const {
  for (const auto& [address, bytes] : runs_)
    card.check(card.driver().cuMemcpyAsync(address, addressOf(bytes.data()), bytes.size(), stream), "reset a variable");
}

}  // namespace rewarp
