#include "format/code/cubin.h"

#include <gelf.h>

#include <array>
#include <set>

namespace rewarp {
namespace {

constexpr std::size_t kDeepestInlining = 16;
constexpr unsigned kSymbolShift = 32;
constexpr unsigned kEntryFlag = 0x10;
constexpr std::array kRelocationTables = {std::pair(".rel", sizeof(Elf64_Rel)), std::pair(".rela", sizeof(Elf64_Rela))};

// A copy, since the file's own may be misaligned.
GElf_Shdr headerOf(Elf_Scn* section) {
  GElf_Shdr header{};
  gelf_getshdr(section, &header);
  return header;
}

void swapNames(Elf_Scn* first, Elf_Scn* second) {
  std::array headers = {headerOf(first), headerOf(second)};
  std::swap(headers[0].sh_name, headers[1].sh_name);
  gelf_update_shdr(first, &headers.front());
  gelf_update_shdr(second, &headers.back());
}

// As `cuobjdump -elf` shows a kernel's attributes for sm_75 to sm_120.
std::vector<Range> parametersIn(ByteView attributes) {
  constexpr std::uint8_t kHasContent = 4;
  constexpr std::uint8_t kParameter = 0x17;
  constexpr std::uint8_t kLargeParameter = 0x45;
  struct Attribute {
    std::uint8_t form;
    std::uint8_t kind;
    std::uint16_t size;
  };
  struct Parameter {
    std::uint32_t index;
    std::uint16_t ordinal;
    std::uint16_t offset;
    std::uint32_t sizeAndFlags;
  };

  std::vector<Range> parameters;
  while (attributes.size() >= sizeof(Attribute)) {
    const auto attribute = loadUnaligned<Attribute>(attributes.data());
    attributes = attributes.subspan(sizeof attribute);
    const std::size_t size =
        attribute.form == kHasContent ? std::min<std::size_t>(attribute.size, attributes.size()) : 0;
    if (size == sizeof(Parameter) && (attribute.kind == kParameter || attribute.kind == kLargeParameter)) {
      const auto one = loadUnaligned<Parameter>(attributes.data());
      parameters.push_back(
          Range::sized(one.offset, attribute.kind == kParameter ? one.sizeAndFlags >> 18 : one.sizeAndFlags & 0xffff));
    }
    attributes = attributes.subspan(size);
  }
  std::ranges::sort(parameters, {}, &Range::begin);
  return parameters;
}

}  // namespace

Cubin::Cubin(Bytes image) : image_(std::move(image)), elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(reinterpret_cast<char*>(image_.data()), image_.size()));
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return;
  for (Elf_Scn* at = nullptr; (at = elf_nextscn(elf_.get(), at)) != nullptr;) {
    if (const char* name = elf_strptr(elf_.get(), names, headerOf(at).sh_name)) sections_.emplace(name, at);
  }
}

std::span<std::uint8_t> Cubin::section(const std::string& name) const {
  const auto found = sections_.find(name);
  const Elf_Data* data = found == sections_.end() ? nullptr : elf_getdata(found->second, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<std::uint8_t*>(data->d_buf), data->d_size};
}

std::uint64_t Cubin::addressOf(const std::string& function) const {
  const ByteView symbols = section(".symtab");
  for (std::uint64_t number = 0; number < symbols.size() / sizeof(Elf64_Sym); ++number) {
    const auto symbol = loadUnaligned<Elf64_Sym>(&symbols[number * sizeof(Elf64_Sym)]);
    const char* name = elf_strptr(elf_.get(), headerOf(sections_.at(".symtab")).sh_link, symbol.st_name);
    if (name != nullptr && name == function) return number << kSymbolShift;
  }
  return 0;
}

std::vector<std::string> Cubin::plainVariables() const {
  std::set<std::uint64_t> relocated;
  for (const auto& [prefix, step] : kRelocationTables) {
    for (ByteView rest = section(std::string(prefix) + ".nv.global.init"); rest.size() >= step;
         rest = rest.subspan(step))
      relocated.insert(loadUnaligned<Elf64_Rel>(rest.data()).r_offset);
  }
  std::vector<std::string> names;
  forEachSymbol([&](const char* name, const Elf64_Sym& symbol) {
    const auto address = relocated.lower_bound(symbol.st_value);
    const bool plain = address == relocated.end() || *address - symbol.st_value >= symbol.st_size;
    if (symbol.st_size > 0 &&
        (symbol.st_shndx == indexOf(".nv.global") || (symbol.st_shndx == indexOf(".nv.global.init") && plain)))
      names.emplace_back(name);
  });
  return names;
}

