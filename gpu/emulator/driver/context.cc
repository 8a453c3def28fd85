// The driver calls for devices, contexts and errors, and the controls that tests use.
#include <stdlib.h>
#include <string.h>

#include <mutex>
#include <sstream>

#include "state.h"

namespace emu {

Settings settings;
Counts counts;
std::map<CUcontext, Context>& contexts = *new std::map<CUcontext, Context>;

namespace {

std::mutex driver_lock;
bool configured, initialised;
thread_local std::vector<CUcontext> context_stack;
thread_local Failure last_failure;

void configure(const char* text) {
  settings = {};
  const std::map<std::string, long*> fields = {
      {"devices", &settings.devices},       {"memory", &settings.memory},   {"multiprocessors", &settings.multiprocessors},
      {"capability", &settings.capability}, {"version", &settings.version}, {"seed", &settings.seed},
      {"fail_call", &settings.fail_call},   {"fail_allocation", &settings.fail_allocation},
      {"pinned", &settings.pinned},         {"fail_work", &settings.fail_work}, {"sticky", &settings.sticky}};
  std::istringstream words(text ? text : "");
  for (std::string word; words >> word;) {
    const size_t split = word.find('=');
    const auto field = fields.find(word.substr(0, split));
    require(field != fields.end(), CUDA_ERROR_INVALID_VALUE, "unknown setting %s", word.c_str());
    *field->second = atol(word.c_str() + split + 1);
  }
  counts.calls = counts.allocations = counts.launches = counts.streamed_in = counts.streamed_out = counts.work = counts.loaded = 0;
  seed_order(settings.seed);
  configured = true;
}

// visible_devices applies CUDA_VISIBLE_DEVICES, which ends at its first invalid entry.
std::vector<int> visible_devices() {
  std::vector<int> visible;
  const char* list = getenv("CUDA_VISIBLE_DEVICES");
  if (!list)
    for (int device = 0; device < settings.devices; device++) visible.push_back(device);
  std::istringstream entries(list ? list : "");
  for (int device; entries >> device && device >= 0 && device < settings.devices; entries.ignore()) visible.push_back(device);
  return visible;
}

int physical(CUdevice device) {
  const std::vector<int> visible = visible_devices();
  require(size_t(device) < visible.size(), CUDA_ERROR_INVALID_DEVICE, "there is no device %d", device);
  return visible[device];
}

CUresult run_call(Needs needs, bool releasing, const std::function<void()>& body) {
  const std::lock_guard<std::mutex> locked(driver_lock);
  try {
    if (!configured) configure(getenv("GPUFIT_EMULATOR"));
    const bool spoilt = needs == kContext && ++counts.work == settings.fail_work;
    const bool sabotaged = ++counts.calls == settings.fail_call || (spoilt && !settings.sticky);
    if (spoilt && settings.sticky) current().fault = {CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel has failed, as the test asked"};
    require(needs == kNothing || initialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (releasing) body();
    require(!sabotaged, CUDA_ERROR_UNKNOWN, "call %ld fails, as the test asked", counts.calls);
    if (needs == kContext && current().fault.code != CUDA_SUCCESS) throw current().fault;
    if (!releasing) body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    last_failure = {failure.code, "emulator: " + failure.text};
    return failure.code;
  }
}

}  // namespace

CUresult call(Needs needs, const std::function<void()>& body) { return run_call(needs, false, body); }
CUresult release(Needs needs, const std::function<void()>& body) { return run_call(needs, true, body); }

void require(bool condition, CUresult code, const char* format, ...) {
  if (condition) return;
  va_list args;
  va_start(args, format);
  const Failure failure = {code, vformat(format, args)};
  va_end(args);
  throw failure;
}

Context& current() {
  require(!context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  const auto found = contexts.find(context_stack.back());
  require(found != contexts.end(), CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been destroyed");
  return found->second;
}

// The limits are those of an H100, an A100, an A10 or a T4, by the compute capability.
int device_attribute(CUdevice_attribute attribute) {
  const long capability = settings.capability;
  const int shared = (capability >= 90 ? 228 : capability > 80 ? 100 : capability == 80 ? 164 : 64) << 10;
  const int reserved = capability >= 80 ? 1024 : 0;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return settings.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return shared;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return reserved;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return shared - reserved;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return capability >= 90 || capability == 80 ? 2048 : capability > 80 ? 1536 : 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return capability >= 90 || capability == 80 ? 32 : 16;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return (capability >= 90 ? 50 : capability > 80 ? 6 : capability == 80 ? 40 : 4) << 20;
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED, format("device attribute %d is not emulated", attribute)};
  }
}

EXPORT void emu_configure(const char* text) {
  const std::lock_guard<std::mutex> locked(driver_lock);
  configure(text);
}

EXPORT void emu_counts(Counts* result) {
  const std::lock_guard<std::mutex> locked(driver_lock);
  *result = counts;
  result->contexts = contexts.size();
  for (const auto& [handle, context] : contexts) result->live += context.resources();
}

// The text is the detail of the thread's latest failure, which no real driver gives.
EXPORT CUresult cuGetErrorString(CUresult code, const char** text) {
  *text = code == last_failure.code ? last_failure.text.c_str() : "emulator: a call failed";
  return CUDA_SUCCESS;
}

EXPORT CUresult cuInit(unsigned) {
  return call(kNothing, [] {
    require(!visible_devices().empty(), CUDA_ERROR_NO_DEVICE, "no device is visible");
    initialised = true;
  });
}

EXPORT CUresult cuDriverGetVersion(int* version) {
  return call(kNothing, [=] { *version = settings.version; });
}

EXPORT CUresult cuDeviceGetCount(int* count) {
  return call(kInit, [=] { *count = visible_devices().size(); });
}

EXPORT CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(kInit, [=] { physical(ordinal), *device = ordinal; });
}

EXPORT CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return call(kInit, [=] { snprintf(name, size, "Emulated GPU %d", physical(device)); });
}

EXPORT CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(kInit, [=] { physical(device), *bytes = settings.memory; });
}

EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(kInit, [=] { physical(device), *value = device_attribute(attribute); });
}

EXPORT CUresult cuCtxCreate(CUcontext* handle, unsigned, CUdevice device) {
  return call(kInit, [=] {
    static uintptr_t next = 1ul << 46;  // Handles are never reused, so a stale one is always caught.
    const int owner = physical(device);
    *handle = reinterpret_cast<CUcontext>(next += 8);
    contexts[*handle].device = owner;
    context_stack.push_back(*handle);
  });
}

EXPORT CUresult cuCtxDestroy(CUcontext handle) {
  return release(kInit, [=] {
    require(contexts.count(handle), CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
    counts.leaked += contexts[handle].resources();
    contexts.erase(handle);
    if (!context_stack.empty() && context_stack.back() == handle) context_stack.pop_back();
  });
}

EXPORT CUresult cuCtxPushCurrent(CUcontext handle) {
  return call(kInit, [=] {
    require(contexts.count(handle), CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
    context_stack.push_back(handle);
  });
}

EXPORT CUresult cuCtxPopCurrent(CUcontext* handle) {
  return release(kInit, [=] {
    current();
    if (handle) *handle = context_stack.back();
    context_stack.pop_back();
  });
}

EXPORT CUresult cuCtxSynchronize() {
  return call(kContext, finish_streams);
}

}  // namespace emu
