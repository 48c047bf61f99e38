#include "replayer/debug/members.h"

#include <unordered_set>

#include "format/base/numbers.h"

namespace rewarp::debug {
namespace {

using Member = DataType::Member;
using MemberPath = std::vector<const Member*>;

constexpr std::size_t kDeepestBases = 256;
constexpr std::size_t kBytesOutsideMemory = 16;

// The way to a member through bases and anonymous members. One of a class hides those of its bases.
template <class Wanted>
bool findPath(const DataType& type, const Wanted& isWanted, MemberPath& path,
              std::unordered_set<const DataType*>& seen) {
  if (path.size() > kDeepestBases || !seen.insert(&type).second) return false;
  if (const auto own = std::ranges::find_if(type.members, isWanted); own != type.members.end()) {
    path.push_back(&*own);
    return true;
  }
  for (const Member::Role role : {Member::Role::Anonymous, Member::Role::Base, Member::Role::VirtualBase}) {
    for (const Member& member : type.members) {
      if (member.role != role) continue;
      path.push_back(&member);
      if (findPath(member.type->plain(), isWanted, path, seen)) return true;
      path.pop_back();
    }
  }
  return false;
}

template <class Wanted>
MemberPath pathTo(const DataType& type, const Wanted& isWanted) {
  MemberPath path;
  std::unordered_set<const DataType*> seen;
  findPath(type, isWanted, path, seen);
  return path;
}

Value memberOutsideMemory(const Value& object, const Member& member, ValueType type) {
  std::array<std::uint8_t, 2 * kBytesOutsideMemory> bytes{};
  copyBytes(bytesOf(object.highBits), copyBytes(bytesOf(object.bits), bytes.data()));
  if (member.offset >= kBytesOutsideMemory || type.size() > kBytesOutsideMemory ||
      type.plain()->kind == DataType::Kind::Array)
    return Value::unavailable(type, "not in memory", member.name);
  const ByteView own = ByteView(bytes).subspan(member.offset);
  if (member.bitCount != 0 && type.isScalar()) return bitFieldIn(own, type, member.firstBit, member.bitCount);
  Value value = Value::fromBytes(type, own);
  value.highBits = loadUnaligned<std::uint64_t>(&own[sizeof value.bits]);
  return value;
}

}  // namespace

const DataType* structOf(const Value& value) {
  const DataType* type = value.count ? nullptr : value.type.plain();
  return type != nullptr && type->hasMembers() ? type : nullptr;
}

Value memberAt(const Scope& scope, const Value& object, const Member& member) {
  const ValueType type = ValueType::of(*member.type);
  if (object.whyUnavailable != nullptr)
    return referent(scope, Value::unavailable(type, object.whyUnavailable, object.variable));
  if (member.role == Member::Role::VirtualBase && object.mayBeBase)
    return Value::unavailable(type, "a virtual base, whose place DWARF does not give", member.type->plain().name);
  Value value =
      object.address ? Value::at(type, *object.address + member.offset) : memberOutsideMemory(object, member, type);
  if (value.variable.empty()) value.variable = member.name;
  value.firstBit = value.address ? member.firstBit : 0;
  value.bitCount = value.address ? member.bitCount : 0;
  value.mayBeBase = member.role >= Member::Role::Base;
  return referent(scope, value);
}

std::optional<Value> findMember(const Scope& scope, const Value& object, const std::string& name) {
  const DataType* type = structOf(object);
  if (type == nullptr) return std::nullopt;
  if (const auto place = name.starts_with('$') ? parseNumber(name.substr(1)) : std::nullopt)
    return *place < type->members.size() ? std::optional(memberAt(scope, object, type->members[*place])) : std::nullopt;
  const MemberPath path = pathTo(*type, [&](const Member& member) { return member.name == name; });
  if (path.empty()) return std::nullopt;
  Value value = object;
  for (const Member* member : path) value = memberAt(scope, value, *member);
  return value;
}

Value memberNamed(const Scope& scope, const Value& object, const std::string& name) {
  if (const auto member = findMember(scope, object, name)) return *member;
  if (object.type.source == nullptr)
    fail(Status::Usage, "{} has no member {}. Only a build with -G gives the types of structs", object.typeName(),
         name);
  fail(Status::Usage, "{} has no member {}: see `ptype`", object.typeName(), name);
}

Value referent(const Scope& scope, const Value& value) {
  if (value.count || value.type.plain() == nullptr || value.type.plain()->kind != DataType::Kind::Reference)
    return value;
  const ValueType type = value.type.pointee();
  Value object = value.whyUnavailable != nullptr ? Value::unavailable(type, value.whyUnavailable, value.variable)
                                                 : Value::at(type, scope.load(value).bits);
  object.declared = value.type.source;
  object.variable = value.variable;
  object.mayBeBase = true;
  return object;
}

Value bitFieldIn(ByteView bytes, ValueType type, unsigned firstBit, unsigned bitCount) {
  std::uint64_t bits = 0;
  for (unsigned bit = 0; bit < bitCount; ++bit)
    bits |= std::uint64_t{bytes[(firstBit + bit) / 8] >> (firstBit + bit) % 8 & 1U} << bit;
  // An enum's field has a sign only if one of its values needs it.
  const auto isNegative = [](const DataType::Enumerator& enumerator) { return enumerator.value < 0; };
  const bool isSigned = type.isSigned() && (type.plain()->kind != DataType::Kind::Enum ||
                                            std::ranges::any_of(type.plain()->enumerators, isNegative));
  if (isSigned && (bits >> (bitCount - 1) & 1) != 0) bits |= UINT64_MAX << (bitCount - 1);
  return {type, bits};
}

std::optional<std::uint64_t> offsetOfBase(const DataType& derived, const DataType& base) {
  const MemberPath path = pathTo(derived, [&](const Member& member) {
    return member.role >= Member::Role::Base && &member.type->plain() == &base;
  });
  if (path.empty()) return std::nullopt;
  std::uint64_t offset = 0;
  for (const Member* member : path) {
    if (member->role == Member::Role::VirtualBase)
      fail(Status::Usage, "{} is a virtual base, whose place DWARF does not give", base.name);
    offset += member->offset;
  }
  return offset;
}

}  // namespace rewarp::debug
