#include "tests/replayer/run/round_trip.h"

namespace rewarp {
namespace {

TEST(WorkerProtocol, EveryMemberComesBack) {
  expectRoundTrips<Job>([](const Job& job) { return decodeJob(encode(job)); });
  expectRoundTrips<JobResult>([](const JobResult& result) { return decodeJobResult(encode(result)); });
}

TEST(WorkerProtocol, ALongRunStaysPackedAndPassesTheLibrarysLimit) {
  constexpr std::uint64_t kSpans = 2'000'000;
  JobResult sent;
  for (std::uint64_t i = 1; i <= kSpans; ++i) sent.outcome.spans.push_back({{i}, {2 * i, 2 * i + 1}});
  const Bytes bytes = encode(sent);
  EXPECT_GT(bytes.size(), 64 * kMiB);
  EXPECT_LT(bytes.size(), kSpans * sizeof(WorkSpan) + kMiB);
  EXPECT_TRUE(std::ranges::equal(decodeJobResult(bytes).outcome.spans, sent.outcome.spans,
                                 [](const WorkSpan& a, const WorkSpan& b) {
                                   return a.work == b.work && a.span.begin == b.span.begin && a.span.end == b.span.end;
                                 }));
}

TEST(WorkerProtocol, AnEnumMemberThatTheSchemaLacksIsRefused) {
  Job job;
  job.replayOptions.engine = static_cast<EngineKind>(capnp::Schema::from<wire::EngineKind>().getEnumerants().size());
  EXPECT_THROW(encode(job), kj::Exception);
}

std::string lettersOf(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  if (letters == "notanumber") return "nan";  // which a schema cannot have, since NAN is a macro
  return letters.empty() ? "none" : letters;
}

template <class Enum, class Members>
void expectSameNames(Members members, Enum (*parse)(std::string_view)) {
  for (unsigned number = 0; number < members.size(); ++number) {
    const auto value = static_cast<Enum>(number);
    EXPECT_EQ(lettersOf(nameOf(value)), lettersOf(members[number].getProto().getName().cStr()));
    EXPECT_EQ(parse(nameOf(value)), value);
  }
  EXPECT_THROW(parse("unheard-of"), Error);
}

// States are saved by these numbers.
TEST(FindingSchema, NumbersItsEnumsAsTheCodeDoes) {
  using capnp::Schema;
  expectSameNames(Schema::from<wire::Finding::Details>().getUnionFields(), parseFindingKind);
  expectSameNames(Schema::from<wire::Certainty>().getEnumerants(), parseCertainty);
  expectSameNames(Schema::from<wire::HangCause>().getEnumerants(), parseHangCause);
  expectSameNames(Schema::from<wire::AccessKind>().getEnumerants(), parseAccessKind);
  expectSameNames(Schema::from<wire::Doing>().getEnumerants(), parseDoing);
  for (std::size_t number = 0; number < findingKinds().size(); ++number)
    EXPECT_EQ(findingKinds()[number].emptyDetails.index(), number);
}

}  // namespace
}  // namespace rewarp
