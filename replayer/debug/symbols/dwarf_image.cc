#include "replayer/debug/symbols/dwarf_image.h"

#include <elf.h>

#include "replayer/simulator/ptx/parser.h"

namespace rewarp::debug {
namespace {

constexpr unsigned kSymbolShift = 32;
constexpr std::array<std::string_view, 5> kSectionsRead = {".debug_abbrev", ".debug_info", ".debug_loc",
                                                           ".debug_ranges", ".debug_str"};

class SectionAssembler {
 public:
  std::array<Bytes, kSectionsRead.size()> sections;

  void add(Bytes& section, std::string_view text) {
    using Token = cpu::Lexer::Kind;
    for (cpu::Lexer lexer(text); lexer.kind() != Token::End;) {
      if (lexer.kind() == Token::Name) {
        labels_[lexer.next()] = section.size();
        lexer.expect(":");
        continue;
      }
      const std::string_view word = lexer.peek();
      const std::size_t size = word == ".b8" ? 1 : word == ".b16" ? 2 : word == ".b32" ? 4 : word == ".b64" ? 8 : 0;
      if (size == 0) lexer.fail(".b8, .b16, .b32 or .b64");
      lexer.next();
      for (bool more = true; more; more = lexer.accept(",")) addValue(lexer, section, size);
    }
  }

  // Fills in the names. Gives those that are no labels of these sections, in the order of their addresses.
  std::vector<std::string_view> resolve() {
    std::vector<std::string_view> symbols;
    for (const Reference& reference : references_) {
      const auto [label, isNew] = labels_.try_emplace(reference.name, (symbols.size() + 1) << kSymbolShift);
      if (isNew) symbols.push_back(reference.name);
      std::uint8_t* const place = reference.section->data() + reference.at;
      std::uint64_t value = 0;
      std::memcpy(&value, place, reference.size);
      value += reference.subtracts ? -label->second : label->second;
      std::memcpy(place, &value, reference.size);
    }
    return symbols;
  }

 private:
  struct Reference {
    Bytes* section = nullptr;
    std::size_t at = 0;
    std::size_t size = 0;
    std::string_view name;
    bool subtracts = false;
  };

  // A sum of numbers, labels and names of sections, which stand for 0.
  void addValue(cpu::Lexer& lexer, Bytes& section, std::size_t size) {
    std::uint64_t value = 0;
    for (bool more = true; more; more = lexer.accept("+") || lexer.peek() == "-") {
      const bool subtracts = lexer.accept("-");
      if (lexer.kind() == cpu::Lexer::Kind::Name) {
        references_.push_back({&section, section.size(), size, lexer.next(), subtracts});
      } else if (lexer.peek().starts_with(".debug_")) {
        lexer.next();
      } else {
        const std::uint64_t number = cpu::parseInteger(lexer);
        value += subtracts ? -number : number;
      }
    }
    append(section, bytesOf(value).first(size));
  }

  std::unordered_map<std::string_view, std::uint64_t> labels_;
  std::vector<Reference> references_;
};

Bytes elfWith(const std::array<Bytes, kSectionsRead.size()>& sections) {
  Bytes file(sizeof(Elf64_Ehdr));
  std::vector<Elf64_Shdr> headers(1);
  std::string names(1, '\0');
  const auto addHeader = [&](std::string_view name, Elf64_Word type) -> Elf64_Shdr& {
    Elf64_Shdr& header = headers.emplace_back();
    header.sh_name = names.size();
    header.sh_type = type;
    header.sh_offset = file.size();
    header.sh_addralign = 1;
    names.append(name).push_back('\0');
    return header;
  };
  for (std::size_t index = 0; index < sections.size(); ++index) {
    if (sections.at(index).empty()) continue;
    addHeader(kSectionsRead.at(index), SHT_PROGBITS).sh_size = sections.at(index).size();
    append(file, sections.at(index));
  }
  Elf64_Shdr& ofNames = addHeader(".shstrtab", SHT_STRTAB);
  ofNames.sh_size = names.size();
  append(file, bytesOfText(names));
  file.resize(roundUp(file.size(), alignof(Elf64_Shdr)));

  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_type = ET_EXEC;
  header.e_version = EV_CURRENT;
  header.e_ehsize = sizeof header;
  header.e_shoff = file.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = headers.size();
  header.e_shstrndx = headers.size() - 1;
  copyBytes(bytesOf(header), file.data());
  for (const Elf64_Shdr& one : headers) append(file, bytesOf(one));
  return file;
}

}  // namespace

DwarfImage::DwarfImage(const cpu::ParsedModule::Sections& sections) {
  SectionAssembler assembler;
  for (const auto& [name, text] : sections) {
    const std::size_t index = std::ranges::find(kSectionsRead, name) - kSectionsRead.begin();
    if (index < kSectionsRead.size()) assembler.add(assembler.sections.at(index), text);
  }
  symbols_ = assembler.resolve();
  elf = elfWith(assembler.sections);
}

DwarfImage::Symbol DwarfImage::symbolAt(std::uint64_t address) const {
  const std::uint64_t index = (address >> kSymbolShift) - 1;
  if (index >= symbols_.size()) return {};
  return {symbols_[index], address - ((index + 1) << kSymbolShift)};
}

}  // namespace rewarp::debug
