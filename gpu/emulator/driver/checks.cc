// Checks every access that a kernel makes, and its arithmetic.
//
// Modules are compiled with g++'s thread and undefined-behaviour sanitizers,
// whose calls come here in place of the sanitizers' own libraries.
#include <string.h>

#include <algorithm>

#include "machine.h"

namespace emu {

alignas(1024) unsigned char dynamic_shared[kMaxShared];

namespace {

enum class Access { kRead, kWrite, kAtomic, kVolatileRead };

Region nowhere(Region::kConstant, nullptr, 0);
Region dynamic_region(Region::kShared, dynamic_shared, kMaxShared);
std::vector<Region*> regions;
Region* recent[64];  // by address; regions lie at least 64 KiB apart, constants aside

Region*& recent_for(uintptr_t address) { return recent[(address >> 16 ^ address >> 22) % std::size(recent)]; }

bool contains(const Region& r, uintptr_t address, size_t bytes) {
  const size_t offset = address - r.begin;
  return offset < r.size && bytes <= r.size - offset;
}

const char* verb(Access access) {
  return access == Access::kWrite ? "writes" : access == Access::kAtomic ? "atomically updates" : "reads";
}

__attribute__((noinline)) Region* find_region(uintptr_t address, size_t bytes, Access access) {
  for (Region* r : regions)
    if (contains(*r, address, bytes)) return recent_for(address) = r;
  const auto distance = [&](const Region* r) { return address < r->begin ? r->begin - address : address - std::min(address, r->begin + r->size); };
  const Region* near = *std::min_element(regions.begin(), regions.end(), [&](auto a, auto b) { return distance(a) < distance(b); });
  if (distance(near) > 32 << 10)
    fault_with(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: it %s %zu bytes at %#zx, far from any of its buffers", verb(access), bytes, address);
  fault_with(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: it %s %zu bytes at offset %td of %s, which has %zu", verb(access), bytes,
             ptrdiff_t(address - near->begin), near->name.c_str(), near->size);
}

// ordered says whether the running thread is sure to see a write of this launch.
bool ordered(const Region& r, Write w) {
  if (r.kind == Region::kGlobal && w.time < times.fence) return true;
  if (w.time < times.block) return r.kind == Region::kShared;
  if (w.thread == self->id || w.time < times.barrier) return true;
  const auto& synced = times.warps[self->id / kWarp];
  return w.thread / kWarp == self->id / kWarp && w.time < std::max(synced.whole, synced.pairs[lane()][w.thread % kWarp]);
}

// Plain writes may land on each other, as when many threads set a flag, and so may atomic ones.
bool conflicts(Access access, Write earlier) {
  return access == Access::kRead || (access == Access::kWrite && earlier.atomic) || (access == Access::kAtomic && !earlier.atomic);
}

// track finds races with the latest write to each word. Reads are not recorded:
// a write that races with an earlier read comes first under some other order.
void track(Region& r, size_t offset, size_t bytes, Access access) {
  const bool writing = access == Access::kWrite || access == Access::kAtomic;
  if (writing) {
    if (r.kind == Region::kGuard) return;
    if (r.kind == Region::kConstant) fault_with(CUDA_ERROR_ILLEGAL_ADDRESS, "it writes to a constant or a global variable");
    if (!r.writes) r.writes = std::make_unique<Mapping>(((&r == &dynamic_region ? kMaxShared : r.size) / 4 + 1) * sizeof(Write));
    r.written = times.now;
  }
  Write* const writes = reinterpret_cast<Write*>(r.writes->data());
  for (size_t at = offset, end = offset + bytes; at < end; at = (at | 3) + 1) {
    Write& last = writes[at / 4];
    unsigned touched = (0xf << at % 4) & (0xf >> (4 - std::min<size_t>(4, end - (at & ~3ul))));
    if (last.time >= times.launch && (last.bytes & touched) && conflicts(access, last) && !ordered(r, last))
      fault("a race: it %s offset %zu of %s, which thread %d of %s block wrote with no barrier since", verb(access), at,
            r.name.c_str(), int(last.thread), last.time < times.block ? "another" : "this");
    if (!writing) continue;
    if (last.time == times.now && last.thread == self->id) touched |= last.bytes;
    last = {times.now, uint64_t(self->id), touched, access == Access::kAtomic};
  }
}

inline __attribute__((always_inline)) void check(const void* pointer, size_t bytes, Access access) {
  const uintptr_t address = uintptr_t(pointer);
  if (address - self->stack < kStackBytes) return;
  Region* r = recent_for(address);
  if (!contains(*r, address, bytes)) r = find_region(address, bytes, access);
  if (r->kind == Region::kShared && r->poisoned < times.block) {
    memset(reinterpret_cast<void*>(r->begin), kPoison, r->size);
    r->poisoned = times.now;
  }
  if (access == Access::kWrite || access == Access::kAtomic || r->written >= times.launch) track(*r, address - r->begin, bytes, access);
}

struct Copy {
  void* target;
  size_t bytes, group;
  char data[16];
};
struct Copies {
  std::vector<Copy> pending;
  size_t groups = 0;
};
std::vector<Copies> copies;  // by thread; empty until a block makes one

Copies& my_copies() {
  copies.resize(std::max<size_t>(copies.size(), self->id + 1));
  return copies[self->id];
}

}  // namespace

void watch_memory(const Launch& launch) {
  dynamic_region.size = launch.dynamic_shared;
  dynamic_region.name = "dynamic shared memory";
  regions = launch.buffers;
  regions.push_back(&dynamic_region);
  for (Region& r : launch.module->regions) regions.push_back(&r);
  std::fill(std::begin(recent), std::end(recent), &nowhere);
}

void check_atomic(const void* address, size_t bytes) {
  if (uintptr_t(address) % bytes) fault_with(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned atomic of %zu bytes", bytes);
  if (uintptr_t(address) - self->stack < kStackBytes) fault("an atomic on a local variable");
  check(address, bytes, Access::kAtomic);
}

void forget_copies() { copies.clear(); }

void copy_async(void* shared, const void* global, size_t bytes, size_t zeros) {
  if ((bytes != 4 && bytes != 8 && bytes != 16) || zeros > bytes) fault("an asynchronous copy takes 4, 8 or 16 bytes, not %zu", bytes);
  if ((uintptr_t(shared) | uintptr_t(global)) % bytes) fault_with(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned asynchronous copy");
  Copy copy = {shared, bytes, my_copies().groups, {}};
  if (zeros < bytes) {
    check(global, bytes - zeros, Access::kRead);
    memcpy(copy.data, global, bytes - zeros);
  }
  check(shared, bytes, Access::kWrite);
  memset(shared, kPoison, bytes);
  my_copies().pending.push_back(copy);
}

void commit_copies() { my_copies().groups++; }

void wait_copies(size_t newest_groups_left) {
  auto& [pending, groups] = my_copies();
  auto copy = pending.begin();
  for (; copy != pending.end() && copy->group + newest_groups_left < groups; copy++) {
    check(copy->target, copy->bytes, Access::kWrite);
    memcpy(copy->target, copy->data, copy->bytes);
  }
  pending.erase(pending.begin(), copy);
}

#define ACCESS_HOOKS(bytes)                                                                              \
  EXPORT void __tsan_read##bytes(void* address) { check(address, bytes, Access::kRead); }                \
  EXPORT void __tsan_write##bytes(void* address) { check(address, bytes, Access::kWrite); }              \
  EXPORT void __tsan_volatile_read##bytes(void* address) { check(address, bytes, Access::kVolatileRead); } \
  EXPORT void __tsan_volatile_write##bytes(void* address) { check(address, bytes, Access::kWrite); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
EXPORT void __tsan_read_range(void* address, size_t bytes) { check(address, bytes, Access::kRead); }
EXPORT void __tsan_write_range(void* address, size_t bytes) { check(address, bytes, Access::kWrite); }
EXPORT void __tsan_init() {}

#define UNDEFINED(name, code, text) \
  EXPORT void __ubsan_handle_##name##_abort() { fault_with(code, text); }
UNDEFINED(type_mismatch_v1, CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access")
UNDEFINED(out_of_bounds, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: an index is outside its array")
UNDEFINED(shift_out_of_bounds, CUDA_ERROR_LAUNCH_FAILED, "a shift by the whole width of its type, or more")
UNDEFINED(add_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed sum overflows")
UNDEFINED(sub_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed difference overflows")
UNDEFINED(mul_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed product overflows")
UNDEFINED(negate_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed negation overflows")
UNDEFINED(divrem_overflow, CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero, or one that overflows")
UNDEFINED(float_cast_overflow, CUDA_ERROR_LAUNCH_FAILED, "a float does not fit the integer that it is cast to; __float2int_rz saturates")

}  // namespace emu
