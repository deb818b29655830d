/* A mock of NVIDIA's driver with several devices, for tests on a machine without a GPU.
 *
 * It runs no kernels. It writes the calls that tests check to standard error, each as `driver: device N: CALL`, where N
 * is the calling thread's current device. A call that breaks one of the driver's rules, or that races with pending
 * work on another device, also writes a line that starts with `driver: violation`.
 *
 * Build it with `cc -shared -fPIC libcuda.c -o libcuda.so.1`. */
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { DEVICE_COUNT = 3, MAX_ALLOCATIONS = 4096, NO_DEVICE = -1 };
enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, INVALID_HANDLE = 400 };
enum MemoryKind { HOST, PINNED, DEVICE, MANAGED };
static const char *const KIND_NAMES[] = {"host", "pinned", "device", "managed"};

/* The low four bits of a context, module, function, stream or event hold its device, and the rest a serial number. */
typedef uintptr_t Handle;
static const Handle FIRST_HANDLE = 0x7000000000;

struct Allocation {
  uintptr_t address;
  size_t size;
  enum MemoryKind kind;
  int device;
};

static struct Allocation allocations[MAX_ALLOCATIONS];
static int allocation_count;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_context[DEVICE_COUNT], has_pending_work[DEVICE_COUNT];
/* Work on the device at the index would race with an unfinished copy on the device that is one less than the value. */
static atomic_int pending_peer_copy[DEVICE_COUNT];
static atomic_uintptr_t last_managed_argument[DEVICE_COUNT], handle_count;
/* The handles of each device below this have been destroyed by a reset. */
static _Atomic Handle first_valid_handle[DEVICE_COUNT];
static _Thread_local Handle current_context;

static int get_device(Handle handle) { return (int)(handle & 15); }
static int get_current_device(void) { return current_context ? get_device(current_context) : NO_DEVICE; }
static int get_stream_device(Handle stream) { return stream > 2 ? get_device(stream) : get_current_device(); }

__attribute__((format(printf, 1, 2))) static void log_call(const char *format, ...) {
  char text[200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "driver: device %d: %s\n", get_current_device(), text);
}

static int report_violation(int error, const char *text) {
  fprintf(stderr, "driver: violation: %s\n", text);
  return error;
}

static int create_handle(Handle *handle) {
  if (!current_context) return report_violation(INVALID_CONTEXT, "no context is current");
  *handle = FIRST_HANDLE + 16 * ++handle_count + (Handle)get_current_device();
  return SUCCESS;
}

static struct Allocation find_allocation(uintptr_t address) {
  struct Allocation found = {0, 0, HOST, NO_DEVICE};
  pthread_mutex_lock(&allocations_lock);
  for (int index = 0; index < allocation_count; index++)
    if (address - allocations[index].address < allocations[index].size) found = allocations[index];
  pthread_mutex_unlock(&allocations_lock);
  return found;
}

static int allocate_memory(uintptr_t *address, size_t size, enum MemoryKind kind) {
  if (!current_context) return report_violation(INVALID_CONTEXT, "no context is current");
  void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_mutex_lock(&allocations_lock);
  bool has_room = mapping != MAP_FAILED && allocation_count < MAX_ALLOCATIONS;
  *address = (uintptr_t)mapping;
  if (has_room) allocations[allocation_count++] = (struct Allocation){*address, size, kind, get_current_device()};
  pthread_mutex_unlock(&allocations_lock);
  return has_room ? SUCCESS : OUT_OF_MEMORY;
}

/* Frees the allocation at `address`, and all those of `device`. Their pages stay reserved, so a later access faults. */
static int free_allocations(uintptr_t address, int device) {
  pthread_mutex_lock(&allocations_lock);
  for (struct Allocation *it = allocations; it < allocations + allocation_count; it++)
    if (it->address == address || it->device == device) {
      mprotect((void *)it->address, it->size, PROT_NONE);
      it->size = 0;
    }
  pthread_mutex_unlock(&allocations_lock);
  return SUCCESS;
}

