#pragma once

#include <map>

#include "format/base/message.h"

namespace rewarp {

// What operations refer to by number.
class Notes {
 public:
  // Replaces one of the same kind and id.
  void addNote(Owned<schema::Note> added);
  void forEachNote(const std::function<void(schema::Note::Reader)>& visit) const;

  // Empty where there is no such note.
  schema::Note::Reader note(schema::Note::Which kind, std::uint32_t id) const;
  std::string callName(std::uint32_t id) const;
  capnp::List<schema::Frame>::Reader site(std::uint32_t id) const;
  schema::Thread::Reader thread(std::uint32_t id) const;
  std::vector<std::string> remarks() const;

 private:
  std::map<std::pair<schema::Note::Which, std::uint32_t>, Owned<schema::Note>> notes_;
};

}  // namespace rewarp
