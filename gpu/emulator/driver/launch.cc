// The driver calls for modules and launches.
#include <string.h>

#include <algorithm>

#include "state.h"

namespace emu {
namespace {

Function& function_of(CUfunction handle) {
  for (auto& [entry, function] : current().functions)
    if (&function == reinterpret_cast<Function*>(handle)) return function;
  throw Failure{CUDA_ERROR_INVALID_HANDLE, "the kernel was not loaded in the current context"};
}

void check_signature(const Entry& entry) {
  std::string source = entry.source_params;
  std::replace(source.begin(), source.end(), 'p', 'i');
  require(source == entry.ptx_params, CUDA_ERROR_INVALID_PTX, "%s has the parameters %s in its source and %s in its PTX: run make ptx",
          entry.name, source.c_str(), entry.ptx_params);
}

void check_shape(const Function& function, Index grid, Index block, size_t shared) {
  const uint64_t threads = uint64_t(block.x) * block.y * block.z;
  const int bound = function.entry->max_threads ? function.entry->max_threads : kMaxThreads;
  require(grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, CUDA_ERROR_INVALID_VALUE,
          "a grid of %u×%u×%u blocks is past the limits", grid.x, grid.y, grid.z);
  require(threads && threads <= uint64_t(bound) && block.z <= 64, CUDA_ERROR_INVALID_VALUE,
          "a block of %u×%u×%u threads is past the limit of %d", block.x, block.y, block.z, bound);
  require(shared <= function.max_dynamic_shared, CUDA_ERROR_INVALID_VALUE,
          "%zu bytes of dynamic shared memory are past the kernel's limit of %zu", shared, function.max_dynamic_shared);
}

// bind_args reads 8 bytes for each argument, which is what package gpu always passes.
void bind_args(Launch& launch, void** args) {
  const char* params = launch.entry->source_params;
  for (int i = 0; params[2 * i]; i++) {
    const int bytes = params[2 * i + 1] - '0';
    uint64_t word;
    memcpy(&word, args[i], sizeof word);
    require(bytes == 8 || word >> 8 * bytes == 0, CUDA_ERROR_INVALID_VALUE, "argument %d is wider than the %d bytes that the PTX declares",
            i + 1, bytes);
    if (params[2 * i] == 'p' && word) {
      char* host;
      Region& region = find_memory(word, 0, &host);
      region.name = format("the buffer of argument %d", i + 1);
      launch.buffers.push_back(&region);
      word = uintptr_t(host);
    }
    launch.args.push_back(word);
  }
}

}  // namespace

EXPORT CUresult cuModuleLoadData(CUmodule* handle, const void* ptx) {
  return call(kContext, [=] {
    Module* module = load_module(static_cast<const char*>(ptx));
    require(module->capability <= settings.capability, CUDA_ERROR_INVALID_PTX, "the PTX is for a newer GPU");
    *handle = reinterpret_cast<CUmodule>(module);
    for (auto at = static_cast<const char*>(ptx); (at = strstr(at, ".entry ")); at++) counts.loaded++;
  });
}

EXPORT CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  return call(kContext, [=] {
    Module* module = reinterpret_cast<Module*>(module_handle);
    const Entry* entry = module->entries;
    while (entry->name && strcmp(entry->name, name)) entry++;
    require(entry->name, CUDA_ERROR_NOT_FOUND, "the PTX has no kernel named %s", name);
    check_signature(*entry);
    const size_t shared = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) - entry->static_shared;
    *handle = reinterpret_cast<CUfunction>(&current().functions.emplace(entry, Function{module, entry, shared}).first->second);
  });
}

EXPORT CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call(kContext, [=] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED, "function attribute %d is not emulated", attribute);
    Function& function = function_of(handle);
    const int limit = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - function.entry->static_shared;
    require(value >= 0 && value <= limit, CUDA_ERROR_INVALID_VALUE, "%d bytes of dynamic shared memory are past the GPU's limit of %d", value, limit);
    function.max_dynamic_shared = value;
  });
}

// Registers are not counted, so hardware may hold fewer blocks.
EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads, size_t shared) {
  return call(kContext, [=] {
    const Function& function = function_of(handle);
    check_shape(function, {1, 1, 1}, {unsigned(threads), 1, 1}, shared);
    const int each = shared + function.entry->static_shared + device_attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
    *blocks = std::min({device_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                        device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / kWarp / ((threads + kWarp - 1) / kWarp),
                        device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / std::max(each, 1)});
  });
}

// The kernel runs at once, but as on hardware its failure is reported by later calls.
EXPORT CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared, CUstream stream, void** args, void** extra) {
  return call(kContext, [=] {
    require(!stream && !extra, CUDA_ERROR_NOT_SUPPORTED, "kernels on other streams, and packed argument buffers, are not emulated");
    const Function& function = function_of(handle);
    Launch launch = {function.module, function.entry, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, {}};
    check_shape(function, launch.grid, launch.block, shared);
    bind_args(launch, args);
    counts.launches++;
    current().fault = run(launch);
  });
}

}  // namespace emu
