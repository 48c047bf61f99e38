#pragma once

#include <memory>

#include "format/base/bytes.h"

namespace rewarp {

// Zeroed memory that goes with its last user. It is System V memory because that counts against neither a file size
// limit nor a container's small /dev/shm. Failures throw std::system_error.
class SharedMemory {
 public:
  static SharedMemory create(std::uint64_t size);
  static SharedMemory attach(int id) { return {id, false}; }

  int id() const { return id_; }
  std::uint8_t* bytes() const { return bytes_.get(); }
  std::uint64_t attachments() const;

 private:
  struct Detach {
    void operator()(std::uint8_t* bytes) const;
  };

  SharedMemory(int id, bool isNew);

  int id_;
  std::unique_ptr<std::uint8_t, Detach> bytes_;
};

}  // namespace rewarp
