// The kept PTX has a zero for each line end and no .loc. Two DWARF tables give each machine instruction its line of PTX
// and its line of source, so joining them by address gives the .loc back.
#include "replayer/cpu/ptx/cubin_text.h"

#include <elfutils/libdw.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <map>
#include <memory>

namespace rewarp::cpu {
namespace {

using Sections = std::map<std::string_view, Elf_Scn*>;
using OwnedDwarf = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

constexpr std::size_t kDeepestInlining = 16;
constexpr int kLongestPath = 4096;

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

Sections sectionsOf(Elf* elf) {
  Sections sections;
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    const char* name = elf_strptr(elf, names, headerOf(section).sh_name);
    if (name != nullptr) sections.emplace(name, section);
  }
  return sections;
}

std::span<std::uint8_t> contentOf(const Sections& sections, const std::string& name) {
  const auto found = sections.find(name);
  const Elf_Data* data = found == sections.end() ? nullptr : elf_getdata(found->second, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<std::uint8_t*>(data->d_buf), data->d_size};
}

// Every function starts at address 0, until each is moved to a place that its symbol's number gives.
void separateFunctions(const Sections& sections, const std::string& table) {
  const std::span<std::uint8_t> lines = contentOf(sections, table);
  for (const auto& [prefix, step] : {std::pair(".rel", sizeof(Elf64_Rel)), std::pair(".rela", sizeof(Elf64_Rela))}) {
    for (ByteView rest = contentOf(sections, prefix + table); rest.size() >= step; rest = rest.subspan(step)) {
      Elf64_Rela entry{};
      std::memcpy(&entry, rest.data(), step);
      if (entry.r_offset >= lines.size() || lines.size() - entry.r_offset < sizeof(Dwarf_Addr)) continue;
      const Dwarf_Addr address =
          loadUnaligned<Dwarf_Addr>(&lines[entry.r_offset]) + entry.r_addend + (ELF64_R_SYM(entry.r_info) << 32);
      std::memcpy(&lines[entry.r_offset], &address, sizeof address);
    }
  }
}

struct LineRow {
  Dwarf_Lines* table;
  Dwarf_Line* line;

  int number() const {
    int value = 0;
    dwarf_lineno(line, &value);
    return value;
  }
};

// Of several rows for one address, the last counts.
std::map<Dwarf_Addr, LineRow> rowsOf(Dwarf* dwarf) {
  std::map<Dwarf_Addr, LineRow> rows;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* table = nullptr;
  std::size_t count = 0;
  for (Dwarf_Off at = 0; dwarf_next_lines(dwarf, at, &at, &unit, nullptr, nullptr, &table, &count) == 0;) {
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Addr address = 0;
      dwarf_lineaddr(dwarf_onesrcline(table, i), &address);
      rows[address] = {table, dwarf_onesrcline(table, i)};
    }
  }
  return rows;
}

class Locations {
 public:
  Locations(Elf* elf, const Sections& sections) {
    const auto source = sections.find(".debug_line");
    const auto ptx = sections.find(".nv_debug_line_sass");
    if (source == sections.end() || ptx == sections.end()) return;
    for (const auto& table : {source, ptx}) separateFunctions(sections, std::string(table->first));
    const OwnedDwarf ofSource(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end);
    // libdw reads only the table of the usual name.
    swapNames(source->second, ptx->second);
    const OwnedDwarf ofPtx(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end);
    const auto sourceRows = rowsOf(ofSource.get());
    for (const auto& [address, row] : rowsOf(ofPtx.get())) {
      const auto after = sourceRows.upper_bound(address);
      if (after == sourceRows.begin() || beforeLine.contains(row.number())) continue;
      beforeLine[row.number()] = directivesFor(std::prev(after)->second);
    }
  }

  std::map<std::int64_t, std::string> beforeLine;  // of PTX, from 1
  std::string files;

 private:
  std::size_t numberOfFile(const char* path) {
    const auto [entry, isNew] = numbers_.try_emplace(path, numbers_.size());
    if (isNew) {
      std::string plain = fmt::format("{:.{}}", path == nullptr ? "" : path, kLongestPath);
      std::ranges::replace_if(plain, [](char c) { return c == '"' || c == '\\'; }, '?');
      files += fmt::format(".file {} \"{}\"\n", entry->second, plain);
    }
    return entry->second;
  }

  std::string directivesFor(LineRow row) {
    std::vector<std::string> positions;
    for (; row.line != nullptr && positions.size() < kDeepestInlining;
         row.line = dwarf_linecontext(row.table, row.line)) {
      positions.push_back(
          fmt::format("{} {} 0", numberOfFile(dwarf_linesrc(row.line, nullptr, nullptr)), row.number()));
    }
    std::string text = fmt::format(".loc {}\n", positions.back());
    for (std::size_t i = positions.size() - 1; i > 0; --i) {
      text += fmt::format(".loc {}, inlined_at {}\n", positions[i - 1], positions[i]);
    }
    return text;
  }

  std::map<const char*, std::size_t> numbers_;
};

}  // namespace

std::string ptxInCubin(Bytes cubin) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(reinterpret_cast<char*>(cubin.data()), cubin.size()),
                                                     elf_end);
  const Sections sections = sectionsOf(elf.get());
  ByteView rest = contentOf(sections, ".nv_debug_ptx_txt");
  if (rest.empty()) return {};
  const Locations locations(elf.get(), sections);
  std::string text;
  int depth = 0;
  bool atStatement = false;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    const std::string line(rest.begin(), std::ranges::find(rest, 0));
    rest = rest.subspan(std::min(line.size() + 1, rest.size()));
    const auto location = locations.beforeLine.find(number);
    if (depth > 0 && atStatement && location != locations.beforeLine.end()) text += location->second;
    text += line + '\n';
    // A .loc may stand only between the statements of a body.
    const std::string_view code = std::string_view(line).substr(0, line.find("//"));
    depth += std::ranges::count(code, '{') - std::ranges::count(code, '}');
    if (const std::size_t last = code.find_last_not_of(" \t\r"); last != std::string_view::npos) {
      atStatement = std::string_view(";:{}").find(code[last]) != std::string_view::npos;
    }
  }
  return text + locations.files;
}

}  // namespace rewarp::cpu
