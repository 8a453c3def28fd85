// What the parts of the emulated driver share. One launch runs at a time, one
// block after another, on the thread that called cuLaunchKernel.
#pragma once

#include <cuda.h>
#include <stdarg.h>

#include <memory>
#include <string>
#include <vector>

#include "../include/emulator.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace emu {

constexpr int kWarp = 32;
constexpr int kMaxThreads = 1024;
constexpr size_t kMaxShared = 227 << 10;
constexpr size_t kStackBytes = 256 << 10;
constexpr int kPoison = 0xff;  // NaN as a float, -1 as an integer

// Failure is an error that a driver call returns.
struct Failure {
  CUresult code = CUDA_SUCCESS;
  std::string text;
};

std::string vformat(const char* format, va_list);
std::string format(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Mapping is zeroed memory that costs nothing until it is touched.
class Mapping {
 public:
  explicit Mapping(size_t bytes);
  Mapping(const Mapping&) = delete;
  ~Mapping();
  char* data() const { return data_; }

 private:
  char* data_;
  size_t bytes_;
};

// Write is the latest write to four bytes of memory.
struct Write {
  uint64_t time : 48, thread : 10, bytes : 4, atomic : 1;
};

// Region is memory that a kernel may touch.
struct Region {
  enum Kind { kGlobal, kShared, kConstant, kGuard };  // g++ guards the construction of some shared arrays

  Region(Kind kind, void* begin, size_t size) : kind(kind), begin(uintptr_t(begin)), size(size) {}

  Kind kind;
  uintptr_t begin;
  size_t size;
  std::string name;
  uint64_t poisoned = 0;            // when shared memory was last poisoned
  uint64_t written = 0;             // when any of it was last written
  uint64_t used = 0;                // when the default stream last named it, by its context's clock
  std::unique_ptr<Mapping> writes;  // one Write for every four bytes
};

// Module is a .cu file compiled for the host.
struct Module {
  std::string path;
  uintptr_t base;
  int capability;
  const Entry* entries;
  std::vector<Region> regions;  // its constants and static shared arrays
};

// load_module finds the module that was compiled beside this PTX, or throws a Failure.
Module* load_module(const char* ptx);

// source_lines returns the lines of a module's code that these return addresses follow.
std::string source_lines(const Module&, const std::vector<void*>& addresses);

struct Launch {
  Module* module;
  const Entry* entry;
  Index grid, block;
  size_t dynamic_shared;
  std::vector<uint64_t> args;    // with pointers translated to the host's
  std::vector<Region*> buffers;  // the allocations that they point into
};

// run runs a launch to its end or to its first fault.
Failure run(const Launch&);
void seed_order(uint64_t seed);

// The scheduler's state, which the memory checks and the warp functions read.

struct Thread;
using Lanes = Thread*;  // a warp's 32 threads

// Collective is an operation that the lanes in a mask make together. When the
// last arrives, finish turns their inputs into their results.
struct Collective {
  const char* name;
  void (*finish)(Lanes, unsigned mask);
};

struct Thread {
  void* stack_pointer;
  uintptr_t stack;  // its lowest address
  int id;
  Index index;
  const Collective* waits_for;  // null while it can run
  Site site;
  unsigned mask;
  uint64_t value, operand, result;
};

// Times come from a counter that every synchronisation advances. A write is
// ordered before whatever follows a synchronisation with a later time.
struct Clock {
  uint64_t now, launch, block, barrier, fence;
  struct {
    uint64_t whole, pairs[kWarp][kWarp];
  } warps[kMaxThreads / kWarp];
};

extern Thread* self;
extern Clock times;

// join waits for the other lanes in mask, and returns the caller's result.
uint64_t join(const Collective&, unsigned mask, Site);

// fault_with is fault for errors other than CUDA_ERROR_LAUNCH_FAILED.
[[noreturn]] void fault_with(CUresult, const char* format, ...) __attribute__((format(printf, 2, 3)));

// watch_memory makes a launch's memory the only memory that kernels may touch.
void watch_memory(const Launch&);

// forget_copies drops the asynchronous copies that an earlier block left unfinished.
void forget_copies();

}  // namespace emu
