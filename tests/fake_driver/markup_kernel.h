#pragma once

namespace fake {

// Another name for `mix`, which no compiler would give. Wherever it is shown it must stay text.
constexpr const char* kMarkupKernel =
    "</script><script>window.ran=1</script><img src=x onerror='window.ran=2'>]]>[a](1)\x1b\xff";

}  // namespace fake
