// What follows from the library that makes a call.
#pragma once

#include "recorder/capture/core/call.h"

namespace rewarp {

// cuFile moves bytes between files and GPU memory by DMA, which no driver call shows. But it prepares that memory, or
// buffers of its own, through the driver. So such a call is refused if cuFile made it.
void refuseIfMadeByCuFile(Call& call);

// Whether cuDNN or cuBLAS makes it.
bool isMadeByMathLibrary(Call& call);

// Whether a library whose name starts so is in the process.
bool isLoaded(std::string_view library);

// The name of the program or library whose call into the driver has led here.
std::string callerOfDriver();

}  // namespace rewarp