/* Checks that a transfer in `stream` may access `address` now. */
static void check_access(uintptr_t address, Handle stream) {
  struct Allocation allocation = find_allocation(address);
  int device = get_stream_device(stream);
  if (allocation.kind < DEVICE || allocation.device == device) return;
  if (has_pending_work[allocation.device]) report_violation(SUCCESS, "a transfer races with a kernel of another device");
  pending_peer_copy[allocation.device] = device + 1;
}

static int finish_work(int device) {
  has_pending_work[device] = false;
  for (int peer = 0; peer < DEVICE_COUNT; peer++)
    if (pending_peer_copy[peer] == device + 1) pending_peer_copy[peer] = 0;
  return SUCCESS;
}

#define STORES(name, type, value, ...) \
  int name(type *result, ##__VA_ARGS__) { return *result = (value), SUCCESS; }
#define SUCCEEDS(name) \
  int name() { return SUCCESS; }

/* Devices and contexts. */

SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuCtxEnablePeerAccess)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)
STORES(cuDriverGetVersion, int, 13000)
STORES(cuDeviceGetCount, int, DEVICE_COUNT)
STORES(cuDeviceGet, int, ordinal, int ordinal)
STORES(cuDeviceTotalMem_v2, size_t, (size_t)(device + 1) << 34, int device)
STORES(cuDeviceCanAccessPeer, int, 1)
STORES(cuCtxGetCurrent, Handle, current_context)
STORES(cuCtxGetLimit, size_t, 1024)

int cuDeviceGetName(char *name, int length, int device) { return snprintf(name, length, "mock %d", device) < 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MULTIPROCESSORS = 16, THREADS_PER_MULTIPROCESSOR = 39, MAJOR = 75, MINOR = 76 };
  switch (attribute) {
    case MULTIPROCESSORS: *value = 100 + device; break;
    case THREADS_PER_MULTIPROCESSOR: *value = 2048; break;
    case MAJOR: *value = 9; break;
    case MINOR: *value = 0; break;
    default: *value = 1;
  }
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(Handle *context, int device) {
  if (!atomic_exchange(&has_context[device], true)) log_call("create context %d", device);
  *context = 0x1000 + (Handle)device;
  return SUCCESS;
}

int cuDevicePrimaryCtxReset_v2(int device) {
  log_call("reset context %d", device);
  has_context[device] = false;
  first_valid_handle[device] = FIRST_HANDLE + 16 * ++handle_count;
  return free_allocations(0, device);
}

int cuCtxGetId(Handle context, uint64_t *id) { return *id = first_valid_handle[get_device(context)] + context, SUCCESS; }
int cuCtxSetCurrent(Handle context) { return current_context = context, SUCCESS; }
int cuCtxGetDevice(int *device) { return *device = get_current_device(), current_context ? SUCCESS : INVALID_CONTEXT; }
int cuCtxSynchronize(void) { return log_call("synchronize"), finish_work(get_current_device()); }

/* Memory. */

SUCCEEDS(cuMemHostRegister_v2)
STORES(cuMemHostGetDevicePointer_v2, uintptr_t, address, uintptr_t address)

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  cuDeviceTotalMem_v2(free_bytes, get_current_device());
  return cuDeviceTotalMem_v2(total_bytes, get_current_device());
}

int cuMemAlloc_v2(uintptr_t *address, size_t size) {
  return log_call("allocate device"), allocate_memory(address, size, DEVICE);
}

int cuMemAllocManaged(uintptr_t *address, size_t size) {
  return log_call("allocate managed"), allocate_memory(address, size, MANAGED);
}

int cuMemHostAlloc(uintptr_t *address, size_t size) { return allocate_memory(address, size, PINNED); }

int cuMemFree_v2(uintptr_t address) {
  for (int device = 0; device < DEVICE_COUNT; device++)
    if (find_allocation(address).kind == MANAGED && has_pending_work[device] && last_managed_argument[device] == address)
      report_violation(SUCCESS, "managed memory is freed while a kernel uses it");
  return free_allocations(address, NO_DEVICE);
}

