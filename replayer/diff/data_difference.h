// How two recordings' bytes differ, as numbers.
#pragma once

#include "format/model/elements.h"
#include "replayer/diff/recording.h"

namespace rewarp::diff {

// Bytes that stand for each other, with their contents.
struct Contents {
  Both<std::uint64_t> addresses{};
  Both<Bytes> bytes;

  bool differs() const { return bytes[0] != bytes[1]; }
};

// Gives the second the first's value of each word that is an address in both.
void ignoreAddresses(const Recordings& recordings, Contents& contents);

// Integers that are read as floats are tiny, and the low half of a double is anything.
bool isLikelyFloat(double value);
// What bytes of no known type most likely are, judged by those that differ.
ElementType guessType(const Both<ByteView>& bytes);

// The largest difference over the largest value that differs. Infinite unless all those are finite floats.
double relativeDistance(ElementType type, const Both<ByteView>& bytes);

// Such as "0.25" or "-3".
std::string textOfElement(ElementType type, const std::uint8_t* from);

struct DataDifference {
  Range bytes;  // from the first element that differs to the last, in recording A
  std::string holder;
  std::string amount;  // such as "3 of 1024 f32 elements"
  std::vector<std::string> facts;
};

// Of the first buffer in which they differ, as `steps` find it. `hint` is a launch whose parameters may tell the type.
DataDifference describeData(const Recordings& recordings, Both<VertexId> steps, std::span<const Contents> all,
                            VertexId hint);

// Such as "1 in A and 2 in B".
std::string inEach(const Recordings& recordings, const Both<std::string>& texts);
// The side that is recording A.
inline int sideOfA(const Recordings& recordings) { return recordings[0]->name() < recordings[1]->name() ? 0 : 1; }
// Such as "element [3] of the f32 tensor [8] made at model.py:41", or a place in an allocation.
std::string describeAddress(const Program& program, VertexId step, std::uint64_t address);

}  // namespace rewarp::diff
