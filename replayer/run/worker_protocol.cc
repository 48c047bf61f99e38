#include "replayer/run/worker_protocol.h"

#include "replayer/run/worker_protocol_fields.h"

namespace rewarp {
namespace {

struct FootprintPlace {
  WorkKey work;
  std::size_t place = 0;
};

}  // namespace

void codec::CustomCodec<Bytes>::write(Target target, const Bytes& bytes) { writePacked(target, bytes); }

void codec::CustomCodec<Bytes>::read(Source source, Bytes& bytes) {
  for (const auto& piece : source.as<capnp::DynamicList>()) append(bytes, view(piece.as<capnp::Data>()));
}

void codec::CustomCodec<std::vector<FloatScan>>::write(Target target, const std::vector<FloatScan>& scans) {
  writePacked(target, scans);
}

void codec::CustomCodec<std::vector<FloatScan>>::read(Source source, std::vector<FloatScan>& scans) {
  forEachPacked<FloatScan>(source, [&](const FloatScan& scan) { scans.push_back(scan); });
}

void codec::CustomCodec<std::vector<Range>>::write(Target target, const std::vector<Range>& ranges) {
  writePacked(target, ranges);
}

void codec::CustomCodec<std::vector<Range>>::read(Source source, std::vector<Range>& ranges) {
  forEachPacked<Range>(source, [&](Range range) { ranges.push_back(range); });
}

void codec::CustomCodec<RangeSet>::write(Target target, const RangeSet& set) { writePacked(target, set.ranges()); }

void codec::CustomCodec<RangeSet>::read(Source source, RangeSet& set) {
  forEachPacked<Range>(source, [&](Range range) { set.add(range); });
}

void codec::CustomCodec<std::vector<WorkSpan>>::write(Target target, const std::vector<WorkSpan>& spans) {
  writePacked(target, spans);
}

void codec::CustomCodec<std::vector<WorkSpan>>::read(Source source, std::vector<WorkSpan>& spans) {
  forEachPacked<WorkSpan>(source, [&](const WorkSpan& span) { spans.push_back(span); });
}

void codec::CustomCodec<Footprints>::write(Target target, const Footprints& footprints) {
  std::vector<FootprintPlace> places;
  places.reserve(footprints.places.size());
  for (const auto& [work, place] : footprints.places) places.push_back({work, place});
  const capnp::DynamicStruct::Builder to = target.initStruct();
  codec::write(Target(to, to.getSchema().getFieldByName("distinct")), footprints.distinct());
  writePacked(Target(to, to.getSchema().getFieldByName("places")), places);
}

// The footprints are distinct, so sharing them in order gives each the place that it had.
void codec::CustomCodec<Footprints>::read(Source source, Footprints& footprints) {
  const auto from = source.as<capnp::DynamicStruct>();
  const auto distinct = from.get("distinct").as<capnp::DynamicList>();
  for (const auto& element : distinct) {
    Footprint footprint;
    codec::read(element, footprint);
    footprints.share(std::move(footprint));
  }
  forEachPacked<FootprintPlace>(from.get("places"), [&](FootprintPlace one) {
    footprints.places.emplace_hint(footprints.places.end(), one.work, one.place);
  });
}

Bytes encode(const Job& job) { return codec::encode<wire::Job>(job); }
Job decodeJob(ByteView bytes) { return codec::decode<wire::Job, Job>(bytes); }

Bytes encode(const JobResult& result) { return codec::encode<wire::JobResult>(result); }
JobResult decodeJobResult(ByteView bytes) { return codec::decode<wire::JobResult, JobResult>(bytes); }

}  // namespace rewarp