int cuMemFreeHost(uintptr_t address) { return free_allocations(address, NO_DEVICE); }

int cuPointerGetAttributes(unsigned count, const int *attributes, int **values, uintptr_t address) {
  enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9 };
  struct Allocation allocation = find_allocation(address);
  for (unsigned index = 0; index < count && allocation.kind != HOST; index++) switch (attributes[index]) {
      case MEMORY_TYPE: *values[index] = allocation.kind == PINNED ? 1 : 2; break;
      case IS_MANAGED: *values[index] = allocation.kind == MANAGED; break;
      case DEVICE_ORDINAL: *values[index] = allocation.device; break;
      default: return INVALID_VALUE;
    }
  return SUCCESS;
}

int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t size, Handle stream) {
  log_call("copy to %d from %d", find_allocation(to).device, find_allocation(from).device);
  check_access(to, stream);
  check_access(from, stream);
  memmove((void *)to, (void *)from, size);
  return SUCCESS;
}

int cuMemsetD8Async(uintptr_t to, uint8_t value, size_t count, Handle stream) {
  check_access(to, stream);
  memset((void *)to, value, count);
  return SUCCESS;
}

int cuMemsetD32Async(uintptr_t to, uint32_t value, size_t count, Handle stream) {
  check_access(to, stream);
  for (size_t index = 0; index < count; index++) ((uint32_t *)to)[index] = value;
  return SUCCESS;
}

/* Kernels. */

SUCCEEDS(cuFuncSetAttribute)
STORES(cuModuleGetFunction, Handle, module, Handle module)
STORES(cuFuncGetAttribute, int, attribute == 0 ? 1024 : 0, int attribute)
STORES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2048 / threads, Handle function, int threads)

int cuModuleLoadDataEx(Handle *module) { return create_handle(module); }
int cuModuleGetGlobal_v2(uintptr_t *address) { return allocate_memory(address, 1 << 16, DEVICE); }

/* Logs where the first address among the parameters is, and checks that none is on another device. */
int cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, Handle stream, void **parameters, void **extra) {
  int device = get_current_device();
  if (function < first_valid_handle[device]) return INVALID_HANDLE;
  if (get_device(function) != device) return report_violation(INVALID_HANDLE, "the kernel is another device's");
  if (get_stream_device(stream) != device) return report_violation(INVALID_HANDLE, "the stream is another device's");
  if (pending_peer_copy[device]) report_violation(SUCCESS, "a kernel races with a transfer of another device");
  enum MemoryKind first_kind = HOST;
  for (size_t index = 0; extra && index < *(size_t *)extra[3] / sizeof(uintptr_t); index++) {
    struct Allocation allocation = find_allocation(((uintptr_t *)extra[1])[index]);
    if (allocation.kind == DEVICE && allocation.device != device) report_violation(SUCCESS, "the data is another device's");
    if (allocation.kind == MANAGED) last_managed_argument[device] = allocation.address;
    if (first_kind == HOST) first_kind = allocation.kind;
  }
  log_call("launch in the %s stream with %s data", stream > 2 ? "own" : "null", KIND_NAMES[first_kind]);
  has_pending_work[device] = true;
  return SUCCESS;
}

/* Streams and events. */

SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2)

int cuStreamCreateWithPriority(Handle *stream) { return create_handle(stream); }
int cuEventCreate(Handle *event) { return create_handle(event); }
int cuStreamIsCapturing(Handle stream, int *status) { return *status = 0, SUCCESS; }

int cuStreamSynchronize(Handle stream) {
  log_call("synchronize the %s stream", stream > 2 ? "own" : "null");
  return finish_work(get_stream_device(stream));
}

int cuEventRecord(Handle event, Handle stream) {
  bool is_same_device = get_device(event) == get_stream_device(stream);
  return is_same_device ? SUCCESS : report_violation(INVALID_HANDLE, "the event is another device's");
}

int cuStreamWaitEvent(Handle stream, Handle event) { return log_call("wait for an event of %d", get_device(event)), SUCCESS; }