std::map<std::string, std::uint64_t> Cubin::variables() const {
  std::map<std::string, std::uint64_t> sizes;
  forEachSymbol([&](const char* name, const Elf64_Sym& symbol) {
    for (const char* home : {".nv.global", ".nv.global.init", ".nv.constant3"}) {
      if (symbol.st_size > 0 && symbol.st_shndx == indexOf(home)) sizes[name] = symbol.st_size;
    }
  });
  return sizes;
}

std::map<std::string, std::vector<Range>> Cubin::kernels() const {
  std::map<std::string, std::vector<Range>> all;
  forEachSymbol([&](const char* name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kEntryFlag) != 0)
      all[name] = parametersIn(section(std::string(".nv.info.") + name));
  });
  return all;
}

std::vector<std::string> Cubin::deviceFunctions() const {
  std::vector<std::string> names;
  forEachSymbol([&](const char* name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kEntryFlag) == 0) names.emplace_back(name);
  });
  return names;
}

void Cubin::forEachSymbol(const std::function<void(const char*, const Elf64_Sym&)>& visit) const {
  for (ByteView rest = section(".symtab"); rest.size() >= sizeof(Elf64_Sym); rest = rest.subspan(sizeof(Elf64_Sym))) {
    const auto symbol = loadUnaligned<Elf64_Sym>(rest.data());
    if (const char* name = elf_strptr(elf_.get(), headerOf(sections_.at(".symtab")).sh_link, symbol.st_name))
      visit(name, symbol);
  }
}

std::size_t Cubin::indexOf(const char* section) const {
  return sections_.contains(section) ? elf_ndxscn(sections_.at(section)) : SIZE_MAX;
}

// Every function starts at address 0, until each is moved to a place that its symbol's number gives.
void Cubin::separateFunctions(const std::string& table) const {
  const std::span<std::uint8_t> lines = section(table);
  for (const auto& [prefix, step] : kRelocationTables) {
    for (ByteView rest = section(prefix + table); rest.size() >= step; rest = rest.subspan(step)) {
      Elf64_Rela entry{};
      std::memcpy(&entry, rest.data(), step);
      if (entry.r_offset >= lines.size() || lines.size() - entry.r_offset < sizeof(Dwarf_Addr)) continue;
      const Dwarf_Addr address = loadUnaligned<Dwarf_Addr>(&lines[entry.r_offset]) + entry.r_addend +
                                 (ELF64_R_SYM(entry.r_info) << kSymbolShift);
      std::memcpy(&lines[entry.r_offset], &address, sizeof address);
    }
  }
}

Cubin::Lines Cubin::readLines(const std::string& table) {
  const auto usual = sections_.find(".debug_line");
  const auto wanted = sections_.find(table);
  if (usual == sections_.end() || wanted == sections_.end()) return {};
  separateFunctions(table);
  // libdw reads only the table of the usual name.
  swapNames(usual->second, wanted->second);
  Dwarf* dwarf = readers_.emplace_back(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end).get();
  swapNames(usual->second, wanted->second);

  Lines rows;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  for (Dwarf_Off at = 0; dwarf_next_lines(dwarf, at, &at, &unit, nullptr, nullptr, &lines, &count) == 0;) {
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Line* line = dwarf_onesrcline(lines, i);
      Dwarf_Addr address = 0;
      dwarf_lineaddr(line, &address);
      std::vector<Position>& row = rows[address] = {};  // of several for one address, the last counts
      for (; line != nullptr && row.size() < kDeepestInlining; line = dwarf_linecontext(lines, line)) {
        dwarf_lineno(line, &row.emplace_back(Position{dwarf_linesrc(line, nullptr, nullptr)}).line);
      }
    }
  }
  return rows;
}

}  // namespace rewarp
