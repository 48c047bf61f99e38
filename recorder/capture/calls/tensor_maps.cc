#include "recorder/capture/calls/call_table.h"

namespace rewarp {

void addTensorMapCalls(CallTable& table) {
  table.onSuccess<cuTensorMapEncodeTiled_args, cuTensorMapEncodeIm2col_args, cuTensorMapEncodeIm2colWide_args>(
      [](Process& process, Call& call, auto& p) {
        process.tensorMaps.note(call.recording.journal, tensorMapOf(p), *p.tensorMap);
      });
}

}  // namespace rewarp
