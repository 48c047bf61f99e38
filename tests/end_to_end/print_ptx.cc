// Prints the PTX of each module of a trace, for tests that edit it and give it to --replace.
#include <fmt/format.h>

#include "format/code/fatbin.h"
#include "replayer/core/image_parts.h"
#include "replayer/simulator/ptx/cubin_text.h"

int main(int count, char** arguments) try {
  if (count != 2) throw std::runtime_error("usage: print_ptx TRACE");
  const rewarp::TraceReader trace(arguments[1]);
  trace.forEachOperation([&](const rewarp::RecordedOp& op) {
    if (!op.get().isModuleLoad()) return true;
    const rewarp::Bytes image = rewarp::imageParts(trace, op).front();
    std::vector<rewarp::CodeForm> forms = rewarp::codeForms(image);
    std::ranges::stable_partition(forms, &rewarp::CodeForm::isPtx);
    const rewarp::Bytes code = forms.at(0).unpack();
    fmt::print("{}",
               forms[0].isPtx ? std::string(code.begin(), std::ranges::find(code, 0)) : rewarp::cpu::ptxInCubin(code));
    return true;
  });
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
