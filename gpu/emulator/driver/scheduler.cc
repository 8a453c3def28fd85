// Runs a launch with one fibre for each thread of a block.
//
// A thread runs until it waits for others. Blocks, warps and lanes are taken in
// random order, and a warp runs as far ahead as its barriers allow, which is
// the order most likely to expose a missing one.
#include <execinfo.h>
#include <string.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "machine.h"

// emu_switch saves the caller's registers on its stack, and resumes the fibre
// whose stack pointer is `to`. Kernels leave the floating-point modes alone.
extern "C" void emu_switch(void** from, void* to);
#if !defined(__x86_64__)
#error "the emulator's fibres are written for x86-64"
#endif
asm(R"(
  .pushsection .text
  .globl emu_switch
  .hidden emu_switch
emu_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace emu {

Thread* self;
Clock times;

namespace {

constexpr int kSavedRegisters = 6;
constexpr Collective kBarrier = {"__syncthreads", nullptr}, kExited = {"the end of the kernel", nullptr};

struct Warp {
  unsigned ready, waiting;  // masks of lanes; `waiting` leaves out those at a block barrier
};

const Launch* launch;
Index block;
Thread threads[kMaxThreads];
Warp warps[kMaxThreads / kWarp];
unsigned ready_warps;
int thread_count, exited;
struct {
  int arrived, votes, result;
  const Thread* first;
} barrier;

void* host_stack_pointer;
Failure failure;
std::vector<void*> failure_stack;
uint64_t random_state = 1;

uint32_t random_bits() {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return random_state >> 32;
}

// pick returns the position of a random set bit.
int pick(unsigned bits) {
  const int turn = random_bits() % kWarp;
  return (__builtin_ctz(bits >> turn | bits << (-turn & 31)) + turn) % kWarp;
}

Index unflatten(uint64_t id, Index size) {
  return {unsigned(id % size.x), unsigned(id / size.x % size.y), unsigned(id / size.x / size.y)};
}

bool same_line(Site a, Site b) { return a.line == b.line && (a.file == b.file || !strcmp(a.file, b.file)); }

std::string position(const Thread& t) {
  if (t.id >= thread_count) return "is not in the block";
  if (t.waits_for == &kExited) return "has returned";
  const std::string mask = t.waits_for == &kBarrier ? "" : format(" with mask 0x%08x", t.mask);
  return format("waits at %s%s (%s:%d)", t.waits_for->name, mask.c_str(), t.site.file, t.site.line);
}

[[noreturn]] void diverged(const Thread& a, const Thread& b) {
  // The strings die before the fault abandons this stack.
  static std::string text;
  text = format("thread %d %s, but thread %d %s", a.id, position(a).c_str(), b.id, position(b).c_str());
  fault("not all threads reach the same barrier or warp function: %s", text.c_str());
}

// deadlock names a waiting thread and one that will never join it.
[[noreturn]] void deadlock() {
  const Thread* stuck = std::find_if(threads, threads + thread_count, [](Thread& t) { return t.waits_for != &kExited; });
  const bool whole_block = stuck->waits_for == &kBarrier;
  const Thread* absent = std::find_if(threads, threads + kMaxThreads, [&](Thread& t) {
    if (whole_block) return t.waits_for != &kBarrier;
    const bool named = t.id / kWarp == stuck->id / kWarp && stuck->mask >> t.id % kWarp & 1;
    return named && (t.id >= thread_count || !t.waits_for->finish || t.mask != stuck->mask);
  });
  diverged(*stuck, *absent);
}

Thread* take_ready(int warp) {
  if (!warps[warp].ready) {
    ready_warps &= ~(1u << warp);
    if (!ready_warps) return nullptr;
    warp = pick(ready_warps);
  }
  const int lane = pick(warps[warp].ready);
  warps[warp].ready &= ~(1u << lane);
  Thread* next = &threads[warp * kWarp + lane];
  next->waits_for = nullptr;
  return next;
}

// yield runs a ready thread, which may be the caller.
void yield() {
  Thread* const from = self;
  Thread* const next = take_ready(unsigned(from->id) / kWarp);
  if (!next && exited < thread_count) deadlock();
  if (next == from) return;
  self = next;
  emu_switch(&from->stack_pointer, next ? next->stack_pointer : host_stack_pointer);
}

void release_block() {
  ready_warps = 0;
  for (int w = 0; w * kWarp < thread_count; w++) {
    warps[w] = {~0u >> std::max(0, (w + 1) * kWarp - thread_count), 0};
    ready_warps |= 1u << w;
  }
  barrier.result = barrier.votes;
  barrier.arrived = barrier.votes = 0;
  times.barrier = ++times.now;
}

void thread_main() {
  launch->entry->run(launch->args.data());
  self->waits_for = &kExited;
  exited++;
  yield();
  __builtin_unreachable();
}

// make_stacks gives each fibre a stack with an unreadable page below it.
void make_stacks() {
  constexpr size_t kPage = 4096;
  if (threads[0].stack) return;
  char* next = (new Mapping(kMaxThreads * (kPage + kStackBytes)))->data();
  for (int id = 0; id < kMaxThreads; id++, next += kPage + kStackBytes) {
    mprotect(next, kPage, PROT_NONE);
    threads[id].id = id;
    threads[id].stack = uintptr_t(next + kPage);
  }
}

void run_block() {
  for (int id = 0; id < thread_count; id++) {
    // Staggered tops keep a warp's frames out of each other's cache sets.
    auto top = reinterpret_cast<void**>(threads[id].stack + kStackBytes - id % kWarp * 320);
    top[-1] = nullptr;  // the return address that ends a backtrace
    top[-2] = reinterpret_cast<void*>(thread_main);
    threads[id].stack_pointer = top - 2 - kSavedRegisters;
  }
  exited = 0;
  release_block();
  times.block = times.now;
  forget_copies();
  self = take_ready(pick(ready_warps));
  emu_switch(&host_stack_pointer, self->stack_pointer);
}

[[noreturn]] void end_launch(CUresult code, const char* message, va_list args) {
  failure = {code, format("%s, block (%u,%u,%u), thread %d: %s", launch->entry->name, block.x, block.y, block.z, self->id,
                          vformat(message, args).c_str())};
  failure_stack.resize(32);
  failure_stack.resize(backtrace(failure_stack.data(), failure_stack.size()));
  emu_switch(&self->stack_pointer, host_stack_pointer);
  __builtin_unreachable();
}

}  // namespace

Index thread_index() { return self->index; }
Index block_index() { return block; }
Index block_size() { return launch->block; }
Index grid_size() { return launch->grid; }
int lane() { return unsigned(self->id) % kWarp; }

void seed_order(uint64_t seed) { random_state = seed; }

Failure run(const Launch& work) {
  make_stacks();
  launch = &work;
  failure = {};
  times.launch = ++times.now;
  watch_memory(work);
  thread_count = work.block.x * work.block.y * work.block.z;
  for (int id = 0; id < thread_count; id++) threads[id].index = unflatten(id, work.block);

  std::vector<uint64_t> order(uint64_t(work.grid.x) * work.grid.y * work.grid.z);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand(random_bits()));
  for (const uint64_t id : order) {
    block = unflatten(id, work.grid);
    run_block();
    if (failure.code != CUDA_SUCCESS) {
      failure.text += source_lines(*work.module, failure_stack);
      break;
    }
  }
  return failure;
}

void fault(const char* message, ...) {
  va_list args;
  va_start(args, message);
  end_launch(CUDA_ERROR_LAUNCH_FAILED, message, args);
}

void fault_with(CUresult code, const char* message, ...) {
  va_list args;
  va_start(args, message);
  end_launch(code, message, args);
}

int sync_block(bool predicate, Site site) {
  self->waits_for = &kBarrier;
  self->site = site;
  if (barrier.arrived++ == 0) barrier.first = self;
  if (!same_line(site, barrier.first->site)) diverged(*barrier.first, *self);
  barrier.votes += predicate;
  if (barrier.arrived == thread_count) release_block();
  yield();
  return barrier.result;
}

uint64_t join(const Collective& operation, unsigned mask, Site site) {
  Thread* const me = self;
  const int my_lane = lane();
  if (!(mask >> my_lane & 1)) fault("lane %d calls %s with mask 0x%08x, which leaves it out", my_lane, operation.name, mask);
  me->waits_for = &operation;
  me->mask = mask;
  me->site = site;
  Warp& warp = warps[unsigned(me->id) / kWarp];
  warp.waiting |= 1u << my_lane;

  // A lane that waits with another mask belongs to another operation, and may come later.
  const Lanes lanes = me - my_lane;
  bool complete = (warp.waiting & mask) == mask;
  for (unsigned rest = mask; complete && rest; rest &= rest - 1) {
    const Thread& other = lanes[__builtin_ctz(rest)];
    complete = other.mask == mask;
    if (complete && (other.waits_for != &operation || !same_line(other.site, site))) diverged(*me, other);
  }
  if (complete) {
    operation.finish(lanes, mask);
    warp.waiting &= ~mask;
    warp.ready |= mask;
  }
  yield();
  return me->result;
}

}  // namespace emu
