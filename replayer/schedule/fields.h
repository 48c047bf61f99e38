// Reading the members of a schedule's JSON objects.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace rewarp {

struct InvalidSchedule : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Fields {
 public:
  using Json = nlohmann::json;

  explicit Fields(const Json& object) : object_(object) {}

  bool has(const char* name) {
    if (std::ranges::count(asked_, name) == 0) asked_.emplace_back(name);
    return object_.contains(name);
  }

  std::uint64_t number(const char* name, std::uint64_t largest = UINT64_MAX) {
    const std::uint64_t value = member(name, Json::value_t::number_unsigned, "a whole number, 0 or more");
    if (value > largest) throw InvalidSchedule(fmt::format("\"{}\" is too large", name));
    return value;
  }

  std::string word(const char* name) { return member(name, Json::value_t::string, "text"); }
  const Json& list(const char* name) { return member(name, Json::value_t::array, "a list"); }
  std::int32_t node(const char* name) { return has(name) ? static_cast<std::int32_t>(number(name, INT32_MAX)) : -1; }

  // The position of a word among `words`.
  template <class Words>
  static std::size_t oneOf(const Json& word, const char* name, const Words& words) {
    const auto found = std::ranges::find(words, word.is_string() ? word.get<std::string>() : "");
    if (found != words.end()) return found - words.begin();
    throw InvalidSchedule(fmt::format(R"("{}" must be "{}" or "{}")", name,
                                      fmt::join(words.begin(), words.end() - 1, "\", \""), words.back()));
  }

  void requireNoOthers() const {
    for (const auto& [name, value] : object_.items()) {
      if (std::ranges::count(asked_, name) != 0) continue;
      throw InvalidSchedule(
          fmt::format("it may only have {} and {}", fmt::join(asked_.begin(), asked_.end() - 1, ", "), asked_.back()));
    }
  }

 private:
  const Json& member(const char* name, Json::value_t type, const char* typeName) {
    if (!has(name) || object_[name].type() != type)
      throw InvalidSchedule(fmt::format("\"{}\" must be {}", name, typeName));
    return object_[name];
  }

  const Json& object_;
  std::vector<std::string_view> asked_;
};

}  // namespace rewarp
