// What follows from the library that makes a call.
#pragma once

#include "recorder/capture/core/call.h"

namespace rewarp {

// cuFile and NVSHMEM bring bytes into GPU memory by DMA, which no driver call shows. But they prepare that memory, or
// buffers of their own, through the driver. So such a call is refused if one of them made it.
void refuseIfMadeForDma(Call& call);

// Whether cuDNN or cuBLAS makes it.
bool isMadeByMathLibrary(Call& call);

bool isMadeByPyTorchAllocator(Call& call);

// Whether NCCL has started this thread.
bool isThreadOfNccl();

// Whether a library whose name starts so is in the process.
bool isLoaded(std::string_view library);

// The name of the program or library whose call into the driver has led here.
std::string callerOfDriver();

}  // namespace rewarp
