// Requests, responses and events, as the Debug Adapter Protocol has them.
#pragma once

#include <nlohmann/json.hpp>

#include "tools/cli/dap/transport.h"

namespace rewarp::dap {

// Not the ordered kind, which takes quadratic time to read an object. What the editor sent is never copied or printed
// whole, since only those two recurse into it.
using Json = nlohmann::json;

// The members of an object that the editor sent. One that is null counts as missing. All throw Status::Usage, with the
// member's name, for one of the wrong type.
class Members {
 public:
  explicit Members(const Json& object) : object_(&object) {}

  bool has(const char* name) const { return !at(name).is_null(); }
  std::string text(const char* name) const;
  std::string textOr(const char* name, const std::string& otherwise) const;
  std::uint64_t number(const char* name) const;
  std::uint64_t numberOr(const char* name, std::uint64_t otherwise) const;
  std::int64_t signedOr(const char* name, std::int64_t otherwise) const;
  bool flagOr(const char* name, bool otherwise) const;
  // These three are empty if it is missing. The last takes one text as a list of one, and a number as its digits.
  Members object(const char* name) const;
  std::vector<Members> objects(const char* name) const;
  std::vector<std::string> words(const char* name) const;

 private:
  const Json& at(const char* name) const;

  const Json* object_;
};

struct Request {
  std::uint64_t seq = 0;
  std::string command;
  Json message;

  Members arguments() const { return Members(message).object("arguments"); }
};

// The editor's end of the conversation.
class Client {
 public:
  // As for a Transport. A message that is no request gets its error here, and is passed over.
  std::optional<Request> receive(bool waits);
  bool isGone() const { return transport_.isClosed(); }

  void respond(const Request& request, Json body);
  // `isForUser` asks the editor to show the reason, which it would not for a hover.
  void refuse(const Request& request, const std::string& reason, bool isForUser = false);
  void notify(const char* event, Json body = Json::object());
  // One line, in the editor's console.
  void print(std::string_view line, const char* category = "console");

  // The number that it gives the first line of a file, and the first column.
  std::uint32_t firstLine = 1;
  std::uint32_t firstColumn = 1;

 private:
  void send(Json message);

  Transport transport_;
  std::uint64_t lastSeq_ = 0;
};

}  // namespace rewarp::dap
