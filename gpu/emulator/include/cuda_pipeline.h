// Asynchronous copies to shared memory for g++. A copy's target holds poison until it is waited for.
#pragma once

inline void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes, size_t zeros = 0) {
  emu::copy_async(shared, global, bytes, zeros);
}
inline void __pipeline_commit() { emu::commit_copies(); }
inline void __pipeline_wait_prior(size_t groups) { emu::wait_copies(groups); }
