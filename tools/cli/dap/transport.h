#pragma once

#include <optional>
#include <string>

#include "format/base/file.h"

namespace rewarp::dap {

// The protocol's frames: a header with a Content-Length, an empty line, and that many bytes.
//
// It takes standard input and output for itself. What any code or child process prints from then on goes to standard
// error, where it cannot break a frame.
class Transport {
 public:
  Transport();

  // The next message, once it is whole. Nothing at the end of the input, nor if it has not come and `waits` is false.
  // Throws Status::BadFile for a bad header, behind which no later frame can be found.
  std::optional<std::string> receive(bool waits);
  void send(const std::string& message);
  // The editor has closed either stream.
  bool isClosed() const { return isClosed_; }

 private:
  std::optional<std::string> takeMessage();
  bool readMore(bool waits);

  Descriptor input_;
  Descriptor output_;
  std::string buffer_;
  bool isClosed_ = false;
};

}  // namespace rewarp::dap
