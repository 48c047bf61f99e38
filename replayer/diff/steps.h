// The work of one recording, described so that it can be recognised in another.
#pragma once

#include "replayer/core/program.h"

namespace rewarp::diff {

struct Step {
  VertexId vertex = 0;
  std::uint64_t key = 0;      // of its action and shape
  std::uint64_t content = 0;  // of that and its values, as far as the trace tells them from addresses
  std::int64_t launches = 0;  // before it, since the program started
  OpId operation = 0;
  std::uint32_t thread = 0;
  std::uint32_t stream = 0;
  std::optional<std::uint64_t> downloadedFrom{};
  std::uint64_t places = 0;  // a hash of its key, and of where in their allocations its pointers lead
};

// Its work, by rising vertex, but for that which builds an initial state or needs what other ranks sent.
std::vector<VertexId> stepsOf(const Program& program);
std::vector<Step> describeSteps(const Program& program, const std::vector<VertexId>& vertices);

bool isWindow(const Program& program);
bool isUpload(Work::Reader work);
bool isDownload(Work::Reader work);

// What the work does, such as a kernel's name or "an upload".
std::string actionOf(const Program& program, VertexId id);
// How much of it, such as a launch's grid and block. Two steps can be partners if they agree in both.
std::string shapeOf(const Program& program, VertexId id);

// The recorded download of each copy that has one.
std::unordered_map<VertexId, const RecordedOp*> downloadsByCopy(const Program& program);

}  // namespace rewarp::diff
