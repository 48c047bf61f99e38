#include "replayer/analysis/kernel_traits.h"

#include <elf.h>

#include <algorithm>
#include <set>
#include <string>

#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

constexpr std::size_t kInstructionBytes = 16;
constexpr std::string_view kTextPrefix = ".text.";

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

ByteView slice(ByteView bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset ? bytes.subspan(offset, size) : ByteView();
}

std::string_view asText(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::map<std::string_view, ByteView> sectionsOf(ByteView elf) {
  if (elf.size() < sizeof(Elf64_Ehdr)) return {};
  const auto header = loadUnaligned<Elf64_Ehdr>(elf.data());
  const ByteView table = slice(elf, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  if (table.empty() || header.e_shstrndx >= header.e_shnum) return {};
  const auto section = [&](std::size_t index) { return loadUnaligned<Elf64_Shdr>(&table[index * sizeof(Elf64_Shdr)]); };
  const std::string_view names =
      asText(slice(elf, section(header.e_shstrndx).sh_offset, section(header.e_shstrndx).sh_size));
  std::map<std::string_view, ByteView> sections;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const std::string_view name = names.substr(std::min<std::size_t>(section(i).sh_name, names.size()));
    sections[name.substr(0, name.find('\0'))] = slice(elf, section(i).sh_offset, section(i).sh_size);
  }
  return sections;
}

KernelTraits traitsOfMachineCode(ByteView elf, std::string_view kernel, std::uint32_t architecture) {
  std::map<std::string_view, ByteView> sections = sectionsOf(elf);
  KernelTraits traits;
  bool callsOut = false;
  const auto search = [&](ByteView text) {
    for (std::size_t at = 0; at + kInstructionBytes <= text.size(); at += kInstructionBytes) {
      const auto low = loadUnaligned<std::uint64_t>(&text[at]);
      traits.add(traitsOfInstruction(low, loadUnaligned<std::uint64_t>(&text[at + 8]), architecture));
      callsOut |= (low & kOpcodeMask) == kCallAbsolute;
    }
  };
  if (const auto own = sections.find(std::string(kTextPrefix) + std::string(kernel)); own != sections.end())
    search(own->second);
  if (!callsOut) return traits;
  // Any function may be the one that is called. Only kernels have a bank of parameters.
  for (const auto& [name, text] : sections) {
    if (!name.starts_with(kTextPrefix)) continue;
    if (!sections.contains(".nv.constant0." + std::string(name.substr(kTextPrefix.size())))) search(text);
  }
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

std::string_view takeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n{};,("));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

// From `at`, which is in a function's head, to the end of its body. Empty for a declaration.
std::string_view bodyFrom(std::string_view ptx, std::size_t at) {
  const std::size_t begin = ptx.find_first_of("{;", at);
  if (begin == std::string_view::npos || ptx[begin] == ';') return {};
  std::size_t end = begin + 1;
  for (int depth = 1; depth > 0 && end < ptx.size(); ++end) depth += (ptx[end] == '{') - (ptx[end] == '}');
  return ptx.substr(begin, end - begin);
}

std::map<std::string_view, std::string_view> functionsOf(std::string_view ptx) {
  constexpr std::string_view kHead = ".func ";
  std::map<std::string_view, std::string_view> bodies;
  for (std::size_t at = ptx.find(kHead); at != std::string_view::npos; at = ptx.find(kHead, at + 1)) {
    std::string_view head = ptx.substr(at + kHead.size());
    const auto skipTo = [&](std::size_t place) { head.remove_prefix(std::min(place, head.size())); };
    skipTo(head.find_first_not_of(' '));
    if (head.starts_with('(')) skipTo(head.find_first_not_of(") ", head.find(')')));  // what it returns
    if (const std::string_view body = bodyFrom(ptx, at); !body.empty()) bodies[takeWord(head)] = body;
  }
  return bodies;
}

KernelTraits traitsOfPtx(std::string_view ptx, std::string_view kernel) {
  const std::size_t entry = ptx.find(".entry " + std::string(kernel) + "(");
  if (entry == std::string_view::npos) return {};
  std::vector<std::string_view> bodies = {bodyFrom(ptx, entry)};
  std::map<std::string_view, std::string_view> unread;
  if (bodies.front().find("call") != std::string_view::npos) unread = functionsOf(ptx);
  KernelTraits traits;
  while (!bodies.empty()) {
    std::string_view rest = bodies.back();
    bodies.pop_back();
    while (!rest.empty()) {
      const std::string_view word = takeWord(rest);
      traits.add(traitsOfPtxWord(word));
      if (const auto called = unread.extract(word)) bodies.push_back(called.mapped());
      if (word != ".callprototype") continue;
      for (const auto& [name, body] : std::exchange(unread, {})) bodies.push_back(body);  // a call through a pointer
    }
  }
  return traits;
}

// PTX where the driver has compiled it, or where there is no GPU. Otherwise the machine code, which is much shorter.
std::optional<KernelCode> codeOf(const std::vector<Bytes>& parts, std::uint32_t architecture) {
  const std::vector<CodeForm> forms = codeForms(parts.front());
  const CodeForm* chosen = formFor(forms, architecture);
  if (chosen != nullptr && !chosen->isPtx) return KernelCode(*chosen);
  std::optional<KernelCode> code;
  for (const Bytes& part : parts) {
    for (const CodeForm& form : codeForms(part)) {
      if (!form.isPtx) continue;
      if (code) {
        code->link(KernelCode(form));
      } else {
        code.emplace(form);
      }
      break;
    }
  }
  return code;
}

}  // namespace

void KernelTraits::add(const KernelTraits& other) {
  addsFloats |= other.addsFloats;
  hasAtomics |= other.hasAtomics;
  hasFences |= other.hasFences;
}

KernelTraits KernelCode::traitsOf(std::string_view kernel) const {
  return form_.isPtx ? traitsOfPtx(asText(code_), kernel) : traitsOfMachineCode(code_, kernel, form_.architecture);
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
    if (code && op.isFunction() && op.getFunction().getModule() == module)
      byFunction_[op.getFunction().getId()] = code->traitsOf(text(op.getFunction().getName()));
  }
}

}  // namespace rewarp
