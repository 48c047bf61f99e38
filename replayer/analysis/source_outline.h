#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace rewarp {

// The statements of a C++ source file, and how they nest.
//
// An optimised kernel no longer shows where a statement could be put: loops are unrolled, and branches merged or turned
// round. The source does. This reads it by brackets, semicolons and a few keywords, with no preprocessor, so any text
// gives some outline. Declarations count as statements, and what a macro hides is not seen.
class SourceOutline {
 public:
  struct Position {
    std::uint32_t line = 0;  // both count from 1
    std::uint32_t column = 0;

    auto operator<=>(const Position&) const = default;
  };

  struct Statement {
    enum class Kind : std::uint8_t {
      Plain,   // its children are the bodies that it holds, as a function's definition or a lambda does
      Body,    // braces inside a plain statement
      Block,   // other braces
      Branch,  // `if` and `switch`
      Loop,
      Leave,  // `break` and `continue`
      Return,
    };

    Kind kind{};
    Position begin;
    Position end;  // behind its last character
    // The lines of a branch's or loop's condition.
    std::uint32_t firstOfHead = 0;
    std::uint32_t lastOfHead = 0;
    std::vector<Statement> children{};
    bool hasStatements = false;  // of braces: they are not those of an initialiser

    bool isList() const { return kind == Kind::Body || kind == Kind::Block; }
  };

  // The lines must outlive it.
  SourceOutline(std::string file, const std::vector<std::string>& lines);

  const std::string& file() const { return file_; }
  // From the body of the function that holds the position to the innermost statement there. Empty if there is none.
  std::vector<const Statement*> pathTo(Position at) const;
  // Empty if there is no such line.
  std::string_view textOfLine(std::uint32_t line) const;

 private:
  std::string file_;
  const std::vector<std::string>& lines_;
  Statement root_;
};

}  // namespace rewarp
