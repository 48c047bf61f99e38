#include "replayer/debug/symbols/data_type.h"

#include <fmt/format.h>

#include <algorithm>

namespace rewarp::debug {
namespace {

using TypeKind = DataType::Kind;
using MemberRole = DataType::Member::Role;

constexpr std::uint64_t kLargestObject = std::uint64_t{1} << 40;
constexpr std::size_t kLongestDefinition = 1000;  // in lines
constexpr std::size_t kDeepestDefinition = 20;

std::string declare(const std::string& type, const std::string& inner) {
  return inner.empty() || inner.find_first_of("*&") == 0 ? type + inner : type + ' ' + inner;
}

std::string besideSuffix(const std::string& inner) {
  return inner.find_first_of("*&") == 0 ? '(' + inner + ')' : inner;
}

// A declaration in its parts, from which a struct's definition is made as well as its name.
struct Declarator {
  std::string qualifiers;
  const DataType* base = nullptr;
  std::string inner;

  Declarator(const DataType& type, std::string name, bool seesThroughTypedefs, bool namesParameters = true)
      : base(&type), inner(std::move(name)) {
    for (; base->target != nullptr && (seesThroughTypedefs || base->kind != TypeKind::Typedef); base = base->target) {
      if (base->kind == TypeKind::Qualifier) {
        qualifiers += base->name + ' ';
      } else if (base->kind == TypeKind::Array) {
        inner = besideSuffix(inner) + (base->count == 0 ? "[]" : fmt::format("[{}]", base->count));
      } else if (base->kind == TypeKind::Function) {
        inner = fmt::format("{}({})", besideSuffix(inner), namesParameters ? parameterList() : "...");
      } else if (base->kind != TypeKind::Typedef) {
        addPointer(base->kind == TypeKind::Pointer ? "*" : "&");
      }
    }
  }

  std::string text() const { return declare(qualifiers + base->name, inner); }

 private:
  void addPointer(const std::string& sign) {
    if (!qualifiers.empty()) qualifiers.pop_back();
    const std::string own = qualifiers.empty() ? sign : sign + ' ' + qualifiers;
    inner = inner.starts_with('[') ? own + inner : declare(own, inner);
    qualifiers.clear();
  }

  std::string parameterList() const {
    std::vector<std::string> names;
    names.reserve(base->parameters.size());
    for (const DataType* parameter : base->parameters) names.push_back(Declarator(*parameter, {}, false, false).text());
    return fmt::to_string(fmt::join(names, ", "));
  }
};

std::string headOf(const DataType& type) {
  std::string head = type.kind == TypeKind::Union ? "union " : "struct ";
  head += type.name;
  const char* separator = " : ";
  for (const DataType::Member& member : type.members) {
    if (member.role < MemberRole::Base) continue;
    head += fmt::format("{}{}{}", separator, member.role == MemberRole::VirtualBase ? "virtual " : "",
                        member.type->spelling());
    separator = ", ";
  }
  return head + " {";
}

void addMembers(const DataType& type, std::size_t depth, std::vector<std::string>& lines) {
  const std::string indent(4 * depth, ' ');
  for (const DataType::Member& member : type.members) {
    if (lines.size() >= kLongestDefinition || depth > kDeepestDefinition) return lines.push_back(indent + "...");
    if (member.role == MemberRole::Anonymous) {
      lines.push_back(indent + (member.type->plain().kind == TypeKind::Union ? "union {" : "struct {"));
      addMembers(member.type->plain(), depth + 1, lines);
      lines.push_back(indent + "};");
    } else if (member.role == MemberRole::Field) {
      lines.push_back(fmt::format("{}{}{};", indent, member.type->spelling(member.name),
                                  member.bitCount == 0 ? "" : fmt::format(" : {}", member.bitCount)));
    }
  }
}

}  // namespace

const DataType& DataType::plain() const {
  const DataType* type = this;
  while (type->kind == Kind::Typedef || type->kind == Kind::Qualifier) type = type->target;
  return *type;
}

std::uint64_t DataType::size() const {
  const DataType& type = plain();
  if (type.kind == Kind::Pointer || type.kind == Kind::Reference) return sizeof(std::uint64_t);
  if (type.kind != Kind::Array) return std::min(type.bytes, kLargestObject);
  const std::uint64_t element = type.target->size();
  return element == 0 || type.count < kLargestObject / element ? type.count * element : kLargestObject;
}

std::string DataType::spelling(const std::string& inner) const { return Declarator(*this, inner, false).text(); }

std::vector<std::string> DataType::definition(const std::string& inner) const {
  const Declarator whole(*this, inner, true);
  const DataType& base = *whole.base;
  if (base.kind == Kind::Enum) {
    std::vector<std::string> items;
    for (const Enumerator& enumerator : base.enumerators) {
      if (items.size() > kLongestDefinition) break;
      items.push_back(items.size() == kLongestDefinition ? "..."
                                                         : fmt::format("{} = {}", enumerator.name, enumerator.value));
    }
    return {declare(fmt::format("{}enum {} {{{}}}", whole.qualifiers, base.name, fmt::join(items, ", ")), whole.inner)};
  }
  if (!base.hasMembers() || base.isDeclaration) return {whole.text()};
  std::vector<std::string> lines = {whole.qualifiers + headOf(base)};
  addMembers(base, 1, lines);
  lines.push_back(declare("}", whole.inner));
  return lines;
}

}  // namespace rewarp::debug
