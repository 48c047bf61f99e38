#include "replayer/engines/gpu/patching.h"

#include "replayer/engines/gpu/sanitizer.h"

namespace rewarp {

bool canPatch(const Capabilities& engine) { return engine.needsPatches && Sanitizer::isInstalled(); }

}  // namespace rewarp
