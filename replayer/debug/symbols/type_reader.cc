#include "replayer/debug/symbols/type_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "format/base/error.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kLongestTypeChain = 256;

const std::map<int, DataType::Kind> kKindOfTag = {{DW_TAG_unspecified_type, DataType::Kind::Void},
                                                  {DW_TAG_ptr_to_member_type, DataType::Kind::Void},
                                                  {DW_TAG_base_type, DataType::Kind::Number},
                                                  {DW_TAG_enumeration_type, DataType::Kind::Enum},
                                                  {DW_TAG_structure_type, DataType::Kind::Struct},
                                                  {DW_TAG_class_type, DataType::Kind::Struct},
                                                  {DW_TAG_union_type, DataType::Kind::Union},
                                                  {DW_TAG_array_type, DataType::Kind::Array},
                                                  {DW_TAG_pointer_type, DataType::Kind::Pointer},
                                                  {DW_TAG_reference_type, DataType::Kind::Reference},
                                                  {DW_TAG_rvalue_reference_type, DataType::Kind::Reference},
                                                  {DW_TAG_subroutine_type, DataType::Kind::Function},
                                                  {DW_TAG_typedef, DataType::Kind::Typedef},
                                                  {DW_TAG_const_type, DataType::Kind::Qualifier},
                                                  {DW_TAG_volatile_type, DataType::Kind::Qualifier},
                                                  {DW_TAG_restrict_type, DataType::Kind::Qualifier}};

// The toolkit's structs that are shown as the number they hold.
constexpr std::array<Scalar, 4> kNumberStructs = {{{"__half", Scalar::Kind::Float, 2},
                                                   {"__nv_bfloat16", Scalar::Kind::Bfloat, 2},
                                                   {"__nv_fp8_e4m3", Scalar::Kind::E4m3, 1},
                                                   {"__nv_fp8_e5m2", Scalar::Kind::E5m2, 1}}};

std::optional<Scalar::Kind> numberOf(std::uint64_t encoding, std::uint64_t size) {
  if (!std::has_single_bit(size) || size > 16) return std::nullopt;
  switch (encoding) {
    case DW_ATE_boolean:
      return size == 1 ? Scalar::Kind::Bool : Scalar::Kind::Unsigned;
    case DW_ATE_float:
      return size >= 2 && size <= 8 ? std::optional(Scalar::Kind::Float) : std::nullopt;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
      return Scalar::Kind::Signed;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
      return Scalar::Kind::Unsigned;
    default:
      return std::nullopt;
  }
}

// DWARF 2 does not give an enum's underlying type.
void fillEnum(const DwarfEntry& entry, DataType& type) {
  bool isSigned = type.bytes == sizeof(int);
  bool hasNegatives = false;
  for (const DwarfEntry& child : entry.children()) {
    if (child.tag() != DW_TAG_enumerator) continue;
    const auto value = static_cast<std::int64_t>(child.number(DW_AT_const_value).value_or(0));
    type.enumerators.push_back({child.name(), value});
    hasNegatives |= value < 0;
    isSigned &= value <= INT32_MAX;
  }
  type.number = numberOf(isSigned || hasNegatives ? DW_ATE_signed : DW_ATE_unsigned, type.bytes);
}

std::uint64_t offsetOfMember(const DwarfEntry& entry) {
  auto location = entry.attribute(DW_AT_data_member_location);
  if (!location) return 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&*location, &operations, &count) != 0) failInDwarf();
  if (count != 1 || operations->atom != DW_OP_plus_uconst) fail(Status::BadFile, "a member has no fixed offset");
  return operations->number;
}

// DWARF 2 counts from the highest bit of a unit of storage. A packed field may begin before it, or reach beyond it.
void placeBits(const DwarfEntry& entry, std::uint64_t count, DataType::Member& member) {
  const auto fromTop = entry.number(DW_AT_bit_offset);
  const std::uint64_t first = fromTop
                                  ? 8 * (member.offset + entry.number(DW_AT_byte_size).value_or(0)) - *fromTop - count
                                  : entry.number(DW_AT_data_bit_offset).value_or(0);
  if (count == 0 || count > 64) fail(Status::BadFile, "a bit field has {} bits", count);
  member.offset = first / 8;
  member.firstBit = first % 8;
  member.bitCount = count;
}

}  // namespace

TypeReader::TypeReader(std::deque<DataType>& types)
    : types_(types), void_(&types.emplace_back(DataType{DataType::Kind::Void, "void"})) {}

bool TypeReader::isType(const DwarfEntry& entry) { return kKindOfTag.contains(entry.tag()); }

const DataType* TypeReader::typeAt(const DwarfEntry& entry) {
  if (!isType(entry)) fail(Status::BadFile, "the entry at {:#x} is no type", entry.offset());
  const DataType*& known = known_[entry.offset()];
  if (known == nullptr) known = unfilled_.emplace_back(entry, &types_.emplace_back()).second;
  return known;
}

