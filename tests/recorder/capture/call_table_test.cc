#include "recorder/capture/calls/call_table.h"

#include <cupti.h>
#include <gtest/gtest.h>

#include "recorder/frontends/cupti/callback_rows.h"

namespace rewarp {
namespace {

using Class = CallTable::Class;

TEST(CallTable, EveryDriverCallbackIsClassed) {
  CallTable table;
  const auto rows = rowsOfCallbacks(table, cuptiGetCallbackName);
  ASSERT_GE(rows.size(), CUPTI_DRIVER_TRACE_CBID_SIZE);
  for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    ASSERT_NE(rows[id], nullptr) << id;
    EXPECT_NE(rows[id]->kind, Class::Unknown) << rows[id]->name;
  }
}

TEST(CallTable, APerThreadSpellingHasTheHandlersOfItsPlainOne) {
  CallTable table;
  for (const auto& [plain, twin] :
       {std::pair("cuLaunchKernel", "cuLaunchKernel_ptsz"), {"cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds"}}) {
    EXPECT_NE(table.rowOf(twin).handlers.atEntry, nullptr);
    EXPECT_EQ(table.rowOf(twin).handlers.atEntry, table.rowOf(plain).handlers.atEntry);
    EXPECT_NE(table.rowOf(twin).id, table.rowOf(plain).id);
    EXPECT_TRUE(table.rowOf(twin).perThread);
    EXPECT_FALSE(table.rowOf(plain).perThread);
  }
}

TEST(CallTable, ANameThatCudaAddsIsNeverPassedOver) {
  CallTable table;
  EXPECT_EQ(table.rowOf("cuDeviceGetSomethingNew").kind, Class::Unknown);
  EXPECT_EQ(table.rowOf("cuLaunchKernel_v2").kind, Class::Unknown);
}

}  // namespace
}  // namespace rewarp
