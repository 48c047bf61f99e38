#pragma once

#include "recorder/supervisor/window.h"

// Both name the call sites and the ending's stacks. That needs the program's binaries, so it is not left to the desk.
namespace rewarp {

void sealTrace(TraceWriter& writer, const Notes& notes, schema::Ending::Builder ending);

// Of the file as it is now, while the recording goes on. The returned job makes the copy.
std::function<void()> prepareCopy(Window::File& file, const Notes& notes, schema::Ending::Reader ending,
                                  std::string path);

}  // namespace rewarp
