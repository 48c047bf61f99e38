#include "replayer/analysis/source_outline.h"

#include <algorithm>
#include <cctype>

namespace rewarp {
namespace {

struct SourceToken {
  std::string_view text;
  SourceOutline::Position at;
};

bool isOfWord(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The length of the word, number, literal or single mark that the text starts with.
std::size_t lengthOfToken(std::string_view text) {
  std::size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  if (text.starts_with("::")) return 2;
  const bool isNumber = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (isOfWord(text[0]) && end < text.size() && (isOfWord(text[end]) || (isNumber && text[end] == '\''))) ++end;
  return end;
}

// Without comments and the preprocessor's lines.
std::vector<SourceToken> tokensOfSource(const std::vector<std::string>& lines) {
  std::vector<SourceToken> tokens;
  bool inComment = false;
  bool inDirective = false;
  for (std::uint32_t number = 0; number < lines.size(); ++number) {
    const std::string_view line = lines[number];
    for (std::size_t at = 0; at < line.size();) {
      const std::string_view rest = line.substr(at);
      if (inComment || rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", inComment ? 0 : 2);
        inComment = end == std::string_view::npos;
        at += inComment ? rest.size() : end + 2;
        continue;
      }
      if (rest.starts_with("//")) break;
      const std::size_t length = lengthOfToken(rest);
      inDirective |= rest[0] == '#';
      if (rest[0] != ' ' && !inDirective)
        tokens.push_back({rest.substr(0, length), {number + 1, static_cast<std::uint32_t>(at + 1)}});
      at += length;
    }
    inDirective &= line.ends_with('\\');
  }
  return tokens;
}

class OutlineParser {
 public:
  using Statement = SourceOutline::Statement;
  using Kind = Statement::Kind;

  explicit OutlineParser(std::vector<SourceToken> tokens) : tokens_(std::move(tokens)) {}

  Statement parseFile() {
    Statement file{Kind::Block, {}, {UINT32_MAX, 0}};
    while (!atEnd()) {
      if (!accept("}")) file.children.push_back(parseStatement());
    }
    return file;
  }

 private:
  // Past this the rest of the file is given up, to spare the stack.
  static constexpr unsigned kDeepestNesting = 200;

  bool atEnd() const { return next_ >= tokens_.size(); }
  std::string_view peek(std::size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead].text : std::string_view();
  }
  bool accept(std::string_view text) {
    const bool isNext = peek() == text;
    next_ += isNext ? 1 : 0;
    return isNext;
  }
  SourceOutline::Position here() const { return atEnd() ? behindLast() : tokens_[next_].at; }
  SourceOutline::Position behindLast() const {
    const SourceToken& last = tokens_[std::min(next_, tokens_.size()) - 1];
    return {last.at.line, static_cast<std::uint32_t>(last.at.column + last.text.size())};
  }

  void parseHead(Statement& statement) {
    statement.firstOfHead = behindLast().line;
    accept("constexpr");
    for (int depth = accept("(") ? 1 : 0; depth > 0 && !atEnd(); ++next_) depth += (peek() == "(") - (peek() == ")");
    statement.lastOfHead = behindLast().line;
  }

  Statement parseList(Kind kind) {
    Statement list{kind, here(), {}};
    const std::size_t before = semicolons_;
    accept("{");
    while (!atEnd() && !accept("}")) {
      list.children.push_back(parseStatement());
    }
    list.hasStatements = semicolons_ > before;
    list.end = behindLast();
    return list;
  }

  // To its semicolon, or to the brace that ends a definition.
  void parsePlain(Statement& statement) {
    for (int depth = 0; !atEnd() && peek() != "}";) {
      if (peek() == "{") {
        statement.children.push_back(parseList(Kind::Body));
        const bool goesOn = peek().size() == 1 && std::string_view(";,.()>{").find(peek()) != std::string_view::npos;
        if (depth <= 0 && !goesOn) return;
        continue;
      }
      depth += (peek() == "(") - (peek() == ")");
      if (tokens_[next_++].text != ";") continue;
      ++semicolons_;
      return;
    }
  }

  void skipLabels() {
    while (peek() == "case" || (peek(1) == ":" && isOfWord(peek()[0])) || peek() == "_Pragma") {
      const std::string_view last = peek() == "_Pragma" ? ")" : ":";
      while (!atEnd() && tokens_[next_++].text != last) {
      }
    }
  }

  Statement parseStatement() {
    if (++depth_ > kDeepestNesting) next_ = tokens_.size();
    skipLabels();
    Statement statement{Kind::Plain, here(), {}};
    if (peek() == "{") {
      statement = parseList(Kind::Block);
    } else if (accept("if") || accept("switch")) {
      statement.kind = Kind::Branch;
      parseHead(statement);
      statement.children.push_back(parseStatement());
      if (accept("else")) statement.children.push_back(parseStatement());
    } else if (accept("for") || accept("while")) {
      statement.kind = Kind::Loop;
      parseHead(statement);
      statement.children.push_back(parseStatement());
    } else if (accept("do")) {
      statement.kind = Kind::Loop;
      statement.children.push_back(parseStatement());
      accept("while");
      parseHead(statement);
      accept(";");
    } else {
      if (peek() == "break" || peek() == "continue") statement.kind = Kind::Leave;
      if (peek() == "return") statement.kind = Kind::Return;
      parsePlain(statement);
    }
    statement.end = behindLast();
    --depth_;
    return statement;
  }

  std::vector<SourceToken> tokens_;
  std::size_t next_ = 0;
  std::size_t semicolons_ = 0;
  unsigned depth_ = 0;
};

// Of the children on that line, the last that begins at or before the column, or else the first.
const SourceOutline::Statement* childAt(const SourceOutline::Statement& parent, SourceOutline::Position at) {
  using Kind = SourceOutline::Statement::Kind;
  const SourceOutline::Statement* found = nullptr;
  for (const SourceOutline::Statement& child : parent.children) {
    if (at.line < child.begin.line || at.line > child.end.line) continue;
    const bool isInside = child.begin <= at && at < child.end;
    // What is beside a lambda is not in it, and a condition is not in the braces that open on its line.
    if (child.kind == Kind::Body && (!isInside || !child.hasStatements)) continue;
    if (child.kind == Kind::Block && !parent.isList() && !isInside && child.begin.line != child.end.line) continue;
    if (found == nullptr || child.begin <= at) found = &child;
  }
  return found;
}

}  // namespace

SourceOutline::SourceOutline(std::string file, const std::vector<std::string>& lines)
    : file_(std::move(file)), lines_(lines), root_(OutlineParser(tokensOfSource(lines)).parseFile()) {}

std::vector<const SourceOutline::Statement*> SourceOutline::pathTo(Position at) const {
  std::vector<const Statement*> path;
  for (const Statement* inner = childAt(root_, at); inner != nullptr; inner = childAt(*inner, at)) {
    if (inner->kind == Statement::Kind::Body) path.clear();
    path.push_back(inner);
  }
  // A last block has the position on one of its braces.
  while (!path.empty() && path.back()->isList()) path.pop_back();
  if (!path.empty() && path.front()->kind != Statement::Kind::Body) path.clear();
  return path;
}

std::string_view SourceOutline::textOfLine(std::uint32_t line) const {
  return line - 1 < lines_.size() ? std::string_view(lines_[line - 1]) : std::string_view();
}

}  // namespace rewarp
