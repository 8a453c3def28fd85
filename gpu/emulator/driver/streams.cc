// The driver calls for streams, events and pinned host memory.
//
// Work on the default stream runs at once. Another stream's copies run only when
// something waits for them, so whatever fails to wait sees old data. A copy that
// itself fails to wait for the default stream is refused.
#include <string.h>

#include <algorithm>

#include "state.h"

namespace emu {
namespace {

template <typename Handle>
Handle new_handle() {
  static uintptr_t next = 1ul << 45;
  return reinterpret_cast<Handle>(next += 8);
}

template <typename Handle, typename Value>
Value& own(std::map<Handle, Value> Context::*all, Handle handle, const char* kind) {
  if ((current().*all).count(handle)) return (current().*all)[handle];
  for (auto& [_, other] : contexts)
    require(!(other.*all).count(handle), CUDA_ERROR_INVALID_HANDLE, "the %s belongs to another context, on device %d", kind, other.device);
  throw Failure{CUDA_ERROR_INVALID_HANDLE, format("there is no such %s", kind)};
}

std::shared_ptr<Stream> stream_of(CUstream handle) { return own(&Context::streams, handle, "stream"); }

// The driver lets anything wait for another context's event. Here that is taken for a mistake.
Event& event_of(CUevent handle) { return own(&Context::events, handle, "event"); }

void finish(Stream& stream, uint64_t position) {
  while (stream.done < position) {
    const std::function<void()> work = std::move(stream.queue.front());
    stream.queue.pop_front();
    stream.done++;
    work();
  }
}

void finish(const Event& event) {
  if (event.stream) finish(*event.stream, event.position);
}

void require_pinned(const void* pointer, size_t bytes) {
  const char* begin = static_cast<const char*>(pointer);
  auto after = current().pinned.upper_bound(begin);
  const bool inside = after != current().pinned.begin() && (--after, begin + bytes <= after->first + after->second.bytes);
  require(inside, CUDA_ERROR_INVALID_VALUE, "an asynchronous copy needs host memory that this context has pinned");
}

// copy_bytes checks a copy on a stream, and returns where its device bytes are.
char* copy_bytes(const Stream& stream, CUdeviceptr device, const void* host, size_t bytes) {
  require_pinned(host, bytes);
  char* found;
  const Region& region = locate_memory(device, bytes, &found);
  require(region.used <= std::max(stream.follows, current().awaited), CUDA_ERROR_ILLEGAL_STATE,
          "the copy does not wait for the default stream's work on %#llx", device);
  return found;
}

}  // namespace

void finish_streams() {
  for (auto& [handle, stream] : current().streams) finish(*stream, stream->done + stream->queue.size());
  current().awaited = current().clock;
}

EXPORT CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return call(kContext, [=] {
    require(bytes > 0 && flags == 0, CUDA_ERROR_INVALID_VALUE, "pinned memory needs a size, and its flags are not emulated");
    size_t total = bytes;
    for (const auto& [handle, context] : contexts)
      for (const auto& [begin, pinned] : context.pinned) total += pinned.bytes;
    require(total <= size_t(settings.pinned), CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    auto host = std::make_unique<Mapping>(bytes);
    char* begin = host->data();
    *pointer = memset(begin, kPoison, bytes);
    current().pinned.emplace(begin, Pinned{std::move(host), bytes});
  });
}

EXPORT CUresult cuMemFreeHost(void* pointer) {
  return release(kContext, [=] {
    finish_streams();
    require(current().pinned.erase(static_cast<char*>(pointer)), CUDA_ERROR_INVALID_VALUE, "%p was not pinned by this context", pointer);
  });
}

EXPORT CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call(kContext, [=] {
    require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_NOT_SUPPORTED, "streams that block the default one are not emulated");
    current().streams[*handle = new_handle<CUstream>()] = std::make_shared<Stream>();
  });
}

EXPORT CUresult cuStreamDestroy(CUstream handle) {
  return release(kContext, [=] {
    Stream& stream = *stream_of(handle);
    finish(stream, stream.done + stream.queue.size());
    current().streams.erase(handle);
  });
}

EXPORT CUresult cuEventCreate(CUevent* handle, unsigned) {
  return call(kContext, [=] { current().events[*handle = new_handle<CUevent>()] = {}; });
}

EXPORT CUresult cuEventDestroy(CUevent handle) {
  return release(kContext, [=] { event_of(handle), current().events.erase(handle); });
}

EXPORT CUresult cuEventRecord(CUevent event, CUstream handle) {
  return call(kContext, [=] {
    const std::shared_ptr<Stream> stream = handle ? stream_of(handle) : nullptr;
    event_of(event) = stream ? Event{stream, stream->done + stream->queue.size(), stream->follows} : Event{nullptr, 0, current().clock};
  });
}

EXPORT CUresult cuEventSynchronize(CUevent handle) {
  return call(kContext, [=] {
    finish(event_of(handle));
    current().awaited = std::max(current().awaited, event_of(handle).follows);
  });
}

EXPORT CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned) {
  return call(kContext, [=] {
    const Event event = event_of(event_handle);  // Recording it again does not change this wait.
    if (!handle) return finish(event);
    Stream& stream = *stream_of(handle);
    stream.follows = std::max(stream.follows, event.follows);
    stream.queue.push_back([event] { finish(event); });
  });
}

EXPORT CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream handle) {
  return call(kContext, [=] {
    Stream& stream = *stream_of(handle);
    stream.queue.push_back([=, device = copy_bytes(stream, to, from, bytes)] { memcpy(device, from, bytes); });
    counts.streamed_in += bytes;
  });
}

EXPORT CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream handle) {
  return call(kContext, [=] {
    Stream& stream = *stream_of(handle);
    stream.queue.push_back([=, device = copy_bytes(stream, from, to, bytes)] { memcpy(to, device, bytes); });
    counts.streamed_out += bytes;
  });
}

}  // namespace emu
