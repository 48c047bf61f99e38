#pragma once

#include <map>
#include <memory>

#include "format/base/message.h"

namespace rewarp {

// Names code addresses from the binaries on this machine. It never fetches debug information from elsewhere.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  // Adds the function, file and line, as far as the frame's object has them.
  void name(schema::Frame::Builder frame);
  // The same for a call site, which also gains a frame for each of the program's functions that was inlined.
  void nameSite(capnp::List<schema::Frame>::Reader site, schema::Note::Builder named);

 private:
  struct Scope;
  class Object;

  Object& objectAt(const std::string& path);

  std::map<std::string, std::unique_ptr<Object>> objects_;
};

}  // namespace rewarp
