#include "tools/cli/common/verb.h"
#include "tools/cli/dap/adapter.h"

namespace rewarp {
namespace {

// It has no flags, since the editor's `launch` request says what to debug.
class DapVerb final : public Verb {
 public:
  void declare(Arguments& /*arguments*/) override {}

  int run(char** /*commandLine*/) override {
    dap::Adapter().serve();
    return 0;
  }
};

}  // namespace

VerbEntry dapVerb() {
  static DapVerb verb;
  return {"dap", "Be an editor's debugger: speak the Debug Adapter Protocol on standard input and output", verb};
}

}  // namespace rewarp
