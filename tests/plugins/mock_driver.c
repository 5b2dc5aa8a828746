/* An OpenCL driver with one GPU, on which every kernel is reshape.cl's copy of 4-byte elements.
 * MOCK_DRIVER picks a fault: "no_devices", "mute" (the device answers no query), "crash" (on loading), or a number:
 * the device is lost, for the rest of the process, in the launch of so many elements.
 * MOCK_EMBEDDED gives it the embedded profile, without "int64", "compiler", "nan", "nearest" or "nothing".
 * Each program that is made says on the standard error whether it came from source or from a binary. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters): the signatures are OpenCL's */

typedef struct Object {
  const cl_icd_dispatch* dispatch;
  char* bytes; /* Of a buffer. */
  union {      /* Of a kernel: the input and its offset, the output and its offset, and the count. */
    struct Object* buffer;
    cl_ulong offset;
    cl_uint count;
  } arguments[5];
} Object;

static cl_icd_dispatch dispatch;
static Object shared = {&dispatch}; /* The platform, the device, and all else that holds nothing. */
static const char binary[] = "a mock binary";
static cl_int health = CL_SUCCESS;

static const char* fault(void) {
  const char* name = getenv("MOCK_DRIVER");
  return name ? name : "";
}

static int lacks(const char* feature) {
  const char* name = getenv("MOCK_EMBEDDED");
  return name && strcmp(name, feature) == 0;
}

static cl_int answer(const void* value, size_t size, void* out, size_t* out_size) {
  if (out) memcpy(out, value, size);
  if (out_size) *out_size = size;
  return CL_SUCCESS;
}

#define TEXT(text) answer(text, sizeof(text), out, out_size)
#define VALUE(type, ...) answer((const void*)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), out, out_size)

/* No two kinds of object share a query's number. */
static cl_int info(void* object, cl_uint query, size_t room, void* out, size_t* out_size) {
  switch (query) {
    case CL_PLATFORM_NAME: return TEXT("Mock");
    case CL_DEVICE_NAME: return TEXT("Mock GPU");
    case CL_PLATFORM_VERSION:
    case CL_DEVICE_VERSION: return TEXT("OpenCL 1.2 mock");
    case CL_PLATFORM_EXTENSIONS: return TEXT("cl_khr_icd");
    case CL_DEVICE_PROFILE: return getenv("MOCK_EMBEDDED") ? TEXT("EMBEDDED_PROFILE") : TEXT("FULL_PROFILE");
    case CL_DEVICE_EXTENSIONS: return getenv("MOCK_EMBEDDED") && !lacks("int64") ? TEXT("cles_khr_int64") : TEXT("");
    case CL_DEVICE_COMPILER_AVAILABLE: return VALUE(cl_bool, !lacks("compiler"));
    case CL_DEVICE_SINGLE_FP_CONFIG:
      return VALUE(cl_device_fp_config,
                   (lacks("nan") ? 0 : CL_FP_INF_NAN) | (lacks("nearest") ? 0 : CL_FP_ROUND_TO_NEAREST));
    case CL_DEVICE_TYPE: return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_PROGRAM_NUM_DEVICES: return VALUE(cl_uint, 1);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    case CL_KERNEL_WORK_GROUP_SIZE: return VALUE(size_t, 64);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return VALUE(size_t, 64, 64, 64);
    case CL_DEVICE_LOCAL_MEM_SIZE:
    case CL_KERNEL_LOCAL_MEM_SIZE:
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return VALUE(cl_ulong, 16 << 20);
    case CL_DEVICE_PLATFORM:
    case CL_CONTEXT_DEVICES:
    case CL_QUEUE_CONTEXT:
    case CL_QUEUE_DEVICE:
    case CL_PROGRAM_DEVICES: return VALUE(void*, &shared);
    case CL_PROGRAM_BINARY_SIZES: return VALUE(size_t, sizeof binary);
    case CL_PROGRAM_BINARIES: return answer(binary, sizeof binary, out ? *(void**)out : NULL, NULL);
    default: return TEXT("1");
  }
}

static cl_int device_info(void* device, cl_uint query, size_t room, void* out, size_t* out_size) {
  const int mute = strcmp(fault(), "mute") == 0 && query != CL_DEVICE_PLATFORM;
  return mute ? CL_OUT_OF_RESOURCES : info(device, query, room, out, out_size);
}

static cl_int info_on_device(void* object, void* device, cl_uint query, size_t room, void* out, size_t* out_size) {
  return info(object, query, room, out, out_size);
}

static cl_int list_one(void** out, cl_uint* count) {
  if (out) *out = &shared;
  if (count) *count = 1;
  return CL_SUCCESS;
}

