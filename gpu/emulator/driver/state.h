// The emulated driver's contexts and settings, and the frame around each of its calls.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "machine.h"

namespace emu {

// Settings mirrors emulator.Machine. emu_configure reads it from text.
struct Settings {
  long devices = 2, memory = 4l << 30, multiprocessors = 2, capability = 90, version = 12040, seed = 1;
  long pinned = 4l << 30;
  long fail_call = 0, fail_work = 0, fail_allocation = 0;  // counted from 1; 0 for none
  long sticky = 0;
};

// Counts mirrors emulator.Counts.
struct Counts {
  long calls, allocations, launches, live, leaked, contexts, streamed_in, streamed_out, work, loaded;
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

struct Pinned {
  std::unique_ptr<Mapping> host;
  size_t bytes;
};

struct Stream {
  std::deque<std::function<void()>> queue;  // not yet run
  uint64_t done = 0;                        // how many have been
  uint64_t follows = 0;                     // the time on the default stream that new work comes after
};

// Event is a position in a stream, or with none a time on the default stream.
struct Event {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0, follows = 0;
};

struct Context {
  CUdevice device;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<const Entry*, Function> functions;
  Failure fault;  // of a kernel; like the hardware, the context never recovers
  std::map<const char*, Pinned> pinned;
  std::map<CUstream, std::shared_ptr<Stream>> streams;
  std::map<CUevent, Event> events;
  uint64_t clock = 0, awaited = 0;  // the default stream's time, and how much of it the host has waited for

  size_t resources() const { return allocations.size() + pinned.size() + streams.size() + events.size(); }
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

// locate_memory returns the region that holds these device bytes, and sets their host address. It throws if there is none.
Region& locate_memory(CUdeviceptr, size_t bytes, char** host);

// find_memory is locate_memory for work on the default stream.
Region& find_memory(CUdeviceptr, size_t bytes, char** host);

// finish_streams runs all that the current context's streams hold.
void finish_streams();

int device_attribute(CUdevice_attribute);

}  // namespace emu
