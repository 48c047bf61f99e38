#pragma once

#include <cuda.h>

#include <deque>
#include <map>
#include <set>

#include "tools/emulator/driver/model.h"

struct CUctx_st {
  unsigned long long id = 0;  // 0 while it does not exist
  unsigned flags = 0;
  CUdevice device = 0;
  std::set<CUcontext> peers{};  // to which it has access
  CUfunc_cache cacheConfig{};
  std::map<CUlimit, std::size_t> limits{};  // those that the program has set or asked for
};

namespace rewarp::emulator {

// The contexts of all devices, and each thread's stack of them. What a context owns is kept with its kind.
class Contexts {
 public:
  Contexts();

  // Fails unless it exists. A primary context that is retained comes back after a reset.
  CUctx_st& operator[](CUcontext handle);
  CUcontext create(unsigned flags, CUdevice device);
  CUcontext primary(CUdevice device) { return &all_.at(device); }

  // Of this thread, or null.
  static CUcontext top();
  static void setTop(CUcontext context);
  static void push(CUcontext context);
  static CUcontext pop();

  std::array<unsigned, kMostDevices> primaryReferences{};

 private:
  std::deque<CUctx_st> all_;  // a handle is never used again, so a stale one can be told
  unsigned long long lastId_ = 0;
};

}  // namespace rewarp::emulator
