// What clang's own CUDA headers lack for CUDA 13.
#pragma once

template <class Value>
__device__ Value __ldcv(const Value* from);  // NOLINT(*-identifier*)

#undef __block_size__
#define __block_size__(...)  // NOLINT(*-identifier*)
