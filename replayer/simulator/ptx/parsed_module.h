#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "format/base/bytes.h"
#include "replayer/core/decoding.h"
#include "replayer/simulator/ptx/syntax.h"

namespace rewarp::cpu {

class Lexer;

// A kernel or device function, with its body still as text.
struct Function {
  std::string_view name;
  bool isKernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::uint64_t maxThreads = 0;            // of a block; 0 if the kernel does not say
  std::array<std::uint32_t, 3> cluster{};  // zeros if the kernel does not say
  // Of a kernel with __block_size__, whose launches count clusters and need not give the block's shape. Else zeros.
  std::array<std::uint32_t, 3> fixedBlock{};
  std::string_view body;

  bool isDefined() const { return body.data() != nullptr; }
};

// The PTX of one loaded image, read as far as it lies outside functions: its symbols, and each body as text. Most
// kernels of a library are never launched, so bodies are left for the linker.
class ParsedModule {
 public:
  // Its index among `symbols()` stands for a variable or function.
  struct Symbol {
    std::uint32_t unit = 0;
    std::optional<Variable> variable;
    std::optional<Function> function;
  };

  using Sections = std::multimap<std::string_view, std::string_view>;

  // `parts` is one image, or the fatbins of a program built with -rdc. Each gives its newest PTX that a GPU of that
  // architecture (90 for sm_90) can run. Never throws for bad code: see `problem`.
  ParsedModule(const std::vector<ByteView>& parts, std::uint32_t architecture, Decoding decoding = Decoding::Plain);
  ParsedModule(const ParsedModule&) = delete;

  // These two are null if the module defines no such thing.
  const Function* findFunction(std::string_view name) const;
  const Variable* findVariable(std::string_view name) const;
  // Of the PTX; 0 if there is none.
  std::uint32_t architecture() const { return architecture_; }

  // Why the PTX cannot be read, or empty.
  const std::string& problem() const { return problem_; }
  Decoding decoding() const { return decoding_; }
  bool isWatched() const { return decoding_ != Decoding::Plain; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  // The unit's own definition, or else another's, or else its declaration.
  std::optional<std::uint32_t> resolve(std::uint32_t unit, std::string_view name) const;
  std::optional<std::uint32_t> findDefinition(std::string_view name) const;
  std::string_view fileName(std::uint32_t unit, std::uint64_t file) const;
  std::uint32_t unitCount() const { return units_.size(); }
  // The text between the braces of each .section, by its name.
  const Sections& sections(std::uint32_t unit) const { return units_.at(unit).sections; }
  // The text so far behind a label of the section .debug_str; empty if there is none.
  std::string debugString(std::uint32_t unit, std::string_view label, std::uint64_t offset) const;

 private:
  // One PTX file.
  struct Unit {
    std::string text;
    std::unordered_map<std::string_view, std::uint32_t> symbols;
    std::unordered_map<std::uint64_t, std::string> files;
    Sections sections;
    mutable std::unordered_map<std::string_view, std::string> debugStrings;  // read on first use
  };

  void index(Unit& unit);
  void indexDirective(Unit& unit, Lexer& lexer);
  void define(Unit& unit, Symbol symbol, bool visible);

  std::deque<Unit> units_;
  std::vector<Symbol> symbols_;
  std::unordered_map<std::string_view, std::uint32_t> definitions_;  // of all units
  std::uint32_t architecture_ = 0;
  Decoding decoding_;
  std::string problem_;
  mutable std::mutex debugStringsMutex_;
};

// Where each lies when they are packed, and then the size of all.
std::vector<std::uint32_t> offsetsOf(const std::vector<Variable>& parameters);

}  // namespace rewarp::cpu
