// Small conveniences over Cap'n Proto.
#pragma once

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <kj/debug.h>

#include <string>

#include "format/base/bytes.h"
#include "format/trace.capnp.h"

namespace rewarp {

using OpId = std::uint64_t;  // counts from 1
using Operation = schema::Operation;
using Work = schema::Work;

constexpr std::int32_t kNoNode = -1;

inline ByteView view(capnp::Data::Reader data) { return {data.begin(), data.size()}; }
inline capnp::Data::Reader asData(ByteView bytes) { return {bytes.data(), bytes.size()}; }
inline std::string text(capnp::Text::Reader reader) { return {reader.begin(), reader.size()}; }

// A message being built. Small ones need no allocation.
template <class Root>
class Draft {
 public:
  Draft() : builder_(kj::arrayPtr(reinterpret_cast<capnp::word*>(scratch_), sizeof scratch_ / sizeof(capnp::word))) {}
  explicit Draft(typename Root::Reader original) : Draft() { builder_.setRoot(original); }

  typename Root::Builder root() { return builder_.getRoot<Root>(); }
  typename Root::Reader reader() { return root().asReader(); }

  void appendTo(Bytes& to) {
    root();  // a message that was never touched has no segment yet
    const std::size_t start = to.size();
    to.resize(start + capnp::computeSerializedSizeInWords(builder_) * sizeof(capnp::word));
    kj::ArrayOutputStream stream(kj::arrayPtr(&to[start], to.size() - start));
    capnp::writeMessage(stream, builder_);
  }

  Bytes encode() {
    Bytes bytes;
    appendTo(bytes);
    return bytes;
  }

 private:
  alignas(capnp::word) std::uint8_t scratch_[4 * kKiB] = {};
  capnp::MallocMessageBuilder builder_;
};

// A compact copy that outlives its source. Copying checks every pointer once, so reads need no limit.
template <class Root>
class Owned {
 public:
  Owned() = default;
  explicit Owned(typename Root::Reader original) : words_(original.totalSize().wordCount + 1) {
    capnp::copyToUnchecked(original, kj::arrayPtr(reinterpret_cast<capnp::word*>(words_.data()), words_.size()));
  }

  typename Root::Reader get() const {
    if (words_.empty()) return {};
    return capnp::readMessageUnchecked<Root>(reinterpret_cast<const capnp::word*>(words_.data()));
  }

 private:
  std::vector<std::uint64_t> words_;
};

// Takes the first message off `bytes`, which must be word-aligned. A malformed one throws kj::Exception.
template <class Root>
Owned<Root> takeMessage(ByteView& bytes) {
  const auto words = kj::arrayPtr(reinterpret_cast<const capnp::word*>(bytes.data()), bytes.size() / 8);
  KJ_REQUIRE(words.size() > 0, "a message is missing");
  // Pointers that overlap could otherwise make a small message copy out large.
  const capnp::ReaderOptions limits{.traversalLimitInWords = 2 * capnp::expectedSizeInWordsFromPrefix(words) + 8};
  capnp::FlatArrayMessageReader reader(words, limits);
  bytes = bytes.subspan((reader.getEnd() - words.begin()) * sizeof(capnp::word));
  return Owned<Root>(reader.getRoot<Root>());
}

template <class Root>
Owned<Root> decodeMessage(ByteView bytes) {
  return takeMessage<Root>(bytes);
}

template <class Builder, class Values>
void fillList(Builder list, const Values& values) {
  unsigned index = 0;
  for (const auto& value : values) list.set(index++, value);
}

template <class Builder, class Root>
void fillStructs(Builder list, const std::vector<Owned<Root>>& values) {
  for (unsigned index = 0; index < values.size(); ++index) list.setWithCaveats(index, values[index].get());
}

// Of an operation that is checked against the recording: a download or a host read.
inline schema::Download::Reader checkOf(Operation::Reader op) {
  return op.isHostRead() ? op.getHostRead() : op.getDownload();
}

inline bool isShare(Operation::Reader op) { return op.isWork() && op.getWork().isShare(); }

inline std::uint64_t volumeOf(schema::Dim3::Reader dim) { return std::uint64_t{dim.getX()} * dim.getY() * dim.getZ(); }

inline void setDim3(schema::Dim3::Builder dim, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  dim.setX(x);
  dim.setY(y);
  dim.setZ(z);
}

inline void fillSetting(schema::Setting::Builder setting, std::uint32_t object, std::uint32_t key, std::int64_t value) {
  setting.setObject(object);
  setting.setKey(key);
  setting.setValue(value);
}

// When a call was entered and left, in nanoseconds since the trace began.
struct Stamp {
  std::uint64_t entry = 0;
  std::uint64_t exit = 0;
};

struct DeviceRun {
  OpId operation = 0;
  std::int32_t node = kNoNode;
  bool kernel = false;
  std::uint64_t start = 0;
  std::uint64_t duration = 0;
};

}  // namespace rewarp
