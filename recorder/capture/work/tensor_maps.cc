#include "recorder/capture/work/tensor_maps.h"

#include "format/base/hash.h"

namespace rewarp {
namespace {

// Notes outlast a window, so a job whose shapes never repeat must not make them for ever.
constexpr std::size_t kMostTensorShapes = 1 << 12;

template <class Arguments>
TensorMap tensorOf(const Arguments& p) {
  TensorMap map;
  map.address = addressOf(p.globalAddress);
  map.element = static_cast<TensorMap::Element>(p.tensorDataType);
  map.rank = std::clamp(p.tensorRank, 1U, TensorMap::kMostAxes);
  std::copy_n(p.globalDim, map.rank, map.sizes.begin());
  std::copy_n(p.globalStrides, map.rank - 1, map.strides.begin());
  std::copy_n(p.elementStrides, map.rank, map.elementStrides.begin());
  map.interleave = p.interleave;
  map.swizzle = p.swizzle;
  map.l2Promotion = p.l2Promotion;
  map.fillsWithNan = p.oobFill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  if constexpr (requires { p.pixelsPerColumn; }) {
    map.isIm2col = true;
    map.box[0] = p.channelsPerPixel;
    map.pixels = p.pixelsPerColumn;
  }
  return map;
}

}  // namespace

TensorMap tensorMapOf(const cuTensorMapEncodeTiled_args& arguments) {
  TensorMap map = tensorOf(arguments);
  std::copy_n(arguments.boxDim, map.rank, map.box.begin());
  return map;
}

TensorMap tensorMapOf(const cuTensorMapEncodeIm2col_args& arguments) {
  TensorMap map = tensorOf(arguments);
  std::copy_n(arguments.pixelBoxLowerCorner, map.rank - 2, map.lowerCorner.begin());
  std::copy_n(arguments.pixelBoxUpperCorner, map.rank - 2, map.upperCorner.begin());
  return map;
}

// On sm_90 the driver makes a plain im2col map of it.
TensorMap tensorMapOf(const cuTensorMapEncodeIm2colWide_args& arguments) {
  TensorMap map = tensorOf(arguments);
  map.lowerCorner[0] = arguments.pixelBoxLowerCornerWidth;
  map.upperCorner[0] = arguments.pixelBoxUpperCornerWidth;
  return map;
}

void TensorMapNotes::note(Journal& journal, const TensorMap& meant, const CUtensorMap& encoded) {
  const ByteView bytes = bytesOf(encoded);
  // One map that a reader would get wrong is enough to warn it, and that one is noted whatever came before.
  const bool isFirstMisread = !hasMisread_ && wouldBeMisread(meant, bytes);
  hasMisread_ |= isFirstMisread;
  const bool isNewShape =
      shapes_.size() < kMostTensorShapes && shapes_.insert(hash64(bytes.subspan(sizeof meant.address))).second;
  if (!isFirstMisread && !isNewShape) return;
  Draft<schema::Note> note;
  note.root().setId(++lastNote_);
  meant.store(note.root().initTensorMap());
  note.root().getTensorMap().setBytes(asData(bytes));
  journal.send(RecordKind::Note, note.encode());
}

}  // namespace rewarp
