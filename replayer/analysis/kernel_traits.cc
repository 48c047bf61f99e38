#include "replayer/analysis/kernel_traits.h"

#include "format/code/ptx_text.h"
#include "format/model/names.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

constexpr std::size_t kInstructionBytes = 16;

// Opcodes as nvdisasm shows them for sm_75 to sm_120, without the bits that say what kinds the operands are.
constexpr std::uint64_t kOpcodeMask = 0x1ff;
constexpr std::uint64_t kCallAbsolute = 0x143;

KernelTraits traitsOfInstruction(std::uint64_t low, std::uint64_t high, std::uint32_t architecture) {
  switch (low & kOpcodeMask) {
    case 0x18d:  // ATOMS.CAST: the loop that adds in shared memory
    case 0x18b:  // ATOM.CAS: the loop that adds one half-precision number
      return {.addsFloats = true, .hasAtomics = true};
    case 0x1a2:  // ATOM.F
    case 0x1a3:  // ATOMG.F
    case 0x1a6:  // REDG.F
    case 0x1b6:  // UTMAREDG
    case 0x1bb:  // UBLKRED
      return {.addsFloats = architecture >= 90, .hasAtomics = architecture >= 90};
    case 0x18a:    // ATOM
    case 0x18e:    // RED
    case 0x1a8: {  // ATOMG
      const std::uint64_t type = high >> 9 & 7;
      return {.addsFloats = architecture < 90 && (type == 3 || type == 4 || type == 6), .hasAtomics = true};
    }
    case 0x18c:  // ATOMS
    case 0x1a9:  // ATOMG.CAS
      return {.hasAtomics = true};
    case 0x18f:  // CCTL, which follows an acquire
    case 0x192:  // MEMBAR
      return {.hasFences = true};
    default:
      return {};
  }
}

KernelTraits traitsOfMachineCode(const Cubin& cubin, const std::string& kernel, std::uint32_t architecture) {
  KernelTraits traits;
  bool callsOut = false;
  const auto search = [&](const std::string& function) {
    const ByteView text = cubin.section(".text." + function);
    for (std::size_t at = 0; at + kInstructionBytes <= text.size(); at += kInstructionBytes) {
      const auto low = loadUnaligned<std::uint64_t>(&text[at]);
      traits.add(traitsOfInstruction(low, loadUnaligned<std::uint64_t>(&text[at + 8]), architecture));
      callsOut |= (low & kOpcodeMask) == kCallAbsolute;
    }
  };
  search(kernel);
  // Any function may be the one that is called.
  if (callsOut) std::ranges::for_each(cubin.deviceFunctions(), search);
  return traits;
}

KernelTraits traitsOfPtxWord(std::string_view word) {
  const auto has = [&](std::string_view part) { return word.find(part) != std::string_view::npos; };
  const bool atomic = word.starts_with("atom.") || word.starts_with("red.") || word.starts_with("cp.reduce.");
  return {.addsFloats = atomic && has(".add") && (has(".f16") || has(".bf16") || has(".f32") || has(".f64")),
          .hasAtomics = atomic,
          .hasFences = word.starts_with("membar.") || word.starts_with("fence.") || has(".acquire") ||
                       has(".release") || has(".acq_rel")};
}

// PTX where the driver has compiled it, or where there is no GPU. Otherwise the machine code, which is much shorter.
KernelCode codeOf(const std::vector<Bytes>& parts, std::uint32_t architecture) {
  const std::vector<CodeForm> forms = codeForms(parts.front());
  const CodeForm* chosen = formFor(forms, architecture);
  return chosen != nullptr && !chosen->isPtx ? KernelCode(*chosen) : KernelCode(ptxOfParts(parts));
}

}  // namespace

void KernelTraits::add(const KernelTraits& other) {
  addsFloats |= other.addsFloats;
  hasAtomics |= other.hasAtomics;
  hasFences |= other.hasFences;
}

KernelCode::KernelCode(const CodeForm& form) : architecture_(form.architecture) {
  if (form.isPtx) {
    ptx_ = textOfBytes(form.unpack());
  } else {
    cubin_.emplace(form.unpack());
  }
}

KernelTraits KernelCode::traitsOf(const std::string& kernel) const {
  if (cubin_) return traitsOfMachineCode(*cubin_, kernel, architecture_);
  KernelTraits traits;
  forEachWordOfKernel(ptx_, kernel, [&](std::string_view word) { traits.add(traitsOfPtxWord(word)); });
  return traits;
}

bool scansFloats(const std::string& symbol) {
  if (symbol.find("ScanTileState") == std::string::npos || symbol.find("InitKernel") != std::string::npos) return false;
  // The symbol spells a class only once, and then refers back to that.
  const std::string name = demangle(symbol);
  constexpr std::array kFloats = {"float,",     "double,",        "__half,",      "__nv_bfloat16,",
                                  "c10::Half,", "c10::BFloat16,", "c10::complex<"};
  return std::ranges::any_of(
      kFloats, [&](const char* type) { return name.find(std::string("ScanTileState<") + type) != std::string::npos; });
}

KernelTraits TraitsOfKernels::of(VertexId work) {
  if (!program_.vertex(work).work.isLaunch()) return {};
  const std::uint32_t function = program_.vertex(work).work.getLaunch().getFunction();
  if (!byFunction_.contains(function)) readModule(program_.graph().objects().function(function).getModule());
  return byFunction_[function];
}

void TraitsOfKernels::readModule(std::uint32_t module) {
  const auto device = recordedDevice(program_.trace());
  std::optional<KernelCode> code;
  for (const RecordedOp& recorded : program_.graph().operations()) {
    const Operation::Reader op = recorded.get();
    if (moduleLoadedBy(op) == module)
      code = codeOf(imageParts(program_.trace(), recorded), device.getMajor() * 10 + device.getMinor());
    if (!code || !op.isFunction() || op.getFunction().getModule() != module) continue;
    const std::string symbol = text(op.getFunction().getName());
    KernelTraits& traits = byFunction_[op.getFunction().getId()];
    traits = code->traitsOf(symbol);
    traits.isFloatScan = scansFloats(symbol);
    traits.addsFloats |= traits.isFloatScan;
  }
}

}  // namespace rewarp
