// The driver calls for device memory.
//
// A device address is not one that the host's processor accepts, and is never
// reused. Copies and launches translate it to where the bytes really are.
#include <string.h>

#include "state.h"

namespace emu {
namespace {

constexpr CUdeviceptr kFirstAddress = 0xde00000000000000;
constexpr size_t kAlignment = 256;  // all that cuMemAlloc promises
constexpr size_t kGap = 1 << 20;    // after each allocation, so that an overrun lands in no other

size_t free_bytes() {
  size_t used = 0;
  for (const auto& [handle, context] : contexts)
    if (context.device == current().device)
      for (const auto& [address, allocation] : context.allocations) used += allocation.region.size;
  return settings.memory - std::min<size_t>(used, settings.memory);
}

Region* region_in(Context& context, CUdeviceptr address, size_t* offset) {
  auto after = context.allocations.upper_bound(address);
  if (after == context.allocations.begin()) return nullptr;
  auto& [begin, allocation] = *--after;
  *offset = address - begin;
  return *offset <= allocation.region.size ? &allocation.region : nullptr;
}

char* device_bytes(CUdeviceptr address, size_t bytes) {
  char* host;
  find_memory(address, bytes, &host);
  return host;
}

template <typename T>
T* host_bytes(T* pointer) {
  require(pointer && uintptr_t(pointer) < kFirstAddress, CUDA_ERROR_INVALID_VALUE, "%p is not a host address", pointer);
  return pointer;
}

}  // namespace

Region& locate_memory(CUdeviceptr address, size_t bytes, char** host) {
  size_t offset;
  if (Region* region = region_in(current(), address, &offset)) {
    require(bytes <= region->size - offset, CUDA_ERROR_INVALID_VALUE, "out of bounds: %zu bytes at offset %zu of an allocation of %zu",
            bytes, offset, region->size);
    *host = reinterpret_cast<char*>(region->begin + offset);
    return *region;
  }
  for (auto& [handle, other] : contexts)
    require(!region_in(other, address, &offset), CUDA_ERROR_INVALID_VALUE, "%#llx belongs to another context, on device %d", address, other.device);
  throw Failure{CUDA_ERROR_INVALID_VALUE, format("%#llx is not device memory, or has been freed", address)};
}

Region& find_memory(CUdeviceptr address, size_t bytes, char** host) {
  Region& region = locate_memory(address, bytes, host);
  region.used = ++current().clock;
  return region;
}

EXPORT CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(kContext, [=] { *free = free_bytes(), *total = settings.memory; });
}

EXPORT CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call(kContext, [=] {
    static CUdeviceptr next = kFirstAddress;
    require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    require(++counts.allocations != settings.fail_allocation && bytes <= free_bytes(), CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    auto host = std::make_unique<Mapping>(kAlignment + bytes + kGap);
    char* begin = host->data() + kAlignment;
    memset(begin, kPoison, bytes);
    *address = next + kAlignment;
    next += (bytes / kGap + 2) * kGap;
    current().allocations.emplace(*address, Allocation{std::move(host), Region(Region::kGlobal, begin, bytes)});
  });
}

EXPORT CUresult cuMemFree(CUdeviceptr address) {
  return release(kContext, [=] {
    const auto found = current().allocations.find(address);
    require(found != current().allocations.end(), CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation of this context", address);
    const bool busy = found->second.region.used > current().awaited && current().fault.code == CUDA_SUCCESS;
    finish_streams();
    current().allocations.erase(found);
    // Drivers wait here, but do not promise to.
    require(!busy, CUDA_ERROR_ILLEGAL_STATE, "%#llx is freed without waiting for the work on it", address);
  });
}

EXPORT CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return call(kContext, [=] { memcpy(device_bytes(to, bytes), host_bytes(from), bytes); });
}

EXPORT CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return call(kContext, [=] {
    memcpy(host_bytes(to), device_bytes(from, bytes), bytes);
    current().awaited = current().clock;
  });
}

EXPORT CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return call(kContext, [=] {
    require(to >= from + bytes || from >= to + bytes, CUDA_ERROR_INVALID_VALUE, "the two ranges of a copy overlap");
    memcpy(device_bytes(to, bytes), device_bytes(from, bytes), bytes);
  });
}

EXPORT CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  return call(kContext, [=] { memset(device_bytes(to, bytes), value, bytes); });
}

}  // namespace emu
