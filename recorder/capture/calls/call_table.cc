#include "recorder/capture/calls/call_table.h"

namespace rewarp {

CallTable::CallTable() {
  for (const auto addFamily : {addArrayCalls, addBatchCopyCalls, addCollectiveCalls, addContextCalls, addCopyCalls,
                               addFillCalls, addGraphCalls, addIpcCalls, addLaunchCalls, addMemoryCalls, addModuleCalls,
                               addStreamCalls, addSyncCalls, addTensorMapCalls, addVirtualMemoryCalls}) {
    addFamily(*this);
  }
}

const CallTable::Row& CallTable::rowOf(std::string_view name) {
  if (const auto known = rowsByName_.find(name); known != rowsByName_.end()) return *known->second;
  Row& row = rows_.emplace_back();
  row.id = rows_.size();
  row.name = name;
  rowsByName_[row.name] = &row;
  const std::string_view plain = withoutPerThreadSuffix(name);
  row.perThread = plain != name;
  if (const auto handled = handlers_.find(plain); handled != handlers_.end()) {
    row.kind = Class::Recorded;
    row.handlers = handled->second;
  } else {
    classifyByName(row);
  }
  return row;
}

}  // namespace rewarp
