// The emulated driver's contexts and settings, and the frame around each of its calls.
#pragma once

#include <functional>
#include <map>

#include "machine.h"

namespace emu {

// Settings mirrors emulator.Machine. emu_configure reads it from text.
struct Settings {
  long devices = 2, memory = 4l << 30, multiprocessors = 2, capability = 90, version = 12040, seed = 1;
  long fail_call = 0, fail_allocation = 0;  // counted from 1; 0 for none
};

// Counts mirrors emulator.Counts.
struct Counts {
  long calls, allocations, launches, live, leaked, contexts;
};

struct Allocation {
  std::unique_ptr<Mapping> host;
  Region region;
};

struct Function {
  Module* module;
  const Entry* entry;
  size_t max_dynamic_shared;
};

struct Context {
  CUdevice device;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<const Entry*, Function> functions;
  Failure fault;  // of a kernel; like the hardware, the context never recovers
};

extern Settings settings;
extern Counts counts;
extern std::map<CUcontext, Context>& contexts;

enum Needs {
  kNothing,
  kInit,
  kContext,  // a current one, in which no kernel has failed
};

// call runs the body of a driver call, which may throw a Failure.
CUresult call(Needs, const std::function<void()>& body);

// release is call for a body that gives something back, which it does even when the call then fails.
CUresult release(Needs, const std::function<void()>& body);

// current returns the calling thread's context, or throws.
Context& current();

void require(bool condition, CUresult code, const char* format, ...) __attribute__((format(printf, 3, 4)));

// find_memory returns the region that holds these device bytes, and sets their host address. It throws if there is none.
Region& find_memory(CUdeviceptr, size_t bytes, char** host);

int device_attribute(CUdevice_attribute);

}  // namespace emu
