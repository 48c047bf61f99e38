#include "replayer/wire_types.h"

namespace rewarp {

Bytes encode(const Job& job) { return nlohmann::json::to_cbor(job); }
Job decodeJob(ByteView bytes) { return nlohmann::json::from_cbor(bytes.begin(), bytes.end()); }
Bytes encode(const Outcome& outcome) { return nlohmann::json::to_cbor(outcome); }
Outcome decodeOutcome(ByteView bytes) { return nlohmann::json::from_cbor(bytes.begin(), bytes.end()); }

}  // namespace rewarp
