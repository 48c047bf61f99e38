#include "format/model/tensor_map.h"

#include "tests/support.h"

namespace rewarp {
namespace {

using EncodedMap = std::array<std::uint8_t, kTensorMapBytes>;

TEST(TensorMapLayout, IsThatOfTheDriverForEachRecordedEncoding) {
  const TraceReader trace(frozenTrace("forms_tensors"));
  unsigned count = 0;
  trace.forEachNote([&](schema::Note::Reader note) {
    if (!note.isTensorMap()) return;
    const TensorMap meant = TensorMap::read(note.getTensorMap());
    const ByteView recorded = view(note.getTensorMap().getBytes());
    EncodedMap ours{};
    meant.encode(ours);
    EXPECT_TRUE(std::ranges::equal(ours, recorded)) << note.getId();
    EXPECT_EQ(TensorMap::decode(recorded), meant) << note.getId();
    ++count;
  });
  EXPECT_GT(count, 1000);
  EXPECT_FALSE(hasMisreadTensorMaps(trace));
}

TEST(TensorMapLayout, NoChangedBitGoesUnnoticed) {
  constexpr unsigned kClearedByCutlass = 85;
  for (const bool isIm2col : {false, true}) {
    const TensorMap meant{.address = kGiB, .element = TensorMap::Element::F16, .rank = 5, .isIm2col = isIm2col};
    for (unsigned bit = 0; bit < 8 * kUsedTensorMapBytes; ++bit) {
      EncodedMap bytes{};
      meant.encode(bytes);
      bytes.at(bit / 8) ^= 1 << bit % 8;
      EXPECT_EQ(!TensorMap::decode(bytes) || wouldBeMisread(meant, bytes), bit != kClearedByCutlass) << bit;
    }
  }
}

TEST(TensorMapLayout, ANoteWithTooFewBytesOrTooManyAxesDoesNoHarm) {
  Draft<schema::Note> note;
  note.root().initTensorMap().initSizes(100);
  for (const unsigned size : {0U, 63U, 128U}) {
    note.root().getTensorMap().initBytes(size);
    Notes notes;
    notes.addNote(Owned<schema::Note>(note.reader()));
    EXPECT_EQ(hasMisreadTensorMaps(notes), size == 128);
  }
}

}  // namespace
}  // namespace rewarp
