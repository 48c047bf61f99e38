#include "format/model/order_graph.h"

#include "tests/support.h"

namespace rewarp {
namespace {

class Order : public testing::Test, protected Script {
 protected:
  // Whether the first work must end before the second starts.
  bool before(OpId first, OpId second, std::int32_t firstNode = kNoNode, std::int32_t secondNode = kNoNode) const {
    OrderGraph graph(customarySyncs);
    for (const RecordedOp& op : operations) graph.append(op);
    std::set<std::optional<VertexId>> reached{graph.find(first, firstNode, Point::Start)};
    for (std::size_t size = 0; std::exchange(size, reached.size()) != reached.size();) {
      for (const Edge& edge : graph.edges()) {
        if (reached.contains(edge.from) && !edge.trigger) reached.insert(edge.to);
      }
    }
    return reached.contains(graph.find(second, secondNode, Point::Start));
  }

  void node(std::uint32_t index, const std::vector<std::uint32_t>& after) {
    add([&](auto op) {
      auto described = op.initGraphNode();
      described.setGraph(1);
      described.setIndex(index);
      described.initWork().initLaunch().setFunction(1);
      fillList(described.initAfter(after.size()), after);
    });
  }

  bool customarySyncs = true;
};

TEST_F(Order, AStreamOrdersItsOwnWorkAndNoOthers) {
  const OpId first = launch(kLeft);
  EXPECT_FALSE(before(first, launch(kRight)));
  EXPECT_TRUE(before(first, launch(kLeft)));
}

TEST_F(Order, TheLegacyStreamMeetsOnlyBlockingStreams) {
  const OpId blocking = launch(kBlocking);
  const OpId apart = launch(kLeft);
  EXPECT_FALSE(before(blocking, launch(kOtherBlocking)));
  const OpId legacy = launch(kLegacy);
  EXPECT_TRUE(before(blocking, legacy));
  EXPECT_FALSE(before(apart, legacy));
  EXPECT_TRUE(before(blocking, launch(kOtherBlocking)));
  EXPECT_FALSE(before(legacy, launch(kRight)));
}

TEST_F(Order, AWaitBindsToTheLastRecordBeforeIt) {
  const OpId early = launch(kLeft);
  wait(kBlocking, 1);
  record(kLeft, 1);
  const OpId late = launch(kLeft);
  wait(kRight, 1);
  record(kLeft, 1);
  const OpId waiter = launch(kRight);
  EXPECT_TRUE(before(early, waiter));
  EXPECT_FALSE(before(late, waiter));
  EXPECT_FALSE(before(early, launch(kBlocking)));
}

TEST_F(Order, OnlyASyncThatSucceedsOrdersLaterCalls) {
  const OpId first = launch(kLeft);
  sync(kLeft, schema::Blocking::GUARANTEED, 1);
  EXPECT_FALSE(before(first, launch(kRight)));
  sync(kLeft);
  EXPECT_TRUE(before(first, launch(kRight)));
}

TEST_F(Order, OnlyAQueryThatSucceedsOrdersLaterCalls) {
  const OpId first = launch(kLeft);
  for (const int result : {600, 0}) {
    add([&](auto op) {
      op.initQuery().initTarget().setStream(kLeft);
      op.setResult(result);
    });
    EXPECT_EQ(before(first, launch(kRight)), result == 0);
  }
}

TEST_F(Order, ASyncDoesNotCoverWhatAnotherThreadQueuesMeanwhile) {
  add([](auto op) {
    op.initSync().setStream(kLeft);
    op.setBlocking(schema::Blocking::GUARANTEED);
    op.setThread(2);
  });
  const OpId meanwhile = launch(kLeft);
  add([](auto op) {
    op.setReturned();
    op.setThread(2);
  });
  EXPECT_FALSE(before(meanwhile, launch(kRight)));
}

TEST_F(Order, CustomarySyncsCanBeLeftOut) {
  const OpId first = launch(kLeft);
  sync(kLeft, schema::Blocking::CUSTOMARY);
  const OpId second = launch(kRight);
  EXPECT_TRUE(before(first, second));
  customarySyncs = false;
  EXPECT_FALSE(before(first, second));
}

TEST_F(Order, ADependentLaunchWaitsOnlyForTheTrigger) {
  const OpId first = launch(kLeft);
  EXPECT_FALSE(before(first, work(kLeft, [](auto work) {
                        work.initLaunch().setFunction(1);
                        work.getLaunch().setDependent(true);
                      })));
}

TEST_F(Order, AnEventAtATriggerSaysNothingOfTheEndButItsStreamStillDoes) {
  const OpId first = launch(kLeft);
  work(kLeft, [](auto work) { work.setTriggerRecord(1); });
  wait(kRight, 1);
  const OpId second = launch(kRight);
  sync(kLeft);
  const OpId record = first + 1;
  EXPECT_FALSE(before(record, second));
  EXPECT_TRUE(before(record, launch(kRight)));
}

TEST_F(Order, UnorderedCopiesForkAndJoin) {
  const auto copy = [&] { return work(kLeft, [](auto work) { work.initCopy().setUnordered(true); }); };
  const OpId first = launch(kLeft);
  const std::array copies = {copy(), copy()};
  const OpId last = launch(kLeft);
  EXPECT_FALSE(before(copies[0], copies[1]));
  for (const OpId one : copies) EXPECT_TRUE(before(first, one) && before(one, last));
  EXPECT_TRUE(before(last, copy()));
}

TEST_F(Order, APeerCopyStandsBetweenAllStreamsOfItsContexts) {
  const OpId first = launch(kLeft);
  const OpId copy = work(kLegacy, [](auto work) { work.initCopy().initSerializes(1).set(0, 1); });
  const OpId second = launch(kRight);
  EXPECT_TRUE(before(first, copy));
  EXPECT_TRUE(before(copy, second));
  EXPECT_FALSE(before(second, launch(kLeft)));
}

TEST_F(Order, ReusedPoolMemoryFollowsItsFree) {
  const auto allocate = [&](std::uint32_t stream, std::uint64_t address) {
    return work(stream, [&](auto work) {
      work.initAllocate().setAddress(address);
      work.getAllocate().setSize(100);
    });
  };
  allocate(kLeft, 1000);
  const OpId user = launch(kLeft);
  work(kLeft, [](auto work) { work.setFree(1000); });
  EXPECT_FALSE(before(user, allocate(kRight, 1100)));
  EXPECT_TRUE(before(user, allocate(kRight, 950)));
}

TEST_F(Order, AGraphOrdersItsNodesByEdgesAndItsLaunchesWhole) {
  add([](auto op) {
    op.initGraphCreate().setId(1);
    op.getGraphCreate().setNodes(3);
  });
  node(0, {2});
  node(1, {2});
  node(2, {});
  const OpId first = work(kLeft, [](auto work) { work.setGraphLaunch(1); });
  EXPECT_TRUE(before(first, first, 2, 0));
  EXPECT_FALSE(before(first, first, 0, 1));
  EXPECT_TRUE(before(first, launch(kLeft), 1));
  EXPECT_TRUE(before(first, work(kRight, [](auto work) { work.setGraphLaunch(1); }), 0, 2));
}

TEST_F(Order, WorkOnAnUnknownStreamIsRefused) {
  const OpId stray = launch(77);
  EXPECT_EQ(badFileMessage([&] { before(stray, stray); }), "the trace uses stream 77 without defining it");
}

}  // namespace
}  // namespace rewarp
