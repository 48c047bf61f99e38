#include "format/model/endings.h"

#include <gtest/gtest.h>

namespace rewarp {
namespace {

TEST(Endings, TheOwnFrameLiesOutsideGlibcOfAnyAge) {
  for (const char* glibc : {"/usr/lib64/libc.so.6", "/usr/lib64/libc-2.28.so", "/usr/lib64/libpthread-2.28.so"}) {
    Draft<schema::Ending::ThreadStop> thread;
    auto stack = thread.root().initStack(2);
    stack[0].setObject(glibc);
    stack[1].setObject("/opt/libc-client.so");
    EXPECT_EQ(text(ownFrameOf(thread.reader().getStack()).getObject()), "/opt/libc-client.so");
  }
}

}  // namespace
}  // namespace rewarp
