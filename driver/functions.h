// The driver functions that rewarp calls, has a handler for, or emulates. Everything at that seam is made from this
// table: the loader in driver.h, the structs of arguments in arguments.h, and the emulator's exports. Any other
// function is known by its name alone.
//
// A row is X(symbol, since, perThread, parameters...):
// - `since` is the CUDA version from which cuGetProcAddress gives this symbol for the name without its _v2, _v3...;
// - `perThread` is the suffix of the twin that takes stream 0 for the per-thread default stream: Ptds, Ptsz or None;
// - the parameters have the names of the driver's reference.
#pragma once

#include <cuda.h>

// Those that a program built with CUDA 13 calls.
// clang-format off
#define REWARP_DRIVER_FUNCTIONS(X) \
  /* Devices and contexts */ \
  X(cuCtxCreate_v4, 12050, None, CUcontext* pctx, CUctxCreateParams* ctxCreateParams, unsigned flags, CUdevice dev) \
  X(cuCtxDestroy_v2, 4000, None, CUcontext ctx) \
  X(cuCtxDetach, 2000, None, CUcontext ctx) \
  X(cuCtxDisablePeerAccess, 4000, None, CUcontext peerContext) \
  X(cuCtxEnablePeerAccess, 4000, None, CUcontext peerContext, unsigned Flags) \
  X(cuCtxGetApiVersion, 3020, None, CUcontext ctx, unsigned* version) \
  X(cuCtxGetCacheConfig, 3020, None, CUfunc_cache* pconfig) \
  X(cuCtxGetCurrent, 4000, None, CUcontext* pctx) \
  X(cuCtxGetDevice, 2000, None, CUdevice* device) \
  X(cuCtxGetDevice_v2, 13000, None, CUdevice* device, CUcontext ctx) \
  X(cuCtxGetFlags, 7000, None, unsigned* flags) \
  X(cuCtxGetId, 12000, None, CUcontext ctx, unsigned long long* ctxId) \
  X(cuCtxGetLimit, 3010, None, size_t* pvalue, CUlimit limit) \
  X(cuCtxGetStreamPriorityRange, 5050, None, int* leastPriority, int* greatestPriority) \
  X(cuCtxPopCurrent_v2, 4000, None, CUcontext* pctx) \
  X(cuCtxPushCurrent_v2, 4000, None, CUcontext ctx) \
  X(cuCtxRecordEvent, 12050, None, CUcontext hCtx, CUevent hEvent) \
  X(cuCtxResetPersistingL2Cache, 11000, None) \
  X(cuCtxSetCacheConfig, 3020, None, CUfunc_cache config) \
  X(cuCtxSetCurrent, 4000, None, CUcontext ctx) \
  X(cuCtxSetFlags, 12010, None, unsigned flags) \
  X(cuCtxSetLimit, 3010, None, CUlimit limit, size_t value) \
  X(cuCtxSetSharedMemConfig, 4020, None, CUsharedconfig config) \
  X(cuCtxSynchronize, 2000, None) \
  X(cuCtxSynchronize_v2, 13000, None, CUcontext ctx) \
  X(cuDeviceCanAccessPeer, 4000, None, int* canAccessPeer, CUdevice dev, CUdevice peerDev) \
  X(cuDeviceComputeCapability, 2000, None, int* major, int* minor, CUdevice dev) \
  X(cuDeviceGet, 2000, None, CUdevice* device, int ordinal) \
  X(cuDeviceGetAttribute, 2000, None, int* pi, CUdevice_attribute attrib, CUdevice dev) \
  X(cuDeviceGetByPCIBusId, 4010, None, CUdevice* dev, const char* pciBusId) \
  X(cuDeviceGetCount, 2000, None, int* count) \
  X(cuDeviceGetName, 2000, None, char* name, int len, CUdevice dev) \
  X(cuDeviceGetPCIBusId, 4010, None, char* pciBusId, int len, CUdevice dev) \
  X(cuDeviceGetUuid_v2, 11040, None, CUuuid* uuid, CUdevice dev) \
  X(cuDevicePrimaryCtxGetState, 7000, None, CUdevice dev, unsigned* flags, int* active) \
  X(cuDevicePrimaryCtxRelease_v2, 11000, None, CUdevice dev) \
  X(cuDevicePrimaryCtxReset_v2, 11000, None, CUdevice dev) \
  X(cuDevicePrimaryCtxRetain, 7000, None, CUcontext* pctx, CUdevice dev) \
  X(cuDevicePrimaryCtxSetFlags_v2, 11000, None, CUdevice dev, unsigned flags) \
  X(cuDeviceTotalMem_v2, 3020, None, size_t* bytes, CUdevice dev) \
  X(cuDriverGetVersion, 2020, None, int* driverVersion) \
  X(cuGetErrorName, 6000, None, CUresult error, const char** pStr) \
  X(cuGetErrorString, 6000, None, CUresult error, const char** pStr) \
  X(cuGetExportTable, 3000, None, const void** ppExportTable, const CUuuid* pExportTableId) \
  X(cuGetProcAddress_v2, 12000, None, const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags, \
    CUdriverProcAddressQueryResult* symbolStatus) \
  X(cuInit, 2000, None, unsigned Flags) \
  X(cuProfilerStart, 4000, None) \
  X(cuProfilerStop, 4000, None) \
  /* Code and launches */ \
  X(cuFuncGetAttribute, 2020, None, int* pi, CUfunction_attribute attrib, CUfunction hfunc) \
  X(cuFuncGetModule, 11000, None, CUmodule* hmod, CUfunction hfunc) \
  X(cuFuncGetName, 12030, None, const char** name, CUfunction hfunc) \
  X(cuFuncGetParamInfo, 12040, None, CUfunction func, size_t paramIndex, size_t* paramOffset, size_t* paramSize) \
  X(cuFuncIsLoaded, 12040, None, CUfunctionLoadingState* state, CUfunction function) \
  X(cuFuncLoad, 12040, None, CUfunction function) \
  X(cuFuncSetAttribute, 9000, None, CUfunction hfunc, CUfunction_attribute attrib, int value) \
  X(cuFuncSetCacheConfig, 3000, None, CUfunction hfunc, CUfunc_cache config) \
  X(cuFuncSetSharedMemConfig, 4020, None, CUfunction hfunc, CUsharedconfig config) \
  X(cuKernelGetAttribute, 12000, None, int* pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev) \
  X(cuKernelGetFunction, 12000, None, CUfunction* pFunc, CUkernel kernel) \
  X(cuKernelGetLibrary, 12050, None, CUlibrary* pLib, CUkernel kernel) \
  X(cuKernelGetName, 12030, None, const char** name, CUkernel hfunc) \
  X(cuKernelGetParamInfo, 12040, None, CUkernel kernel, size_t paramIndex, size_t* paramOffset, size_t* paramSize) \
  X(cuKernelSetAttribute, 12000, None, CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev) \
  X(cuKernelSetCacheConfig, 12000, None, CUkernel kernel, CUfunc_cache config, CUdevice dev) \
  X(cuLaunchCooperativeKernel, 9000, Ptsz, CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, \
    unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream, \
    void** kernelParams) \
  X(cuLaunchKernel, 4000, Ptsz, CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, \
    unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream, \
    void** kernelParams, void** extra) \
  X(cuLaunchKernelEx, 11060, Ptsz, const CUlaunchConfig* config, CUfunction f, void** kernelParams, void** extra) \
  X(cuLibraryEnumerateKernels, 12040, None, CUkernel* kernels, unsigned numKernels, CUlibrary lib) \
  X(cuLibraryGetGlobal, 12000, None, CUdeviceptr* dptr, size_t* bytes, CUlibrary library, const char* name) \
  X(cuLibraryGetKernel, 12000, None, CUkernel* pKernel, CUlibrary library, const char* name) \
  X(cuLibraryGetKernelCount, 12040, None, unsigned* count, CUlibrary lib) \
  X(cuLibraryGetManaged, 12000, None, CUdeviceptr* dptr, size_t* bytes, CUlibrary library, const char* name) \
  X(cuLibraryGetModule, 12000, None, CUmodule* pMod, CUlibrary library) \
  X(cuLibraryLoadData, 12000, None, CUlibrary* library, const void* code, CUjit_option* jitOptions, \
    void** jitOptionsValues, unsigned numJitOptions, CUlibraryOption* libraryOptions, void** libraryOptionValues, \
    unsigned numLibraryOptions) \
  X(cuLibraryLoadFromFile, 12000, None, CUlibrary* library, const char* fileName, CUjit_option* jitOptions, \
    void** jitOptionsValues, unsigned numJitOptions, CUlibraryOption* libraryOptions, void** libraryOptionValues, \
    unsigned numLibraryOptions) \
  X(cuLibraryUnload, 12000, None, CUlibrary library) \
  X(cuLinkAddData_v2, 6050, None, CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name, \
    unsigned numOptions, CUjit_option* options, void** optionValues) \
  X(cuLinkAddFile_v2, 6050, None, CUlinkState state, CUjitInputType type, const char* path, unsigned numOptions, \
    CUjit_option* options, void** optionValues) \
  X(cuLinkComplete, 5050, None, CUlinkState state, void** cubinOut, size_t* sizeOut) \
  X(cuLinkCreate_v2, 6050, None, unsigned numOptions, CUjit_option* options, void** optionValues, \
    CUlinkState* stateOut) \
  X(cuLinkDestroy, 5050, None, CUlinkState state) \
  X(cuModuleEnumerateFunctions, 12040, None, CUfunction* functions, unsigned numFunctions, CUmodule mod) \
  X(cuModuleGetFunction, 2000, None, CUfunction* hfunc, CUmodule hmod, const char* name) \
  X(cuModuleGetFunctionCount, 12040, None, unsigned* count, CUmodule mod) \
  X(cuModuleGetGlobal_v2, 3020, None, CUdeviceptr* dptr, size_t* bytes, CUmodule hmod, const char* name) \
  X(cuModuleGetLoadingMode, 11070, None, CUmoduleLoadingMode* mode) \
  X(cuModuleLoad, 2000, None, CUmodule* module, const char* fname) \
  X(cuModuleLoadData, 2000, None, CUmodule* module, const void* image) \
  X(cuModuleLoadDataEx, 2010, None, CUmodule* module, const void* image, unsigned numOptions, CUjit_option* options, \
    void** optionValues) \
  X(cuModuleLoadFatBinary, 2000, None, CUmodule* module, const void* fatCubin) \
  X(cuModuleUnload, 2000, None, CUmodule hmod) \
  X(cuOccupancyAvailableDynamicSMemPerBlock, 10020, None, size_t* dynamicSmemSize, CUfunction func, int numBlocks, \
    int blockSize) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, None, int* numBlocks, CUfunction func, int blockSize, \
    size_t dynamicSMemSize) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, None, int* numBlocks, CUfunction func, int blockSize, \
    size_t dynamicSMemSize, unsigned flags) \
  X(cuOccupancyMaxActiveClusters, 11070, None, int* numClusters, CUfunction func, const CUlaunchConfig* config) \
  X(cuOccupancyMaxPotentialBlockSize, 6050, None, int* minGridSize, int* blockSize, CUfunction func, \
    CUoccupancyB2DSize blockSizeToDynamicSMemSize, size_t dynamicSMemSize, int blockSizeLimit) \
  X(cuOccupancyMaxPotentialBlockSizeWithFlags, 7000, None, int* minGridSize, int* blockSize, CUfunction func, \
    CUoccupancyB2DSize blockSizeToDynamicSMemSize, size_t dynamicSMemSize, int blockSizeLimit, unsigned flags) \
  X(cuOccupancyMaxPotentialClusterSize, 11070, None, int* clusterSize, CUfunction func, const CUlaunchConfig* config) \
  /* Copies and fills */ \
  X(cuMemcpy, 4000, Ptds, CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) \
  X(cuMemcpy2DAsync_v2, 3020, Ptsz, const CUDA_MEMCPY2D* pCopy, CUstream hStream) \
  X(cuMemcpy2DUnaligned_v2, 3020, Ptds, const CUDA_MEMCPY2D* pCopy) \
  X(cuMemcpy2D_v2, 3020, Ptds, const CUDA_MEMCPY2D* pCopy) \
  X(cuMemcpy3DAsync_v2, 3020, Ptsz, const CUDA_MEMCPY3D* pCopy, CUstream hStream) \
  X(cuMemcpy3DBatchAsync_v2, 13000, Ptsz, size_t numOps, CUDA_MEMCPY3D_BATCH_OP* opList, unsigned long long flags, \
    CUstream hStream) \
  X(cuMemcpy3DPeer, 4000, Ptds, const CUDA_MEMCPY3D_PEER* pCopy) \
  X(cuMemcpy3DPeerAsync, 4000, Ptsz, const CUDA_MEMCPY3D_PEER* pCopy, CUstream hStream) \
  X(cuMemcpy3D_v2, 3020, Ptds, const CUDA_MEMCPY3D* pCopy) \
  X(cuMemcpyAsync, 4000, Ptsz, CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) \
  X(cuMemcpyAtoA_v2, 3020, Ptds, CUarray dstArray, size_t dstOffset, CUarray srcArray, size_t srcOffset, \
    size_t ByteCount) \
  X(cuMemcpyAtoD_v2, 3020, Ptds, CUdeviceptr dstDevice, CUarray srcArray, size_t srcOffset, size_t ByteCount) \
  X(cuMemcpyAtoHAsync_v2, 3020, Ptsz, void* dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount, \
    CUstream hStream) \
  X(cuMemcpyAtoH_v2, 3020, Ptds, void* dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount) \
  X(cuMemcpyBatchAsync_v2, 13000, Ptsz, CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count, \
    CUmemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs, CUstream hStream) \
  X(cuMemcpyDtoA_v2, 3020, Ptds, CUarray dstArray, size_t dstOffset, CUdeviceptr srcDevice, size_t ByteCount) \
  X(cuMemcpyDtoDAsync_v2, 3020, Ptsz, CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, \
    CUstream hStream) \
  X(cuMemcpyDtoD_v2, 3020, Ptds, CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) \
  X(cuMemcpyDtoHAsync_v2, 3020, Ptsz, void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) \
  X(cuMemcpyDtoH_v2, 3020, Ptds, void* dstHost, CUdeviceptr srcDevice, size_t ByteCount) \
  X(cuMemcpyHtoAAsync_v2, 3020, Ptsz, CUarray dstArray, size_t dstOffset, const void* srcHost, size_t ByteCount, \
    CUstream hStream) \
  X(cuMemcpyHtoA_v2, 3020, Ptds, CUarray dstArray, size_t dstOffset, const void* srcHost, size_t ByteCount) \
  X(cuMemcpyHtoDAsync_v2, 3020, Ptsz, CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream hStream) \
  X(cuMemcpyHtoD_v2, 3020, Ptds, CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount) \
  X(cuMemcpyPeer, 4000, Ptds, CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, \
    CUcontext srcContext, size_t ByteCount) \
  X(cuMemcpyPeerAsync, 4000, Ptsz, CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, \
    CUcontext srcContext, size_t ByteCount, CUstream hStream) \
  X(cuMemsetD16Async, 3020, Ptsz, CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream) \
  X(cuMemsetD16_v2, 3020, Ptds, CUdeviceptr dstDevice, unsigned short us, size_t N) \
  X(cuMemsetD2D16Async, 3020, Ptsz, CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width, \
    size_t Height, CUstream hStream) \
  X(cuMemsetD2D16_v2, 3020, Ptds, CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width, \
    size_t Height) \
  X(cuMemsetD2D32Async, 3020, Ptsz, CUdeviceptr dstDevice, size_t dstPitch, unsigned ui, size_t Width, size_t Height, \
    CUstream hStream) \
  X(cuMemsetD2D32_v2, 3020, Ptds, CUdeviceptr dstDevice, size_t dstPitch, unsigned ui, size_t Width, size_t Height) \
  X(cuMemsetD2D8Async, 3020, Ptsz, CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width, \
    size_t Height, CUstream hStream) \
  X(cuMemsetD2D8_v2, 3020, Ptds, CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width, \
    size_t Height) \
  X(cuMemsetD32Async, 3020, Ptsz, CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) \
  X(cuMemsetD32_v2, 3020, Ptds, CUdeviceptr dstDevice, unsigned ui, size_t N) \
  X(cuMemsetD8Async, 3020, Ptsz, CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) \
  X(cuMemsetD8_v2, 3020, Ptds, CUdeviceptr dstDevice, unsigned char uc, size_t N) \
  /* Memory */ \
  X(cuDeviceGetDefaultMemPool, 11020, None, CUmemoryPool* pool_out, CUdevice dev) \
  X(cuDeviceGetMemPool, 11020, None, CUmemoryPool* pool, CUdevice dev) \
  X(cuDeviceSetMemPool, 11020, None, CUdevice dev, CUmemoryPool pool) \
  X(cuMemAddressFree, 10020, None, CUdeviceptr ptr, size_t size) \
  X(cuMemAddressReserve, 10020, None, CUdeviceptr* ptr, size_t size, size_t alignment, CUdeviceptr addr, \
    unsigned long long flags) \
  X(cuMemAdvise_v2, 12020, None, CUdeviceptr devPtr, size_t count, CUmem_advise advice, CUmemLocation location) \
  X(cuMemAllocAsync, 11020, Ptsz, CUdeviceptr* dptr, size_t bytesize, CUstream hStream) \
  X(cuMemAllocFromPoolAsync, 11020, Ptsz, CUdeviceptr* dptr, size_t bytesize, CUmemoryPool pool, CUstream hStream) \
  X(cuMemAllocHost_v2, 3020, None, void** pp, size_t bytesize) \
  X(cuMemAllocManaged, 6000, None, CUdeviceptr* dptr, size_t bytesize, unsigned flags) \
  X(cuMemAllocPitch_v2, 3020, None, CUdeviceptr* dptr, size_t* pPitch, size_t WidthInBytes, size_t Height, \
    unsigned ElementSizeBytes) \
  X(cuMemAlloc_v2, 3020, None, CUdeviceptr* dptr, size_t bytesize) \
  X(cuMemCreate, 10020, None, CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* prop, \
    unsigned long long flags) \
  X(cuMemExportToShareableHandle, 10020, None, void* shareableHandle, CUmemGenericAllocationHandle handle, \
    CUmemAllocationHandleType handleType, unsigned long long flags) \
  X(cuMemFreeAsync, 11020, Ptsz, CUdeviceptr dptr, CUstream hStream) \
  X(cuMemFreeHost, 2000, None, void* p) \
  X(cuMemFree_v2, 3020, None, CUdeviceptr dptr) \
  X(cuIpcCloseMemHandle, 4010, None, CUdeviceptr dptr) \
  X(cuIpcGetEventHandle, 4010, None, CUipcEventHandle* pHandle, CUevent event) \
  X(cuIpcGetMemHandle, 4010, None, CUipcMemHandle* pHandle, CUdeviceptr dptr) \
  X(cuIpcOpenEventHandle, 4010, None, CUevent* phEvent, CUipcEventHandle handle) \
  X(cuIpcOpenMemHandle_v2, 11000, None, CUdeviceptr* pdptr, CUipcMemHandle handle, unsigned Flags) \
  X(cuMemGetAccess, 10020, None, unsigned long long* flags, const CUmemLocation* location, CUdeviceptr ptr) \
  X(cuMemGetAddressRange_v2, 3020, None, CUdeviceptr* pbase, size_t* psize, CUdeviceptr dptr) \
  X(cuMemGetAllocationGranularity, 10020, None, size_t* granularity, const CUmemAllocationProp* prop, \
    CUmemAllocationGranularity_flags option) \
  X(cuMemGetAllocationPropertiesFromHandle, 10020, None, CUmemAllocationProp* prop, \
    CUmemGenericAllocationHandle handle) \
  X(cuMemGetDefaultMemPool, 13000, None, CUmemoryPool* pool_out, CUmemLocation* location, CUmemAllocationType type) \
  X(cuMemGetInfo_v2, 3020, None, size_t* free, size_t* total) \
  X(cuMemGetMemPool, 13000, None, CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) \
  X(cuMemHostAlloc, 2020, None, void** pp, size_t bytesize, unsigned Flags) \
  X(cuMemHostGetDevicePointer_v2, 3020, None, CUdeviceptr* pdptr, void* p, unsigned Flags) \
  X(cuMemHostGetFlags, 2030, None, unsigned* pFlags, void* p) \
  X(cuMemHostRegister_v2, 6050, None, void* p, size_t bytesize, unsigned Flags) \
  X(cuMemHostUnregister, 4000, None, void* p) \
  X(cuMemImportFromShareableHandle, 10020, None, CUmemGenericAllocationHandle* handle, void* osHandle, \
    CUmemAllocationHandleType shHandleType) \
  X(cuMemMap, 10020, None, CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle, \
    unsigned long long flags) \
  X(cuMemPoolCreate, 11020, None, CUmemoryPool* pool, const CUmemPoolProps* poolProps) \
  X(cuMemPoolDestroy, 11020, None, CUmemoryPool pool) \
  X(cuMemPoolExportPointer, 11020, None, CUmemPoolPtrExportData* shareData_out, CUdeviceptr ptr) \
  X(cuMemPoolGetAttribute, 11020, None, CUmemoryPool pool, CUmemPool_attribute attr, void* value) \
  X(cuMemPoolImportPointer, 11020, None, CUdeviceptr* ptr_out, CUmemoryPool pool, CUmemPoolPtrExportData* shareData) \
  X(cuMemPoolSetAttribute, 11020, None, CUmemoryPool pool, CUmemPool_attribute attr, void* value) \
  X(cuMemPoolTrimTo, 11020, None, CUmemoryPool pool, size_t minBytesToKeep) \
  X(cuMemPrefetchAsync_v2, 12020, Ptsz, CUdeviceptr devPtr, size_t count, CUmemLocation location, unsigned flags, \
    CUstream hStream) \
  X(cuMemPrefetchBatchAsync, 13000, Ptsz, CUdeviceptr* dptrs, size_t* sizes, size_t count, \
    CUmemLocation* prefetchLocs, size_t* prefetchLocIdxs, size_t numPrefetchLocs, unsigned long long flags, \
    CUstream hStream) \
  X(cuMemRelease, 10020, None, CUmemGenericAllocationHandle handle) \
  X(cuMemRetainAllocationHandle, 11000, None, CUmemGenericAllocationHandle* handle, void* addr) \
  X(cuMemSetAccess, 10020, None, CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc, size_t count) \
  X(cuMemUnmap, 10020, None, CUdeviceptr ptr, size_t size) \
  X(cuPointerGetAttribute, 4000, None, void* data, CUpointer_attribute attribute, CUdeviceptr ptr) \
  X(cuPointerGetAttributes, 7000, None, unsigned numAttributes, CUpointer_attribute* attributes, void** data, \
    CUdeviceptr ptr) \
  X(cuPointerSetAttribute, 6000, None, const void* value, CUpointer_attribute attribute, CUdeviceptr ptr) \
  /* Arrays and textures */ \
  X(cuArray3DCreate_v2, 3020, None, CUarray* pHandle, const CUDA_ARRAY3D_DESCRIPTOR* pAllocateArray) \
  X(cuArray3DGetDescriptor_v2, 3020, None, CUDA_ARRAY3D_DESCRIPTOR* pArrayDescriptor, CUarray hArray) \
  X(cuArrayCreate_v2, 3020, None, CUarray* pHandle, const CUDA_ARRAY_DESCRIPTOR* pAllocateArray) \
  X(cuArrayDestroy, 2000, None, CUarray hArray) \
  X(cuArrayGetDescriptor_v2, 3020, None, CUDA_ARRAY_DESCRIPTOR* pArrayDescriptor, CUarray hArray) \
  X(cuDeviceGetTexture1DLinearMaxWidth, 11010, None, size_t* maxWidthInElements, CUarray_format format, \
    unsigned numChannels, CUdevice dev) \
  X(cuMipmappedArrayCreate, 5000, None, CUmipmappedArray* pHandle, \
    const CUDA_ARRAY3D_DESCRIPTOR* pMipmappedArrayDesc, unsigned numMipmapLevels) \
  X(cuMipmappedArrayDestroy, 5000, None, CUmipmappedArray hMipmappedArray) \
  X(cuMipmappedArrayGetLevel, 5000, None, CUarray* pLevelArray, CUmipmappedArray hMipmappedArray, unsigned level) \
  X(cuSurfObjectCreate, 5000, None, CUsurfObject* pSurfObject, const CUDA_RESOURCE_DESC* pResDesc) \
  X(cuSurfObjectDestroy, 5000, None, CUsurfObject surfObject) \
  X(cuSurfObjectGetResourceDesc, 5000, None, CUDA_RESOURCE_DESC* pResDesc, CUsurfObject surfObject) \
  X(cuTexObjectCreate, 5000, None, CUtexObject* pTexObject, const CUDA_RESOURCE_DESC* pResDesc, \
    const CUDA_TEXTURE_DESC* pTexDesc, const CUDA_RESOURCE_VIEW_DESC* pResViewDesc) \
  X(cuTexObjectDestroy, 5000, None, CUtexObject texObject) \
  X(cuTexObjectGetResourceDesc, 5000, None, CUDA_RESOURCE_DESC* pResDesc, CUtexObject texObject) \
  X(cuTexObjectGetResourceViewDesc, 5000, None, CUDA_RESOURCE_VIEW_DESC* pResViewDesc, CUtexObject texObject) \
  X(cuTexObjectGetTextureDesc, 5000, None, CUDA_TEXTURE_DESC* pTexDesc, CUtexObject texObject) \
  /* Streams and events */ \
  X(cuEventCreate, 2000, None, CUevent* phEvent, unsigned Flags) \
  X(cuEventDestroy_v2, 4000, None, CUevent hEvent) \
  X(cuEventElapsedTime_v2, 12080, None, float* pMilliseconds, CUevent hStart, CUevent hEnd) \
  X(cuEventQuery, 2000, None, CUevent hEvent) \
  X(cuEventRecord, 2000, Ptsz, CUevent hEvent, CUstream hStream) \
  X(cuEventRecordWithFlags, 11010, Ptsz, CUevent hEvent, CUstream hStream, unsigned flags) \
  X(cuEventSynchronize, 2000, None, CUevent hEvent) \
  X(cuLaunchHostFunc, 10000, Ptsz, CUstream hStream, CUhostFn fn, void* userData) \
  X(cuStreamAddCallback, 5000, Ptsz, CUstream hStream, CUstreamCallback callback, void* userData, unsigned flags) \
  X(cuStreamAttachMemAsync, 6000, Ptsz, CUstream hStream, CUdeviceptr dptr, size_t length, unsigned flags) \
  X(cuStreamBatchMemOp_v2, 11070, Ptsz, CUstream stream, unsigned count, CUstreamBatchMemOpParams* paramArray, \
    unsigned flags) \
  X(cuStreamBeginCaptureToGraph, 12030, Ptsz, CUstream hStream, CUgraph hGraph, const CUgraphNode* dependencies, \
    const CUgraphEdgeData* dependencyData, size_t numDependencies, CUstreamCaptureMode mode) \
  X(cuStreamBeginCapture_v2, 10010, Ptsz, CUstream hStream, CUstreamCaptureMode mode) \
  X(cuStreamCopyAttributes, 11000, Ptsz, CUstream dstStream, CUstream srcStream) \
  X(cuStreamCreate, 2000, None, CUstream* phStream, unsigned Flags) \
  X(cuStreamCreateWithPriority, 5050, None, CUstream* phStream, unsigned flags, int priority) \
  X(cuStreamDestroy_v2, 4000, None, CUstream hStream) \
  X(cuStreamEndCapture, 10000, Ptsz, CUstream hStream, CUgraph* phGraph) \
  X(cuStreamGetAttribute, 11000, Ptsz, CUstream hStream, CUstreamAttrID attr, CUstreamAttrValue* value) \
  X(cuStreamGetCaptureInfo_v3, 12030, Ptsz, CUstream hStream, CUstreamCaptureStatus* captureStatus_out, \
    cuuint64_t* id_out, CUgraph* graph_out, const CUgraphNode** dependencies_out, \
    const CUgraphEdgeData** edgeData_out, size_t* numDependencies_out) \
  X(cuStreamGetCtx, 9020, Ptsz, CUstream hStream, CUcontext* pctx) \
  X(cuStreamGetCtx_v2, 12050, Ptsz, CUstream hStream, CUcontext* pCtx, CUgreenCtx* pGreenCtx) \
  X(cuStreamGetDevice, 12080, Ptsz, CUstream hStream, CUdevice* device) \
  X(cuStreamGetFlags, 5050, Ptsz, CUstream hStream, unsigned* flags) \
  X(cuStreamGetId, 12000, Ptsz, CUstream hStream, unsigned long long* streamId) \
  X(cuStreamGetPriority, 5050, Ptsz, CUstream hStream, int* priority) \
  X(cuStreamIsCapturing, 10000, Ptsz, CUstream hStream, CUstreamCaptureStatus* captureStatus) \
  X(cuStreamQuery, 2000, Ptsz, CUstream hStream) \
  X(cuStreamSetAttribute, 11000, Ptsz, CUstream hStream, CUstreamAttrID attr, const CUstreamAttrValue* param) \
  X(cuStreamSynchronize, 2000, Ptsz, CUstream hStream) \
  X(cuStreamUpdateCaptureDependencies_v2, 12030, Ptsz, CUstream hStream, CUgraphNode* dependencies, \
    const CUgraphEdgeData* dependencyData, size_t numDependencies, unsigned flags) \
  X(cuStreamWaitEvent, 3020, Ptsz, CUstream hStream, CUevent hEvent, unsigned Flags) \
  X(cuStreamWaitValue32_v2, 11070, Ptsz, CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) \
  X(cuStreamWaitValue64_v2, 11070, Ptsz, CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) \
  X(cuStreamWriteValue32_v2, 11070, Ptsz, CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) \
  X(cuStreamWriteValue64_v2, 11070, Ptsz, CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) \
  X(cuThreadExchangeStreamCaptureMode, 10010, None, CUstreamCaptureMode* mode) \
  /* Tensor maps */ \
  X(cuTensorMapEncodeIm2col, 12000, None, CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, \
    cuuint32_t tensorRank, void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides, \
    const int* pixelBoxLowerCorner, const int* pixelBoxUpperCorner, cuuint32_t channelsPerPixel, \
    cuuint32_t pixelsPerColumn, const cuuint32_t* elementStrides, CUtensorMapInterleave interleave, \
    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill) \
  X(cuTensorMapEncodeIm2colWide, 12080, None, CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, \
    cuuint32_t tensorRank, void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides, \
    int pixelBoxLowerCornerWidth, int pixelBoxUpperCornerWidth, cuuint32_t channelsPerPixel, \
    cuuint32_t pixelsPerColumn, const cuuint32_t* elementStrides, CUtensorMapInterleave interleave, \
    CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion, \
    CUtensorMapFloatOOBfill oobFill) \
  X(cuTensorMapEncodeTiled, 12000, None, CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, \
    cuuint32_t tensorRank, void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides, \
    const cuuint32_t* boxDim, const cuuint32_t* elementStrides, CUtensorMapInterleave interleave, \
    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill) \
  X(cuTensorMapReplaceAddress, 12000, None, CUtensorMap* tensorMap, void* globalAddress) \
  /* Graphs */ \
  X(cuDeviceGraphMemTrim, 11040, None, CUdevice device) \
  X(cuGraphAddBatchMemOpNode, 11070, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, const CUDA_BATCH_MEM_OP_NODE_PARAMS* nodeParams) \
  X(cuGraphAddChildGraphNode, 10000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, CUgraph childGraph) \
  X(cuGraphAddDependencies_v2, 12030, None, CUgraph hGraph, const CUgraphNode* from, const CUgraphNode* to, \
    const CUgraphEdgeData* edgeData, size_t numDependencies) \
  X(cuGraphAddEmptyNode, 10000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies) \
  X(cuGraphAddEventRecordNode, 11010, None, CUgraphNode* phGraphNode, CUgraph hGraph, \
    const CUgraphNode* dependencies, size_t numDependencies, CUevent event) \
  X(cuGraphAddEventWaitNode, 11010, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, CUevent event) \
  X(cuGraphAddHostNode, 10000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, const CUDA_HOST_NODE_PARAMS* nodeParams) \
  X(cuGraphAddKernelNode_v2, 12000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS* nodeParams) \
  X(cuGraphAddMemAllocNode, 11040, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, CUDA_MEM_ALLOC_NODE_PARAMS* nodeParams) \
  X(cuGraphAddMemFreeNode, 11040, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, CUdeviceptr dptr) \
  X(cuGraphAddMemcpyNode, 10000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, const CUDA_MEMCPY3D* copyParams, CUcontext ctx) \
  X(cuGraphAddMemsetNode, 10000, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, const CUDA_MEMSET_NODE_PARAMS* memsetParams, CUcontext ctx) \
  X(cuGraphAddNode_v2, 12030, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    const CUgraphEdgeData* dependencyData, size_t numDependencies, CUgraphNodeParams* nodeParams) \
  X(cuGraphBatchMemOpNodeGetParams, 11070, None, CUgraphNode hNode, CUDA_BATCH_MEM_OP_NODE_PARAMS* nodeParams_out) \
  X(cuGraphBatchMemOpNodeSetParams, 11070, None, CUgraphNode hNode, const CUDA_BATCH_MEM_OP_NODE_PARAMS* nodeParams) \
  X(cuGraphChildGraphNodeGetGraph, 10000, None, CUgraphNode hNode, CUgraph* phGraph) \
  X(cuGraphClone, 10000, None, CUgraph* phGraphClone, CUgraph originalGraph) \
  X(cuGraphCreate, 10000, None, CUgraph* phGraph, unsigned flags) \
  X(cuGraphDestroy, 10000, None, CUgraph hGraph) \
  X(cuGraphDestroyNode, 10000, None, CUgraphNode hNode) \
  X(cuGraphEventRecordNodeGetEvent, 11010, None, CUgraphNode hNode, CUevent* event_out) \
  X(cuGraphEventRecordNodeSetEvent, 11010, None, CUgraphNode hNode, CUevent event) \
  X(cuGraphEventWaitNodeGetEvent, 11010, None, CUgraphNode hNode, CUevent* event_out) \
  X(cuGraphEventWaitNodeSetEvent, 11010, None, CUgraphNode hNode, CUevent event) \
  X(cuGraphExecBatchMemOpNodeSetParams, 11070, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_BATCH_MEM_OP_NODE_PARAMS* nodeParams) \
  X(cuGraphExecChildGraphNodeSetParams, 11010, None, CUgraphExec hGraphExec, CUgraphNode hNode, CUgraph childGraph) \
  X(cuGraphExecDestroy, 10000, None, CUgraphExec hGraphExec) \
  X(cuGraphExecEventRecordNodeSetEvent, 11010, None, CUgraphExec hGraphExec, CUgraphNode hNode, CUevent event) \
  X(cuGraphExecEventWaitNodeSetEvent, 11010, None, CUgraphExec hGraphExec, CUgraphNode hNode, CUevent event) \
  X(cuGraphExecGetFlags, 12000, None, CUgraphExec hGraphExec, cuuint64_t* flags) \
  X(cuGraphExecHostNodeSetParams, 10020, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_HOST_NODE_PARAMS* nodeParams) \
  X(cuGraphExecKernelNodeSetParams_v2, 12000, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_KERNEL_NODE_PARAMS* nodeParams) \
  X(cuGraphExecMemcpyNodeSetParams, 10020, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_MEMCPY3D* copyParams, CUcontext ctx) \
  X(cuGraphExecMemsetNodeSetParams, 10020, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_MEMSET_NODE_PARAMS* memsetParams, CUcontext ctx) \
  X(cuGraphExecNodeSetParams, 12020, None, CUgraphExec hGraphExec, CUgraphNode hNode, CUgraphNodeParams* nodeParams) \
  X(cuGraphExecUpdate_v2, 12000, None, CUgraphExec hGraphExec, CUgraph hGraph, \
    CUgraphExecUpdateResultInfo* resultInfo) \
  X(cuGraphGetEdges_v2, 12030, None, CUgraph hGraph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edgeData, \
    size_t* numEdges) \
  X(cuGraphGetNodes, 10000, None, CUgraph hGraph, CUgraphNode* nodes, size_t* numNodes) \
  X(cuGraphGetRootNodes, 10000, None, CUgraph hGraph, CUgraphNode* rootNodes, size_t* numRootNodes) \
  X(cuGraphHostNodeGetParams, 10000, None, CUgraphNode hNode, CUDA_HOST_NODE_PARAMS* nodeParams) \
  X(cuGraphHostNodeSetParams, 10000, None, CUgraphNode hNode, const CUDA_HOST_NODE_PARAMS* nodeParams) \
  X(cuGraphInstantiateWithFlags, 11040, None, CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long flags) \
  X(cuGraphInstantiateWithParams, 12000, Ptsz, CUgraphExec* phGraphExec, CUgraph hGraph, \
    CUDA_GRAPH_INSTANTIATE_PARAMS* instantiateParams) \
  X(cuGraphKernelNodeGetAttribute, 11000, None, CUgraphNode hNode, CUkernelNodeAttrID attr, \
    CUkernelNodeAttrValue* value_out) \
  X(cuGraphKernelNodeGetParams_v2, 12000, None, CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS* nodeParams) \
  X(cuGraphKernelNodeSetAttribute, 11000, None, CUgraphNode hNode, CUkernelNodeAttrID attr, \
    const CUkernelNodeAttrValue* value) \
  X(cuGraphKernelNodeSetParams_v2, 12000, None, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS* nodeParams) \
  X(cuGraphLaunch, 10000, Ptsz, CUgraphExec hGraph, CUstream hStream) \
  X(cuGraphMemAllocNodeGetParams, 11040, None, CUgraphNode hNode, CUDA_MEM_ALLOC_NODE_PARAMS* params_out) \
  X(cuGraphMemFreeNodeGetParams, 11040, None, CUgraphNode hNode, CUdeviceptr* dptr_out) \
  X(cuGraphMemcpyNodeGetParams, 10000, None, CUgraphNode hNode, CUDA_MEMCPY3D* nodeParams) \
  X(cuGraphMemcpyNodeSetParams, 10000, None, CUgraphNode hNode, const CUDA_MEMCPY3D* nodeParams) \
  X(cuGraphMemsetNodeGetParams, 10000, None, CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS* nodeParams) \
  X(cuGraphMemsetNodeSetParams, 10000, None, CUgraphNode hNode, const CUDA_MEMSET_NODE_PARAMS* nodeParams) \
  X(cuGraphNodeFindInClone, 10000, None, CUgraphNode* phNode, CUgraphNode hOriginalNode, CUgraph hClonedGraph) \
  X(cuGraphNodeGetDependencies_v2, 12030, None, CUgraphNode hNode, CUgraphNode* dependencies, \
    CUgraphEdgeData* edgeData, size_t* numDependencies) \
  X(cuGraphNodeGetDependentNodes_v2, 12030, None, CUgraphNode hNode, CUgraphNode* dependentNodes, \
    CUgraphEdgeData* edgeData, size_t* numDependentNodes) \
  X(cuGraphNodeGetEnabled, 11060, None, CUgraphExec hGraphExec, CUgraphNode hNode, unsigned* isEnabled) \
  X(cuGraphNodeGetType, 10000, None, CUgraphNode hNode, CUgraphNodeType* type) \
  X(cuGraphNodeSetEnabled, 11060, None, CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled) \
  X(cuGraphNodeSetParams, 12020, None, CUgraphNode hNode, CUgraphNodeParams* nodeParams) \
  X(cuGraphRemoveDependencies_v2, 12030, None, CUgraph hGraph, const CUgraphNode* from, const CUgraphNode* to, \
    const CUgraphEdgeData* edgeData, size_t numDependencies) \
  X(cuGraphUpload, 11010, Ptsz, CUgraphExec hGraph, CUstream hStream)

