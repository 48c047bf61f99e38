#include "recorder/supervisor/symbolizer.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <utility>

namespace rewarp {

class Symbolizer::Object {
 public:
  explicit Object(const std::string& path) {
    static const Dwfl_Callbacks callbacks{
        nullptr,
        [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) { return -1; },
        dwfl_offline_section_address, nullptr};
    session_.reset(dwfl_begin(&callbacks));
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    // libdw searches symbols linearly, which takes seconds in a framework's libraries.
    for (int i = 0, count = module_ == nullptr ? 0 : dwfl_module_getsymtab(module_); i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* name = dwfl_module_getsym_info(module_, i, &symbol, &address, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
        functions_.push_back({address, symbol.st_size, name});
      }
    }
    std::ranges::sort(functions_, {}, &Function::address);
  }

  void name(schema::Frame::Builder frame) {
    const std::uint64_t address = frame.getAddress();
    const auto next = std::ranges::upper_bound(functions_, address, {}, &Function::address);
    if (next != functions_.begin() && address - next[-1].address < next[-1].size) frame.setFunction(next[-1].name);

    Dwfl_Line* entry = module_ == nullptr ? nullptr : dwfl_module_getsrc(module_, address);
    int line = 0;
    if (const char* file =
            entry == nullptr ? nullptr : dwfl_lineinfo(entry, nullptr, &line, nullptr, nullptr, nullptr)) {
      frame.setFile(file);
      frame.setLine(line);
      useOutermostCall(frame);
    }
  }

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t size;
    const char* name;
  };

  // The line table speaks of the innermost inlined function, often one of CUDA's headers. The symbol names the outer.
  void useOutermostCall(schema::Frame::Builder frame) {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = dwfl_module_addrdie(module_, frame.getAddress(), &bias);
    Dwarf_Files* files = nullptr;
    if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;
    Dwarf_Die* scopes = nullptr;
    int count = dwarf_getscopes(unit, frame.getAddress() - bias, &scopes);
    if (count <= 0) return;
    Dwarf_Die innermost = scopes[0];
    std::free(std::exchange(scopes, nullptr));
    count = dwarf_getscopes_die(&innermost, &scopes);
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; ++i) {
      Dwarf_Attribute attribute;
      Dwarf_Word file = 0;
      Dwarf_Word line = 0;
      if (dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_file, &attribute), &file) != 0 ||
          dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_line, &attribute), &line) != 0) {
        continue;
      }
      // A thread's function is inlined into the standard library's.
      const char* path = dwarf_filesrc(files, file, nullptr, nullptr);
      if (path != nullptr && std::string_view(path).find("/include/c++/") == std::string_view::npos) {
        frame.setFile(path);
        frame.setLine(line);
      }
    }
    std::free(scopes);
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::vector<Function> functions_;
};

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

void Symbolizer::name(schema::Frame::Builder frame) {
  const std::string path = text(frame.getObject());
  std::unique_ptr<Object>& object = objects_[path];
  if (!object) object = std::make_unique<Object>(path);
  object->name(frame);
}

}  // namespace rewarp
