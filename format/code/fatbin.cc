#include "format/code/fatbin.h"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <charconv>
#include <string_view>

namespace rewarp {
namespace {

struct FatbinEntry {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t headerSize;
  std::uint64_t paddedSize;
  std::uint32_t compressedSize;
  std::uint32_t unknown;
  std::uint32_t codeVersion;
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t zero;
  std::uint64_t rawSize;
};

constexpr std::uint16_t kPtxEntry = 1;
constexpr std::uint16_t kElfEntry = 2;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::uint64_t kExactFlag = 0x100000;
constexpr std::uint64_t kFamilyFlag = 0x200000;
constexpr std::uint64_t kMaxCodeBytes = kGiB;

std::vector<CodeForm> fatbinForms(ByteView image) {
  std::vector<CodeForm> forms;
  const auto header = loadUnaligned<FatbinHeader>(image.data());
  ByteView rest = image.subspan(std::min<std::size_t>(header.headerSize, image.size()));
  rest = rest.first(std::min<std::size_t>(header.size, rest.size()));
  while (rest.size() >= sizeof(FatbinEntry)) {
    const auto entry = loadUnaligned<FatbinEntry>(rest.data());
    if (entry.headerSize < sizeof entry || entry.headerSize > rest.size()) break;
    rest = rest.subspan(entry.headerSize);
    if (entry.paddedSize > rest.size() || entry.compressedSize > entry.paddedSize) break;
    const bool compressed = (entry.flags & (kLz4Flag | kZstdFlag)) != 0;
    if (entry.kind == kPtxEntry || entry.kind == kElfEntry) {
      forms.push_back({entry.kind == kPtxEntry, entry.architecture, (entry.flags & kExactFlag) != 0,
                       rest.first(compressed ? entry.compressedSize : entry.paddedSize), entry.flags, entry.rawSize});
    }
    rest = rest.subspan(entry.paddedSize);
  }
  return forms;
}

CodeForm cubinForm(ByteView image) {
  const auto header = loadUnaligned<Elf64_Ehdr>(image.data());
  const unsigned shift = header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  return {.architecture = header.e_flags >> shift & 0xff, .stored = image};
}

}  // namespace

CodeForm ptxForm(ByteView image) {
  CodeForm form{.isPtx = true, .stored = image};
  const std::string_view text = textOfBytes(image);
  if (const std::size_t at = text.find("sm_", text.find(".target")); at != std::string_view::npos) {
    const char* end = std::from_chars(text.data() + at + 3, text.end(), form.architecture).ptr;
    form.exact = end != text.end() && *end == 'a';
    if (end != text.end() && *end == 'f') form.flags = kFamilyFlag;
  }
  return form;
}

bool CodeForm::runsOn(std::uint32_t target) const {
  if (exact) return architecture == target;
  const bool outlastsFamily = isPtx && (flags & kFamilyFlag) == 0;  // as sm_100 does, and sm_100f does not
  return architecture <= target && (outlastsFamily || architecture / 10 == target / 10);
}

Bytes CodeForm::unpack() const {
  if ((flags & (kLz4Flag | kZstdFlag)) == 0) return {stored.begin(), stored.end()};
  if (rawSize > kMaxCodeBytes || stored.size() > kMaxCodeBytes) return {};
  Bytes raw(rawSize);
  const std::size_t size =
      (flags & kZstdFlag) != 0
          ? ZSTD_decompress(raw.data(), raw.size(), stored.data(), stored.size())
          : LZ4_decompress_safe(reinterpret_cast<const char*>(stored.data()), reinterpret_cast<char*>(raw.data()),
                                static_cast<int>(stored.size()), static_cast<int>(raw.size()));
  raw.resize(size <= raw.size() ? size : 0);  // both report errors as negative sizes
  return raw;
}

std::vector<CodeForm> codeForms(ByteView image) {
  if (image.size() >= sizeof(FatbinHeader) && loadUnaligned<std::uint32_t>(image.data()) == kFatbinMagic) {
    return fatbinForms(image);
  }
  if (image.size() >= sizeof(Elf64_Ehdr) && std::memcmp(image.data(), ELFMAG, SELFMAG) == 0) return {cubinForm(image)};
  return {ptxForm(image)};
}

const CodeForm* formFor(const std::vector<CodeForm>& forms, std::uint32_t target) {
  const auto rank = [](const CodeForm& form) {
    return std::tuple(!form.isPtx, form.architecture, form.exact, form.flags & kFamilyFlag);
  };
  const CodeForm* best = nullptr;
  for (const CodeForm& form : forms) {
    if (form.runsOn(target) && (best == nullptr || rank(form) > rank(*best))) best = &form;
  }
  return best;
}

}  // namespace rewarp