// Those that only older programs call, or that only CUPTI reports. cuda.h makes a macro of most of these names, so X may
// paste or quote them, but not use them bare.
#define REWARP_OTHER_SPELLINGS(X) \
  X(cuCtxCreate_v2, 3020, None, CUcontext* pctx, unsigned flags, CUdevice dev) \
  X(cuCtxCreate_v3, 11040, None, CUcontext* pctx, CUexecAffinityParam* paramsArray, int numParams, unsigned flags, \
    CUdevice dev) \
  X(cuCtxDestroy, 2000, None, CUcontext ctx) \
  X(cuDevicePrimaryCtxRelease, 7000, None, CUdevice dev) \
  X(cuDevicePrimaryCtxReset, 7000, None, CUdevice dev) \
  X(cuDevicePrimaryCtxSetFlags, 7000, None, CUdevice dev, unsigned flags) \
  X(cuEventDestroy, 2000, None, CUevent hEvent) \
  X(cuEventElapsedTime, 2000, None, float* pMilliseconds, CUevent hStart, CUevent hEnd) \
  X(cuGraphAddNode, 12020, None, CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies, \
    size_t numDependencies, CUgraphNodeParams* nodeParams) \
  X(cuGraphExecKernelNodeSetParams, 10010, None, CUgraphExec hGraphExec, CUgraphNode hNode, \
    const CUDA_KERNEL_NODE_PARAMS_v1* nodeParams) \
  X(cuGraphExecUpdate, 10020, None, CUgraphExec hGraphExec, CUgraph hGraph, CUgraphNode* hErrorNode_out, \
    CUgraphExecUpdateResult* updateResult_out) \
  X(cuGraphInstantiate, 10000, None, CUgraphExec* phGraphExec, CUgraph hGraph, CUgraphNode* phErrorNode, \
    char* logBuffer, size_t bufferSize) \
  X(cuGraphInstantiate_v2, 11000, None, CUgraphExec* phGraphExec, CUgraph hGraph, CUgraphNode* phErrorNode, \
    char* logBuffer, size_t bufferSize) \
  X(cuGraphKernelNodeSetParams, 10000, None, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS_v1* nodeParams) \
  X(cuMemHostAlloc_v2, 0, None, void** pp, size_t bytesize, unsigned Flags) \
  X(cuMemHostRegister, 4000, None, void* p, size_t bytesize, unsigned Flags) \
  X(cuMemPrefetchAsync, 8000, Ptsz, CUdeviceptr devPtr, size_t count, CUdevice dstDevice, CUstream hStream) \
  X(cuMemcpy3DBatchAsync, 12080, Ptsz, size_t numOps, CUDA_MEMCPY3D_BATCH_OP* opList, size_t* failIdx, \
    unsigned long long flags, CUstream hStream) \
  X(cuMemcpyBatchAsync, 12080, Ptsz, CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count, \
    CUmemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs, size_t* failIdx, CUstream hStream) \
  X(cuMemcpy_v2, 0, None, CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) \
  X(cuStreamBatchMemOp, 8000, Ptsz, CUstream stream, unsigned count, CUstreamBatchMemOpParams* paramArray, \
    unsigned flags) \
  X(cuStreamBeginCapture, 10000, Ptsz, CUstream hStream) \
  X(cuStreamDestroy, 2000, None, CUstream hStream) \
  X(cuStreamWaitValue32, 8000, Ptsz, CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) \
  X(cuStreamWaitValue64, 9000, Ptsz, CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) \
  X(cuStreamWriteValue32, 8000, Ptsz, CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) \
  X(cuStreamWriteValue64, 9000, Ptsz, CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags)
// clang-format on
