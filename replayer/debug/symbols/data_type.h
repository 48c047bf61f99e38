// The types of the program's source, as DWARF describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rewarp::debug {

struct Scalar {
  enum class Kind : std::uint8_t { Signed, Unsigned, Bits, Bool, Float, Bfloat, E4m3, E5m2 };

  std::string_view name;
  Kind kind{};
  std::uint8_t size = 0;
};

// Following `target` always comes to an end. Following members may not: malformed DWARF can nest a struct in itself.
struct DataType {
  enum class Kind : std::uint8_t {
    Void,
    Number,
    Enum,
    Struct,
    Union,
    // These have a target.
    Array,
    Pointer,
    Reference,
    Function,
    Typedef,
    Qualifier,
  };
  struct Member {
    enum class Role : std::uint8_t { Field, Anonymous, Base, VirtualBase };

    std::string name;
    const DataType* type = nullptr;
    std::uint64_t offset = 0;
    Role role{};
    std::uint8_t firstBit = 0;  // from the lowest
    std::uint8_t bitCount = 0;  // of a bit field
  };
  struct Enumerator {
    std::string name;
    std::int64_t value = 0;
  };

  // The member of a closure that is `this` or a copy of `*this`.
  static constexpr const char* kCapturedThis = "__this";

  Kind kind{};
  std::string name{};
  std::uint64_t bytes = 0;               // of one with no target
  std::optional<Scalar::Kind> number{};  // also of an enum, and of a struct such as __half
  std::vector<Member> members{};
  std::vector<Enumerator> enumerators{};
  const DataType* target = nullptr;
  std::uint64_t count = 0;  // of an array; 0 if it has no bound
  std::vector<const DataType*> parameters{};
  bool isDeclaration = false;  // its members are not known
  bool isClosure = false;      // a lambda's, whose members are its captures
  bool isBuiltIn = false;      // the debugger's own, which it has without DWARF too

  // Without its typedefs and qualifiers.
  const DataType& plain() const;
  std::uint64_t size() const;
  bool hasMembers() const { return kind == Kind::Struct || kind == Kind::Union; }
  // As C++ declares `inner` to be of this type, such as "int (*row)[4]".
  std::string spelling(const std::string& inner = {}) const;
  // What `ptype` shows: the struct or enum that it is or leads to, written out.
  std::vector<std::string> definition(const std::string& inner = {}) const;
};

}  // namespace rewarp::debug