static cl_int list_devices(void* platform, cl_device_type type, cl_uint room, void** out, cl_uint* count) {
  return strcmp(fault(), "no_devices") == 0 ? CL_OUT_OF_HOST_MEMORY : list_one(out, count);
}

static void* make(size_t bytes, cl_int* error) {
  Object* object = calloc(1, sizeof *object);
  *object = (Object){&dispatch, calloc(1, bytes)};
  if (error) *error = CL_SUCCESS;
  return object;
}

static void* make_context(void* properties, cl_uint count, void* devices, void* notify, void* data, cl_int* error) {
  return make(1, error);
}

static void* make_queue(void* context, void* device, cl_ulong properties, cl_int* error) { return make(1, error); }
static void* make_kernel(void* program, const char* name, cl_int* error) { return make(1, error); }
static void* make_buffer(void* context, cl_ulong flags, size_t size, void* host, cl_int* error) {
  return make(size, error);
}

static void* from_source(void* context, cl_uint count, void* texts, void* lengths, cl_int* error) {
  fputs("mock: from source\n", stderr);
  return make(1, error);
}

static void* from_binary(void* context, cl_uint count, void* devices, const size_t* sizes, const char** binaries,
                         cl_int* statuses, cl_int* error) {
  if (sizes[0] != sizeof binary || memcmp(binaries[0], binary, sizeof binary) != 0) abort();
  fputs("mock: from binary\n", stderr);
  return make(1, error);
}

static cl_int set_argument(Object* kernel, cl_uint index, size_t size, const void* value) {
  return answer(value, size, &kernel->arguments[index], NULL);
}

static cl_int write_buffer(void* queue, Object* buffer, cl_bool wait, size_t offset, size_t size, const void* from) {
  memcpy(buffer->bytes + offset, from, size);
  return health;
}

static cl_int read_buffer(void* queue, Object* buffer, cl_bool wait, size_t offset, size_t size, void* to) {
  memcpy(to, buffer->bytes + offset, size);
  return health;
}

static cl_int launch(void* queue, Object* kernel) {
  const cl_uint count = kernel->arguments[4].count;
  /* As with a real device, the loss shows only in later calls. */
  if (count == strtoul(fault(), NULL, 10)) health = CL_OUT_OF_RESOURCES;
  memcpy(kernel->arguments[2].buffer->bytes + kernel->arguments[3].offset,
         kernel->arguments[0].buffer->bytes + kernel->arguments[1].offset, count * sizeof(float));
  return CL_SUCCESS;
}

static cl_int finish(void) { return health; }
static cl_int succeed(void) { return CL_SUCCESS; }

static cl_int list_platforms(cl_uint room, void** out, cl_uint* count) {
  if (strcmp(fault(), "crash") == 0) abort();
#define SERVE(name, function) dispatch.name = (__typeof__(dispatch.name))(void (*)(void))(function)
  SERVE(clGetPlatformInfo, info);
  SERVE(clGetContextInfo, info);
  SERVE(clGetCommandQueueInfo, info);
  SERVE(clGetProgramInfo, info);
  SERVE(clGetDeviceInfo, device_info);
  SERVE(clGetProgramBuildInfo, info_on_device);
  SERVE(clGetKernelWorkGroupInfo, info_on_device);
  SERVE(clGetDeviceIDs, list_devices);
  SERVE(clCreateContext, make_context);
  SERVE(clCreateCommandQueue, make_queue);
  SERVE(clCreateBuffer, make_buffer);
  SERVE(clCreateKernel, make_kernel);
  SERVE(clCreateProgramWithSource, from_source);
  SERVE(clCreateProgramWithBinary, from_binary);
  SERVE(clSetKernelArg, set_argument);
  SERVE(clEnqueueWriteBuffer, write_buffer);
  SERVE(clEnqueueReadBuffer, read_buffer);
  SERVE(clEnqueueNDRangeKernel, launch);
  SERVE(clFinish, finish);
  SERVE(clBuildProgram, succeed);
#define UNCOUNTED(kind) SERVE(clRetain##kind, succeed), SERVE(clRelease##kind, succeed)
  UNCOUNTED(Device), UNCOUNTED(Context), UNCOUNTED(CommandQueue);
  UNCOUNTED(MemObject), UNCOUNTED(Program), UNCOUNTED(Kernel);
  return list_one(out, count);
}

void* clGetExtensionFunctionAddress(const char* name) {
  if (strcmp(name, "clGetPlatformInfo") == 0) return (void*)info;
  return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? (void*)list_platforms : NULL;
}
/* NOLINTEND(misc-unused-parameters) */
