// A driver and an NVRTC whose GPU computes nothing, and fails when a test says so.
//
// STAND_IN_DRIVER is the version of the one, and STAND_IN_NVRTC the major version of the other. Once
// the file STAND_IN_ERROR exists, every launch fails. Once the file STAND_IN_GARBAGE does, what comes
// back from the device is nonsense.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "no_cublas.c"

enum { ILLEGAL_ADDRESS = 700 };

#define CALL(name, parameters, work) \
  int name parameters {              \
    work;                            \
    return 0;                        \
  }
#define IGNORES(name) CALL(name, (void), )
#define MAKES(name) CALL(name, (void** handle), *handle = (void*)1)

static int has_happened(const char* variable) {
  return getenv(variable) && access(getenv(variable), F_OK) == 0;
}

static void download(unsigned* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  for (size_t i = has_happened("STAND_IN_GARBAGE") ? bytes / sizeof *to : 0; i > 0; --i) {
    to[i - 1] = 1;
  }
}

int cuLaunchKernelEx(void) { return has_happened("STAND_IN_ERROR") ? ILLEGAL_ADDRESS : 0; }
int cuGraphLaunch(void) { return cuLaunchKernelEx(); }

CALL(cuDriverGetVersion, (int* version), *version = atoi(getenv("STAND_IN_DRIVER")))
CALL(cuGetErrorString, (int error, const char** text), *text = "an illegal memory access")
CALL(cuDeviceGetCount, (int* count), *count = 1)
CALL(cuDeviceGet, (int* device), *device = 0)
CALL(cuDeviceGetName, (char* name), strcpy(name, "stand-in"))
// That makes it an Ampere with eight multiprocessors.
CALL(cuDeviceGetAttribute, (int* value), *value = 8)
CALL(cuMemGetInfo_v2, (size_t* free, size_t* total), *free = *total = 1 << 30)
CALL(cuMemAllocAsync, (void** memory, size_t bytes), *memory = calloc(bytes, 1))
CALL(cuMemHostAlloc, (void** memory, size_t bytes), *memory = calloc(bytes, 1))
CALL(cuMemFreeAsync, (void* memory), free(memory))
CALL(cuMemFreeHost, (void* memory), free(memory))
CALL(cuMemcpyHtoDAsync_v2, (void* to, void* from, size_t bytes), memcpy(to, from, bytes))
CALL(cuMemcpyDtoDAsync_v2, (void* to, void* from, size_t bytes), memcpy(to, from, bytes))
CALL(cuMemcpyDtoHAsync_v2, (void* to, void* from, size_t bytes), download(to, from, bytes))
CALL(cuStreamEndCapture, (void* stream, void** graph), *graph = (void*)1)
CALL(nvrtcVersion, (int* major, int* minor), (*major = atoi(getenv("STAND_IN_NVRTC")), *minor = 8))
CALL(nvrtcGetCUBINSize, (void* program, size_t* bytes), *bytes = 1)
CALL(nvrtcGetProgramLogSize, (void* program, size_t* bytes), *bytes = 1)

MAKES(cuCtxGetCurrent)
MAKES(cuDeviceGetDefaultMemPool)
MAKES(cuDevicePrimaryCtxRetain)
MAKES(cuEventCreate)
MAKES(cuGraphInstantiateWithFlags)
MAKES(cuModuleGetFunction)
MAKES(cuModuleLoadData)
MAKES(cuStreamCreateWithPriority)
MAKES(nvrtcCreateProgram)

IGNORES(cuCtxPopCurrent_v2)
IGNORES(cuCtxPushCurrent_v2)
IGNORES(cuCtxSetCurrent)
IGNORES(cuCtxSynchronize)
IGNORES(cuDevicePrimaryCtxRelease_v2)
IGNORES(cuEventDestroy_v2)
IGNORES(cuEventRecord)
IGNORES(cuEventSynchronize)
IGNORES(cuFuncSetAttribute)
IGNORES(cuGraphDestroy)
IGNORES(cuGraphExecDestroy)
IGNORES(cuInit)
IGNORES(cuMemPoolSetAttribute)
IGNORES(cuModuleUnload)
IGNORES(cuStreamBeginCapture_v2)
IGNORES(cuStreamDestroy_v2)
IGNORES(cuStreamSynchronize)
IGNORES(cuStreamWaitEvent)
IGNORES(nvrtcCompileProgram)
IGNORES(nvrtcDestroyProgram)
IGNORES(nvrtcGetCUBIN)
IGNORES(nvrtcGetProgramLog)
