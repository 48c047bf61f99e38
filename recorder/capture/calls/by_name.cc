// The calls that have no handler. A name stands for all its versions and per-thread spellings; a trailing * for all
// names that start so. Only unsupported calls may be matched by *, so a call that CUDA adds is never passed over.
#include "recorder/capture/calls/call_table.h"

namespace rewarp {
namespace {

using Class = CallTable::Class;

struct Group {
  Class kind;
  const char* why;
  std::string_view names;
};

constexpr Group kGroups[] = {
    {Class::NoEffect, "asks, or selects a context",
     "cuInit cuDriverGetVersion cuDriverGetGpuCodeIsaVersion cuGetErrorName cuGetErrorString cuGetExportTable "
     "cuGetProcAddress cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceComputeCapability cuDeviceTotalMem "
     "cuDeviceGetProperties cuDeviceGetAttribute cuDeviceGetByPCIBusId cuDeviceGetPCIBusId cuDeviceGetUuid "
     "cuDeviceGetLuid cuDeviceCanAccessPeer cuDeviceGetP2PAttribute cuDeviceGetP2PAtomicCapabilities "
     "cuDeviceGetHostAtomicCapabilities cuDeviceGetNvSciSyncAttributes cuDeviceGetTexture1DLinearMaxWidth "
     "cuDeviceGetExecAffinitySupport cuDeviceGetDevResource cuDeviceGetDefaultMemPool cuDeviceGetMemPool "
     "cuDeviceGetGraphMemAttribute cuDevicePrimaryCtxGetState cuCtxAttach cuCtxPushCurrent cuCtxPopCurrent "
     "cuCtxSetCurrent cuCtxGetCurrent cuCtxGetDevice cuCtxGetFlags cuCtxGetId cuCtxGetLimit cuCtxGetApiVersion "
     "cuCtxGetCacheConfig cuCtxGetSharedMemConfig cuCtxGetStreamPriorityRange cuCtxGetExecAffinity cuCtxGetDevResource "
     "cuModuleGetFunction cuModuleGetFunctionCount cuModuleEnumerateFunctions cuModuleGetLoadingMode "
     "cuLibraryGetKernelCount cuLibraryEnumerateKernels cuKernelGetAttribute cuKernelGetName cuKernelGetParamInfo "
     "cuKernelGetLibrary cuFuncGetAttribute cuFuncGetModule cuFuncGetName cuFuncGetParamInfo cuFuncIsLoaded "
     "cuMemGetInfo cuMemGetAddressRange cuMemHostGetFlags cuMemGetAccess cuMemGetAllocationGranularity "
     "cuMemGetAllocationPropertiesFromHandle cuMemPoolGetAttribute cuMemPoolGetAccess cuMemRangeGetAttribute "
     "cuMemRangeGetAttributes cuPointerGetAttribute cuPointerGetAttributes cuMulticastGetGranularity "
     "cuArrayGetDescriptor cuArray3DGetDescriptor cuArrayGetSparseProperties cuArrayGetMemoryRequirements "
     "cuMipmappedArrayGetSparseProperties cuMipmappedArrayGetMemoryRequirements cuTexObjectGetResourceDesc "
     "cuTexObjectGetTextureDesc cuTexObjectGetResourceViewDesc cuSurfObjectGetResourceDesc cuStreamGetPriority "
     "cuStreamGetFlags cuStreamGetCtx cuStreamGetId cuStreamGetDevice cuStreamGetGreenCtx cuStreamGetAttribute "
     "cuStreamIsCapturing cuStreamGetCaptureInfo cuOccupancyMaxActiveBlocksPerMultiprocessor "
     "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxPotentialBlockSize "
     "cuOccupancyMaxPotentialBlockSizeWithFlags cuOccupancyAvailableDynamicSMemPerBlock "
     "cuOccupancyMaxPotentialClusterSize cuOccupancyMaxActiveClusters cuGraphKernelNodeGetParams "
     "cuGraphKernelNodeGetAttribute cuGraphMemcpyNodeGetParams cuGraphMemsetNodeGetParams "
     "cuGraphChildGraphNodeGetGraph cuGraphEventRecordNodeGetEvent cuGraphEventWaitNodeGetEvent "
     "cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams cuGraphBatchMemOpNodeGetParams cuGraphNodeGetType "
     "cuGraphNodeGetEnabled cuGraphNodeGetDependencies cuGraphNodeGetDependentNodes cuGraphNodeFindInClone "
     "cuGraphGetNodes cuGraphGetRootNodes cuGraphGetEdges cuGraphExecGetFlags cuGraphDebugDotPrint "
     "cuGraphNodeGetContainingGraph cuGraphNodeGetLocalId cuGraphNodeGetToolsId cuGraphNodeGetParams cuGraphGetId "
     "cuGraphExecGetId cuStreamGetDevResource cuFuncGetDeviceCodeInfo cuKernelGetDeviceCodeInfo cuFuncGetParamCount "
     "cuKernelGetParamCount"},
    {Class::NoEffect, "tunes speed or diagnostics",
     "cuCtxSetCacheConfig cuCtxSetSharedMemConfig cuCtxResetPersistingL2Cache "
     "cuFuncSetCacheConfig cuFuncSetSharedMemConfig cuKernelSetCacheConfig cuStreamSetAttribute cuStreamCopyAttributes "
     "cuThreadExchangeStreamCaptureMode cuDeviceGraphMemTrim cuDeviceSetGraphMemAttribute cuMemAdvise "
     "cuProfilerInitialize cuProfilerStart "
     "cuProfilerStop cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal cuCoredumpSetAttribute "
     "cuCoredumpSetAttributeGlobal cuLogsRegisterCallback cuLogsUnregisterCallback cuLogsCurrent cuLogsDumpToFile "
     "cuLogsDumpToMemory cuDeviceRegisterAsyncNotification cuDeviceUnregisterAsyncNotification "
     "cuCoredumpRegisterStartCallback cuCoredumpRegisterCompleteCallback cuCoredumpDeregisterStartCallback "
     "cuCoredumpDeregisterCompleteCallback"},
    {Class::Recorded, "shows later, in an image, a parameter, an address or a graph's nodes: only failures are kept",
     "cuLinkCreate cuLinkAddData cuLinkAddFile cuLinkComplete cuLinkDestroy cuCompilePtx cuBinaryFree cuFuncLoad "
     "cuTensorMapReplaceAddress "
     "cuMemAddressReserve cuMemAddressFree cuMemPoolDestroy cuMemPoolTrimTo cuMemPoolSetAttribute cuMemPoolSetAccess "
     "cuMemPoolExportToShareableHandle cuMemPoolImportFromShareableHandle "
     "cuDeviceSetMemPool cuMemSetMemPool cuGraphCreate cuGraphClone "
     "cuGraphAddDependencies cuGraphRemoveDependencies cuGraphAddKernelNode "
     "cuGraphAddChildGraphNode cuGraphAddEmptyNode cuGraphAddEventRecordNode "
     "cuGraphAddEventWaitNode cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphAddBatchMemOpNode "
     "cuGraphKernelNodeSetAttribute cuGraphKernelNodeCopyAttributes "
     "cuGraphEventRecordNodeSetEvent "
     "cuGraphEventWaitNodeSetEvent cuGraphBatchMemOpNodeSetParams cuGraphConditionalHandleCreate "
     "cuStreamUpdateCaptureDependencies cuUserObjectCreate cuUserObjectRetain cuUserObjectRelease "
     "cuGraphRetainUserObject cuGraphReleaseUserObject"},
    {Class::Recorded, "is NCCL's own affair: only failures are kept",
     "ncclCommFinalize ncclCommRevoke ncclCommSuspend ncclCommResume ncclCommRegister ncclCommDeregister "
     "ncclCommWindowRegister ncclCommWindowDeregister"},
    {Class::Unsupported, "other ranks reach its memory outside any collective, and the trace lacks those bytes",
     "ncclDevCommCreate ncclGet* ncclPutSignal ncclSignal ncclWaitSignal"},
    {Class::Unsupported, "rewarp does not record this call of NCCL", "nccl*"},
    {Class::Unsupported, "it leaves the bytes of managed memory undefined", "cuMemDiscard*"},
    {Class::Unsupported, kRemoteWrites, "cuFlushGPUDirectRDMAWrites"},
    {Class::Unsupported, "it shares memory in another way than by CUDA IPC or an exported handle",
     "cuMemPeer* cuMulticast* cuMemGetHandleForAddressRange cuLaunchCooperativeKernelMultiDevice"},
    {Class::Unsupported, "it shares memory or semaphores with a graphics or other external API",
     "cuGraphics* cuD3D* cuGL* cuWGL* cuEGL* cuVDPAU* cuNVN* cuNN* cuEventCreateFrom* cuImportExternal* cuExternal* "
     "cuDestroyExternal* cuSignalExternal* cuWaitExternal* cuGraphAddExternal* cuGraphExternal* cuGraphExecExternal* "
     "cuSemaphore* cuStreamCreateForCaptureToCig"},
    {Class::Unsupported, "green contexts and events on whole contexts are not recorded",
     "cuGreenCtx* cuCtxFromGreenCtx cuDevResourceGenerateDesc cuDevSmResource* cuCtxRecordEvent cuCtxWaitEvent"},
    {Class::Unsupported, "it belongs to an API that CUDA has retired",
     "cu64* cuTexRef* cuSurfRef* cuModuleGetTexRef cuModuleGetSurfRef cuParamSet* cuFuncSetBlockShape "
     "cuFuncSetSharedSize cuLaunch cuLaunchGrid cuLaunchGridAsync"},
    {Class::Unsupported, "rewarp has no handler for this version of the call",
     "cuCtxCreate cuIpcOpenMemHandle cuModuleGetGlobal cuMemAlloc cuMemAllocPitch cuMemAllocHost cuMemFree "
     "cuMemHostGetDevicePointer "
     "cuMemcpy* cuMemset* cuArrayCreate cuArray3DCreate cuLaunchHostFunc"},
    {Class::Unsupported, "rewarp does not record this call",
     "cuArrayGetPlane cuMemMapArrayAsync cuMemBatchDecompressAsync cuLibraryGetUnifiedFunction cuStreamSetFlags "
     "cuCheckpoint* cuMultiKernelCooperativeDomain* cuSubgrid* cuStreamBeginCaptureToCig cuStreamEndCaptureToCig "
     "cuGraphCreateWithArguments cuGraphNodeAddRelocation cuGraphLaunchWithArguments"},
};

}  // namespace

void classifyByName(CallTable::Row& row) {
  const std::string_view name = row.name;
  const std::string_view base = name.substr(0, name.find('_'));
  for (const Group& group : kGroups) {
    for (std::string_view rest = group.names; !rest.empty();) {
      const std::string_view listed = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), listed.size() + 1));
      if (listed.ends_with('*') ? base.starts_with(listed.substr(0, listed.size() - 1)) : base == listed) {
        row.kind = group.kind;
        row.whyUnsupported = group.why;
        return;
      }
    }
  }
}

}  // namespace rewarp
