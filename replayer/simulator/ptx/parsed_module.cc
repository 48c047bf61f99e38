#include "replayer/simulator/ptx/parsed_module.h"

#include <kj/encoding.h>

#include <algorithm>

#include "format/base/error.h"
#include "format/code/newer_code.h"
#include "replayer/simulator/ptx/cubin_text.h"
#include "replayer/simulator/ptx/parser.h"

namespace rewarp::cpu {
namespace {

std::array<std::uint32_t, 3> parseShape(Lexer& lexer) {
  std::array<std::uint32_t, 3> shape = {1, 1, 1};
  for (std::uint32_t& extent : shape) {
    extent = std::min<std::uint64_t>(parseInteger(lexer), UINT16_MAX);
    if (!lexer.accept(",")) break;
  }
  return shape;
}

Function parseFunction(Lexer& lexer) {
  Function function;
  function.isKernel = lexer.next() == ".entry";
  readAttributes(lexer);
  function.results = parseParameters(lexer);
  function.name = lexer.expect(Lexer::Kind::Name, "the name of a function");
  function.parameters = parseParameters(lexer);
  bool blocksAreClusters = false;
  while (lexer.kind() == Lexer::Kind::Directive) {
    const std::string_view directive = lexer.next();
    blocksAreClusters |= directive == ".blocksareclusters";
    if (directive == ".pragma") lexer.skipPast(";");
    if (lexer.kind() != Lexer::Kind::Number) continue;
    const auto shape = parseShape(lexer);
    if (directive.ends_with("ntid")) function.maxThreads = std::uint64_t{shape[0]} * shape[1] * shape[2];
    if (directive == ".reqnctapercluster") function.cluster = shape;
    if (directive == ".reqntid") function.fixedBlock = shape;
  }
  if (!blocksAreClusters) function.fixedBlock = {};
  if (!lexer.accept(";")) function.body = lexer.skipBraces();
  return function;
}

bool isDefinition(const ParsedModule::Symbol& symbol) {
  return symbol.variable ? !symbol.variable->external : symbol.function->isDefined();
}

std::string ptxOf(const CodeForm* form) {
  if (form == nullptr) return {};
  Bytes code = form->unpack();
  if (code.empty()) throw BadPtx("its code does not decompress");
  return form->isPtx ? std::string(code.begin(), std::ranges::find(code, 0)) : ptxInCubin(std::move(code));
}

std::string ptxIn(ByteView image, std::uint32_t device) {
  std::vector<CodeForm> forms = codeForms(image);
  const std::uint32_t architecture = architectureToPickBy(forms, device);
  std::vector<CodeForm> texts;
  std::ranges::copy_if(forms, std::back_inserter(texts), &CodeForm::isPtx);
  const CodeForm* const text = formFor(texts, architecture);
  const CodeForm* const ran = formFor(forms, architecture);
  if (text == nullptr) return ptxOf(ran);
  // Beside code for sm_90a, the PTX for plain sm_90 often has only a trap where that has wgmma.
  if (ran->exact && !text->exact) {
    if (std::string kept = ptxOf(ran); !kept.empty()) return kept;
  }
  return ptxOf(text);
}

}  // namespace

ParsedModule::ParsedModule(const std::vector<ByteView>& parts, std::uint32_t architecture, Decoding decoding)
    : decoding_(decoding) {
  try {
    for (const ByteView part : parts) {
      std::string text = ptxIn(part, architecture);
      if (text.empty()) continue;
      architecture_ = std::max(architecture_, ptxForm(bytesOfText(text)).architecture);
      units_.emplace_back().text = std::move(text);
      index(units_.back());
    }
  } catch (const BadPtx& error) {
    problem_ = error.what();
  }
}

void ParsedModule::index(Unit& unit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  Lexer lexer(std::string_view(unit.text).substr(unit.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  const auto number = static_cast<std::uint32_t>(units_.size() - 1);
  while (lexer.kind() != Lexer::Kind::End) {
    const bool external = lexer.accept(".extern");
    const bool visible = lexer.accept(".visible") || lexer.accept(".weak") || lexer.accept(".common");
    if (lexer.peek() == ".entry" || lexer.peek() == ".func") {
      Function function = parseFunction(lexer);
      const bool isKernel = function.isKernel;
      define(unit, {number, std::nullopt, std::move(function)}, visible || isKernel);
    } else if (atDeclaration(lexer)) {
      for (Variable& variable : parseDeclaration(lexer)) {
        variable.external = external;
        define(unit, {number, std::move(variable), std::nullopt}, visible);
      }
    } else {
      indexDirective(unit, lexer);
    }
  }
}

void ParsedModule::indexDirective(Unit& unit, Lexer& lexer) {
  const std::string_view directive = lexer.expect(Lexer::Kind::Directive, "a directive");
  if (directive == ".file") {
    const std::uint64_t file = parseInteger(lexer);
    const std::string_view quoted = lexer.expect(Lexer::Kind::String, "the name of a file");
    // nvcc writes each byte that is not ASCII in octal.
    unit.files[file] = kj::decodeCEscape(kj::arrayPtr(quoted.data() + 1, quoted.size() - 2)).cStr();
    while (lexer.accept(",")) lexer.next();
  } else if (directive == ".section") {
    const std::string_view name = lexer.next();
    unit.sections.emplace(name, lexer.skipBraces());
  } else if (directive == ".alias") {
    const std::string_view alias = lexer.expect(Lexer::Kind::Name, "a name");
    lexer.expect(",");
    const auto original = unit.symbols.find(lexer.peek());
    if (original == unit.symbols.end()) lexer.fail("a function");
    const std::uint32_t symbol = original->second;
    unit.symbols[alias] = symbol;
    lexer.skipPast(";");
  } else if (directive == ".pragma") {
    lexer.skipPast(";");
  } else if (directive == ".version" || directive == ".target" || directive == ".address_size") {
    for (lexer.next(); lexer.accept(",");) lexer.next();
  } else {
    throw BadPtx(fmt::format("it has the directive {}", directive.substr(0, 60)));
  }
}

void ParsedModule::define(Unit& unit, Symbol symbol, bool visible) {
  const std::string_view name = symbol.variable ? symbol.variable->name : symbol.function->name;
  const bool defines = isDefinition(symbol);
  const auto [entry, isNew] = unit.symbols.try_emplace(name, symbols_.size());
  if (isNew) symbols_.emplace_back();
  if (isNew || defines) symbols_[entry->second] = std::move(symbol);
  // Of weak definitions the first counts, for all units.
  if (defines && visible) entry->second = definitions_.try_emplace(name, entry->second).first->second;
}

std::optional<std::uint32_t> ParsedModule::resolve(std::uint32_t unit, std::string_view name) const {
  const auto own = units_.at(unit).symbols.find(name);
  if (own == units_[unit].symbols.end()) return std::nullopt;
  const auto other = definitions_.find(name);
  return isDefinition(symbols_[own->second]) || other == definitions_.end() ? own->second : other->second;
}

std::optional<std::uint32_t> ParsedModule::findDefinition(std::string_view name) const {
  for (std::uint32_t unit = 0; unit < units_.size(); ++unit) {
    if (const auto found = resolve(unit, name); found && isDefinition(symbols_[*found])) return found;
  }
  return std::nullopt;
}

const Function* ParsedModule::findFunction(std::string_view name) const {
  const auto found = findDefinition(name);
  return found && symbols_[*found].function ? &*symbols_[*found].function : nullptr;
}

const Variable* ParsedModule::findVariable(std::string_view name) const {
  const auto found = findDefinition(name);
  return found && symbols_[*found].variable ? &*symbols_[*found].variable : nullptr;
}

std::string_view ParsedModule::fileName(std::uint32_t unit, std::uint64_t file) const {
  const auto found = units_.at(unit).files.find(file);
  return found == units_[unit].files.end() ? std::string_view() : std::string_view(found->second);
}

std::string ParsedModule::debugString(std::uint32_t unit, std::string_view label, std::uint64_t offset) const {
  const std::lock_guard lock(debugStringsMutex_);
  auto& strings = units_.at(unit).debugStrings;
  const auto section = units_[unit].sections.find(".debug_str");
  if (strings.empty() && section != units_[unit].sections.end()) {
    std::string* current = &strings[{}];
    for (Lexer lexer(section->second); lexer.kind() != Lexer::Kind::End;) {
      if (lexer.kind() == Lexer::Kind::Name) current = &strings[lexer.peek()];
      if (lexer.kind() == Lexer::Kind::Number) {
        current->push_back(static_cast<char>(parseInteger(lexer)));
      } else {
        lexer.next();
      }
    }
  }
  const std::string& text = strings[label];
  return text.c_str() + std::min<std::size_t>(offset, text.size());
}

std::vector<std::uint32_t> offsetsOf(const std::vector<Variable>& parameters) {
  std::vector<std::uint32_t> offsets;
  std::uint64_t end = 0;
  for (const Variable& parameter : parameters) {
    offsets.push_back(roundUp(end, parameter.alignment));
    end = std::min<std::uint64_t>(offsets.back() + parameter.size, INT32_MAX);
  }
  offsets.push_back(end);
  return offsets;
}

}  // namespace rewarp::cpu
