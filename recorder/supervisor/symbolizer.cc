#include "recorder/supervisor/symbolizer.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "format/model/user_frames.h"

namespace rewarp {

// A function, and where in it the call is made. Each text is null if it is not known.
struct Symbolizer::Scope {
  const char* function = nullptr;
  const char* file = nullptr;
  std::uint32_t line = 0;

  bool isWrapper() const { return file != nullptr && isWrapperHeader(file); }
  void writeTo(schema::Frame::Builder frame) const {
    if (function != nullptr) frame.setFunction(function);
    if (file != nullptr) frame.setFile(file);
    frame.setLine(line);
  }
};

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

  // Innermost first: the functions that were inlined at the address, and last the one that has the symbol.
  const std::vector<Scope>& scopesAt(std::uint64_t address) {
    const auto [entry, isNew] = scopes_.try_emplace(address, 1);
    std::vector<Scope>& scopes = entry->second;
    if (!isNew) return scopes;
    Dwfl_Line* row = module_ == nullptr ? nullptr : dwfl_module_getsrc(module_, address);
    int line = 0;
    if (const char* file = row == nullptr ? nullptr : dwfl_lineinfo(row, nullptr, &line, nullptr, nullptr, nullptr)) {
      scopes.back() = {nullptr, file, static_cast<std::uint32_t>(line)};
      addCallers(address, scopes);
    }
    const auto next = std::ranges::upper_bound(functions_, address, {}, &Function::address);
    if (next != functions_.begin() && address - next[-1].address < next[-1].size)
      scopes.back().function = next[-1].name;
    return scopes;
  }

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t size;
    const char* name;
  };

  // The line table speaks of the innermost inlined function. Each inlined one says where it was called.
  void addCallers(std::uint64_t address, std::vector<Scope>& into) {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
    Dwarf_Files* files = nullptr;
    if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;
    Dwarf_Die* scopes = nullptr;
    int count = dwarf_getscopes(unit, address - bias, &scopes);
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
      const char* path = dwarf_filesrc(files, file, nullptr, nullptr);
      if (path == nullptr) continue;
      const char* symbol = dwarf_formstring(dwarf_attr_integrate(&scopes[i], DW_AT_linkage_name, &attribute));
      into.back().function = symbol != nullptr ? symbol : dwarf_diename(&scopes[i]);
      into.push_back({nullptr, path, static_cast<std::uint32_t>(line)});
    }
    std::free(scopes);
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::vector<Function> functions_;
  std::unordered_map<std::uint64_t, std::vector<Scope>> scopes_;
};

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

Symbolizer::Object& Symbolizer::objectAt(const std::string& path) {
  std::unique_ptr<Object>& object = objects_[path];
  if (!object) object = std::make_unique<Object>(path);
  return *object;
}

// The line is the outermost one, but a thread's function is inlined into the standard library's.
void Symbolizer::name(schema::Frame::Builder frame) {
  const std::vector<Scope>& scopes = objectAt(text(frame.getObject())).scopesAt(frame.getAddress());
  const auto own = std::ranges::find_if_not(scopes.rbegin(), scopes.rend(), &Scope::isWrapper);
  const Scope& place = own != scopes.rend() ? *own : scopes.front();
  Scope{scopes.back().function, place.file, place.line}.writeTo(frame);
}

void Symbolizer::nameSite(capnp::List<schema::Frame>::Reader site, schema::Note::Builder named) {
  std::vector<std::pair<schema::Frame::Reader, const Scope*>> found;
  for (const auto frame : site) {
    const std::vector<Scope>& scopes = objectAt(text(frame.getObject())).scopesAt(frame.getAddress());
    for (const Scope& scope : scopes) {
      if (&scope == &scopes.back() || !scope.isWrapper()) found.emplace_back(frame, &scope);
    }
  }
  auto frames = named.initSite(found.size());
  for (unsigned i = 0; i < found.size(); ++i) {
    frames.setWithCaveats(i, found[i].first);
    if (found[i].first.hasObject()) found[i].second->writeTo(frames[i]);  // a Python frame has its line already
  }
}

}  // namespace rewarp
