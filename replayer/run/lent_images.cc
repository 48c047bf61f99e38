#include "replayer/run/lent_images.h"

#include "format/base/error.h"
#include "format/base/hash.h"
#include "format/model/names.h"
#include "format/model/thresholds.h"

namespace rewarp {
namespace {

Owned<schema::Copy> copyOfWholeArray(const cpu::Device& cpu, std::uint32_t id) {
  Draft<schema::Copy> copy;
  copy.root().initFrom().setKind(schema::Place::Kind::ARRAY);
  copy.root().getFrom().setArray(id);
  cpu.wholeOfArray(id).store(copy.root().initExtent());
  return Owned<schema::Copy>(copy.reader());
}

}  // namespace

void LentImages::note(Operation::Reader op) {
  if (op.isArrayCreate()) {
    if (op.getArrayCreate().getLevels() == 0) arrays_[op.getArrayCreate().getId()] = op.getArrayCreate().getParent();
  } else if (op.isArrayDestroy()) {
    const std::uint32_t id = op.getArrayDestroy();
    std::erase_if(arrays_, [&](const auto& entry) { return entry.first == id || entry.second == id; });
  } else if (op.isTextureCreate()) {
    ++objects_;
  } else if (op.isTextureDestroy()) {
    --objects_;
  } else if (!op.isContextDestroy()) {
    return;
  }
  history_.push_back(op);
}

void LentImages::lend(MemoryView& gpu, cpu::Device& cpu) {
  lentHash_ = 0;
  if (objects_ == 0) return;
  for (; defined_ < history_.size(); ++defined_) cpu.apply(history_[defined_]);
  std::uint64_t bytes = 0;
  for (const auto& [id, mipmap] : arrays_) {
    if ((bytes += cpu.wholeOfArray(id).size()) > thresholds::kMostFetchedBytes)
      fail(Status::CannotRun, "it may reach into more than {} of arrays", formatBytes(thresholds::kMostFetchedBytes));
    const auto whole = copyOfWholeArray(cpu, id);
    const auto place = whole.get().getFrom();
    const auto extent = whole.get().getExtent();
    cpu.write(place, extent, [&](const ByteSink& sink) { gpu.read(place, extent, sink); });
  }
  lentHash_ = hashOn(cpu);
}

std::uint64_t LentImages::hashOn(cpu::Device& cpu) const {
  if (objects_ == 0) return 0;
  Hasher hasher;
  for (const auto& [id, mipmap] : arrays_) {
    const auto whole = copyOfWholeArray(cpu, id);
    cpu.read(whole.get().getFrom(), whole.get().getExtent(), [&](ByteView bytes) { hasher.add(bytes); });
  }
  return hasher.value();
}

}  // namespace rewarp