const DataType* TypeReader::typeOf(const DwarfEntry& entry) {
  const auto type = entry.reference(DW_AT_type);
  return type ? typeAt(*type) : void_;
}

void TypeReader::fillArray(const DwarfEntry& entry, DataType& type) {
  DataType* innermost = nullptr;
  for (const DwarfEntry& axis : entry.children()) {
    if (axis.tag() != DW_TAG_subrange_type) continue;
    DataType* const next = innermost == nullptr ? &type : &types_.emplace_back(DataType{DataType::Kind::Array});
    next->target = type.target;
    const auto last = axis.number(DW_AT_upper_bound);
    next->count = last ? *last + 1 : axis.number(DW_AT_count).value_or(0);
    if (innermost != nullptr) innermost->target = next;
    innermost = next;
  }
  if (innermost != nullptr) innermost->target = typeOf(entry);
}

// nvcc has lowered C++ to C: a base class is a member whose name begins with __b_, or with __v_ if it is virtual.
void TypeReader::fillStruct(const DwarfEntry& entry, DataType& type) {
  using Role = DataType::Member::Role;
  for (const DwarfEntry& child : entry.children()) {
    const bool isMember = child.tag() == DW_TAG_member && !child.attribute(DW_AT_declaration);
    if (!isMember && (child.tag() != DW_TAG_inheritance || child.attribute(DW_AT_virtuality))) continue;
    DataType::Member member{child.name(), typeOf(child), offsetOfMember(child)};
    const auto bits = child.number(DW_AT_bit_size);
    if (bits && member.name.empty()) continue;
    if (bits) placeBits(child, *bits, member);
    member.role = !isMember || member.name.starts_with("__b_") ? Role::Base
                  : member.name.starts_with("__v_")            ? Role::VirtualBase
                  : member.name.empty()                        ? Role::Anonymous
                                                               : Role::Field;
    type.members.push_back(std::move(member));
  }
  for (const Scalar& scalar : kNumberStructs) {
    if (scalar.name == type.name && scalar.size == type.bytes) type.number = scalar.kind;
  }
  type.isDeclaration = entry.attribute(DW_AT_declaration).has_value();
  // The function that a lambda stands in makes its name long, and often too long to demangle.
  const std::string symbol = entry.text(DW_AT_name);
  const std::size_t lambda = type.name.rfind("::{lambda");
  type.isClosure =
      (lambda != std::string::npos && type.name.ends_with('}') && type.name.find("}::", lambda) == std::string::npos) ||
      (type.name.starts_with("_ZZ") && symbol.find("Ul") != std::string::npos && symbol.ends_with('_'));
  if (!type.isClosure) return;
  type.name = lambda == std::string::npos ? "{lambda}" : type.name.substr(lambda + 2);
  for (DataType::Member& capture : type.members) {
    if (capture.role == Role::Anonymous) capture = {DataType::kCapturedThis, capture.type, capture.offset};
  }
}

void TypeReader::fill(const DwarfEntry& entry, DataType& type) {
  using Kind = DataType::Kind;
  const int tag = entry.tag();
  type.kind = kKindOfTag.at(tag);
  type.name = entry.name();
  type.bytes = entry.number(DW_AT_byte_size).value_or(0);
  if (type.kind >= Kind::Array) type.target = typeOf(entry);
  if (type.kind == Kind::Number) type.number = numberOf(entry.number(DW_AT_encoding).value_or(0), type.bytes);
  if (type.kind == Kind::Enum) fillEnum(entry, type);
  if (type.kind == Kind::Array) fillArray(entry, type);
  if (type.hasMembers()) fillStruct(entry, type);
  if (type.kind == Kind::Qualifier)
    type.name = tag == DW_TAG_const_type ? "const" : tag == DW_TAG_volatile_type ? "volatile" : "__restrict__";
  if (type.kind == Kind::Function) {
    for (const DwarfEntry& child : entry.children()) {
      if (child.tag() == DW_TAG_formal_parameter) type.parameters.push_back(typeOf(child));
    }
  }
  if (type.name.empty() && type.target == nullptr) type.name = "{unnamed type}";
}

void TypeReader::finish() {
  while (!unfilled_.empty()) {
    const auto [entry, type] = unfilled_.back();
    unfilled_.pop_back();
    fill(entry, *type);
  }
  for (const DataType& type : types_) {
    std::size_t length = 0;
    for (const DataType* link = type.target; link != nullptr; link = link->target) {
      if (++length > kLongestTypeChain)
        fail(Status::BadFile, "a type is made of itself, or of over {} pointers, arrays and typedefs",
             kLongestTypeChain);
    }
  }
}

}  // namespace rewarp::debug
