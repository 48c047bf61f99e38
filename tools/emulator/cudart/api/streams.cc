// Streams, events and capture.
#include "tools/emulator/cudart/runtime.h"

namespace rewarp::cudart {

extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return api([&] { drive(cuStreamCreate, stream, CU_STREAM_DEFAULT); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] { drive(cuStreamCreate, stream, flags); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return api([&] { drive(cuStreamCreateWithPriority, stream, flags, priority); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&] { drive(cuStreamDestroy, stream); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return api([&] { drive(cuStreamGetPriority, stream, priority); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&] { drive(cuStreamGetFlags, stream, flags); });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return api([&] { drive(cuStreamGetId, stream, id); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return api([&] { drive(cuStreamGetDevice, stream, device); });
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaLaunchAttributeID name, cudaLaunchAttributeValue* value) {
  return api([&] { drive(cuStreamGetAttribute, stream, name, value); });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaLaunchAttributeID name,
                                   const cudaLaunchAttributeValue* value) {
  return api([&] { drive(cuStreamSetAttribute, stream, name, value); });
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  return api([&] { drive(cuStreamCopyAttributes, to, from); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { drive(cuStreamSynchronize, stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return api([&] { drive(cuStreamQuery, stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return api([&] { drive(cuStreamWaitEvent, stream, event, flags); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return api([&] { drive(cuLaunchHostFunc, stream, function, argument); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* argument, unsigned flags) {
  return api([&] { drive(cuStreamAddCallback, stream, callback, argument, flags); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return api([&] { drive(cuEventCreate, event, CU_EVENT_DEFAULT); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] { drive(cuEventCreate, event, flags); });
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  return api([&] { drive(cuIpcGetEventHandle, handle, event); });
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  return api([&] { drive(cuIpcOpenEventHandle, event, handle); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] { drive(cuEventDestroy, event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] { drive(cuEventRecord, event, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return api([&] { drive(cuEventRecordWithFlags, event, stream, flags); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] { drive(cuEventSynchronize, event); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] { drive(cuEventQuery, event); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&] { drive(cuEventElapsedTime, milliseconds, start, end); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api([&] { drive(cuStreamBeginCapture, stream, mode); });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* after,
                                          const cudaGraphEdgeData* data, size_t count, cudaStreamCaptureMode mode) {
  return api([&] { drive(cuStreamBeginCaptureToGraph, stream, graph, after, data, count, mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api([&] { drive(cuStreamEndCapture, stream, graph); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api([&] { drive(cuStreamIsCapturing, stream, status); });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** after, const cudaGraphEdgeData** data,
                                     size_t* count) {
  return api([&] { drive(cuStreamGetCaptureInfo, stream, status, id, graph, after, data, count); });
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                const cudaGraphEdgeData* data, size_t count, unsigned flags) {
  return api([&] { drive(cuStreamUpdateCaptureDependencies, stream, nodes, data, count, flags); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return api([&] { drive(cuThreadExchangeStreamCaptureMode, mode); });
}

}  // extern "C"

}  // namespace rewarp::cudart
