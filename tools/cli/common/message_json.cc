#include "tools/cli/common/message_json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/base/message.h"

namespace rewarp {
namespace {

bool isHexadecimal(std::string_view field) {
  return field == "address" || field == "handle" || field == "hash" || field == "free" || field == "shared_change" ||
         field == "allocation" || field == "send" || field == "receive";
}

Json structJson(capnp::DynamicStruct::Reader message) {
  Json object = Json::object();
  for (const auto field : message.getSchema().getFields()) {
    if (!message.has(field)) continue;
    const std::string name = snakeCase(field.getProto().getName().cStr());
    object[name] = messageJson(message.get(field), name);
  }
  if (message.getSchema() == capnp::Schema::from<schema::Dim3>()) return {object["x"], object["y"], object["z"]};
  return object;
}

}  // namespace

std::string snakeCase(std::string_view name) {
  std::string snake;
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0) snake += '_';
    snake += static_cast<char>(std::tolower(c));
  }
  return snake;
}

std::string hexBytes(ByteView bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Json messageJson(const capnp::DynamicValue::Reader& value, std::string_view fieldName) {
  using Value = capnp::DynamicValue;
  switch (value.getType()) {
    case Value::BOOL:
      return value.as<bool>();
    case Value::INT:
      return value.as<std::int64_t>();
    case Value::UINT:
      return isHexadecimal(fieldName) ? Json(fmt::format("{:#x}", value.as<std::uint64_t>()))
                                      : Json(value.as<std::uint64_t>());
    case Value::TEXT:
      return text(value.as<capnp::Text>());
    case Value::DATA:
      return hexBytes(view(value.as<capnp::Data>()));
    case Value::ENUM:
      KJ_IF_MAYBE (known, value.as<capnp::DynamicEnum>().getEnumerant())
        return snakeCase(known->getProto().getName().cStr());
      return value.as<capnp::DynamicEnum>().getRaw();
    case Value::LIST: {
      Json list = Json::array();
      for (const auto& element : value.as<capnp::DynamicList>()) list.push_back(messageJson(element));
      return list;
    }
    case Value::STRUCT:
      return structJson(value.as<capnp::DynamicStruct>());
    default:
      return nullptr;
  }
}

}  // namespace rewarp
