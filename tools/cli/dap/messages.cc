#include "tools/cli/dap/messages.h"

#include "format/base/error.h"
#include "format/model/names.h"

namespace rewarp::dap {
namespace {

constexpr std::size_t kLongestComplaint = 200;

void requireType(bool isRight, const Json& value, const char* name, const char* type) {
  if (value.is_null()) fail(Status::Usage, "\"{}\" is missing", name);
  if (!isRight) fail(Status::Usage, "\"{}\" must be {}", name, type);
}

Json responseTo(const Request& request, bool succeeds) {
  return {{"type", "response"}, {"request_seq", request.seq}, {"command", request.command}, {"success", succeeds}};
}

// Fills in as much as it can, for the response that refuses it.
void parseRequest(const std::string& text, Request& request) try {
  request.message = Json::parse(text);
  if (!request.message.is_object()) fail(Status::Usage, "a message must be a JSON object");
  const Members members(request.message);
  request.seq = members.number("seq");
  if (members.text("type") != "request") fail(Status::Usage, R"("type" must be "request")");
  request.command = members.text("command");
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  fail(Status::Usage, "a message is not JSON: {}", what.substr(what.find("] ") + 2, kLongestComplaint));
}

}  // namespace

const Json& Members::at(const char* name) const {
  static const Json missing;
  const auto found = object_->find(name);
  return found == object_->end() ? missing : *found;
}

std::string Members::text(const char* name) const {
  requireType(at(name).is_string(), at(name), name, "a string");
  return at(name);
}

std::string Members::textOr(const char* name, const std::string& otherwise) const {
  return has(name) ? text(name) : otherwise;
}

std::uint64_t Members::number(const char* name) const {
  requireType(at(name).is_number_unsigned(), at(name), name, "a whole number, 0 or more");
  return at(name);
}

std::uint64_t Members::numberOr(const char* name, std::uint64_t otherwise) const {
  return has(name) ? number(name) : otherwise;
}

std::int64_t Members::signedOr(const char* name, std::int64_t otherwise) const {
  if (!has(name)) return otherwise;
  requireType(at(name).is_number_integer(), at(name), name, "a whole number");
  return at(name);
}

bool Members::flagOr(const char* name, bool otherwise) const {
  if (!has(name)) return otherwise;
  requireType(at(name).is_boolean(), at(name), name, "true or false");
  return at(name);
}

// Lua has one value for an empty list and an empty object, so Neovim may send either.
Members Members::object(const char* name) const {
  const Json& value = at(name);
  if (!value.empty()) requireType(value.is_object(), value, name, "an object");
  return Members(value);
}

std::vector<Members> Members::objects(const char* name) const {
  std::vector<Members> items;
  for (const Json& item : at(name)) {
    requireType(at(name).is_array() && item.is_object(), at(name), name, "a list of objects");
    items.emplace_back(item);
  }
  return items;
}

std::vector<std::string> Members::words(const char* name) const {
  std::vector<std::string> items;
  for (const Json& item : at(name)) {
    requireType(!at(name).is_object() && (item.is_string() || item.is_number()), at(name), name,
                "a string, a number or a list of them");
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return items;
}

std::optional<Request> Client::receive(bool waits) {
  while (const std::optional<std::string> text = transport_.receive(waits)) {
    Request request;
    try {
      parseRequest(*text, request);
      return request;
    } catch (const Error& error) {
      refuse(request, error.what(), true);
    }
  }
  return std::nullopt;
}

void Client::send(Json message) {
  message["seq"] = ++lastSeq_;
  transport_.send(message.dump(-1, ' ', true, Json::error_handler_t::replace));
}

void Client::respond(const Request& request, Json body) {
  Json response = responseTo(request, true);
  if (!body.is_null()) response["body"] = std::move(body);
  send(std::move(response));
}

void Client::refuse(const Request& request, const std::string& reason, bool isForUser) {
  Json response = responseTo(request, false);
  response["message"] = printable(reason);
  response["body"]["error"] = {{"id", 1}, {"format", printable(reason)}, {"showUser", isForUser}};
  send(std::move(response));
}

void Client::notify(const char* event, Json body) {
  send({{"type", "event"}, {"event", event}, {"body", std::move(body)}});
}

void Client::print(std::string_view line, const char* category) {
  notify("output", {{"category", category}, {"output", printable(line) + '\n'}});
}

}  // namespace rewarp::dap
