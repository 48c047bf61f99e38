// For each function of the driver's table and of NCCL's, a struct that holds the arguments of one call:
// cuMemAlloc_v2_args, and so on.
//
// The members lie in the order of the parameters. That is also how CUPTI passes arguments, so its frontend hands them
// on as they are. A test holds the two layouts together.
#pragma once

#include "driver/functions.h"
#include "driver/nccl.h"

// Turns `int a, int b` into `int a; int b;`. Each rescan takes one more, and no function has over 16.
// NOLINTBEGIN(bugprone-macro-parentheses): these declare members
#define REWARP_PARENTHESES ()
#define REWARP_RESCAN_4(...) REWARP_RESCAN_1(REWARP_RESCAN_1(REWARP_RESCAN_1(REWARP_RESCAN_1(__VA_ARGS__))))
#define REWARP_RESCAN_1(...) __VA_ARGS__
#define REWARP_RESCAN(...) REWARP_RESCAN_4(REWARP_RESCAN_4(REWARP_RESCAN_4(REWARP_RESCAN_4(__VA_ARGS__))))
#define REWARP_MEMBERS(first, ...) \
  first;                           \
  __VA_OPT__(REWARP_MORE_MEMBERS REWARP_PARENTHESES(__VA_ARGS__))
#define REWARP_MORE_MEMBERS() REWARP_MEMBERS

#define REWARP_ARGUMENTS(name, since, perThread, ...)      \
  struct name##_args {                                     \
    static constexpr const char* kFunction = #name;        \
    __VA_OPT__(REWARP_RESCAN(REWARP_MEMBERS(__VA_ARGS__))) \
  };
#define REWARP_NCCL_ARGUMENTS(name, ...) REWARP_ARGUMENTS(name, 0, None, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace rewarp {

REWARP_DRIVER_FUNCTIONS(REWARP_ARGUMENTS)
REWARP_OTHER_SPELLINGS(REWARP_ARGUMENTS)
REWARP_NCCL_FUNCTIONS(REWARP_NCCL_ARGUMENTS)

}  // namespace rewarp
