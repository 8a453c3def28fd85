// What a module compiled for the host calls in the emulated driver, and what it exports to it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace emu {

struct Index {
  unsigned x, y, z;
};

// These are constant for a thread, so the compiler may keep them across a switch of fibres.
__attribute__((const)) Index thread_index();
__attribute__((const)) Index block_index();
__attribute__((const)) Index block_size();
__attribute__((const)) Index grid_size();
__attribute__((const)) int lane();

extern unsigned char dynamic_shared[];

// Site is the line of a call. As a default argument, it is the caller's.
struct Site {
  const char* file;
  int line;
};
#define EMU_SITE ::emu::Site site = {__builtin_FILE(), __builtin_LINE()}

// fault ends the launch with a message about the running thread.
[[noreturn]] void fault(const char* format, ...) __attribute__((format(printf, 1, 2)));

enum class Shuffle { kIndex, kUp, kDown, kXor };
enum class Reduce { kAdd, kMin, kMax, kAnd, kOr, kXor };

// sync_block returns the number of threads whose predicate is true.
int sync_block(bool predicate, Site);
void sync_warp(unsigned mask, Site);
void fence();
uint64_t shuffle(Shuffle, unsigned mask, uint64_t value, int operand, int width, Site);
unsigned ballot(unsigned mask, bool predicate, Site);
unsigned match(unsigned mask, uint64_t value, Site);
int64_t reduce(Reduce, unsigned mask, int64_t value, Site);

// check_atomic checks an atomic update, which the caller then makes unobserved.
void check_atomic(const void* address, size_t bytes);

void copy_async(void* shared, const void* global, size_t bytes, size_t zeros);
void commit_copies();
void wait_copies(size_t newest_groups_left);

// A lane's part in a warp's matrix product: c += a·b, with a m×k and b k×n.
struct Product {
  int m, n, k, inputs;  // inputs: the elements that a lane holds of a, and of b
  float a[16], b[16], c[8];
};
void multiply(Product*, Site);

// agree_on_tile checks that a whole warp loads or stores the same tile.
void agree_on_tile(const void* address, size_t stride_bytes, Site);

// The row-major position in a tile of a fragment's element. CUDA leaves this
// unspecified, so it is scrambled here, and code that assumes a layout fails.
constexpr int tile_position(int lane, int element, int per_lane, int tile_size) {
  return ((lane * per_lane + element) * 37 + 11) & (tile_size - 1);
}

// A kernel's parameters are described by letters, each followed by a size:
// p for a pointer, f for a float and i for an integer, as in "p8i4f4".
struct Entry {
  const char* name;
  void (*run)(const uint64_t* args);
  const char* source_params;
  const char* ptx_params;  // with i for a pointer too
  int max_threads;         // 0 without launch bounds
  int static_shared;
};

template <typename... Params>
constexpr auto describe(void (*)(Params...)) {
  struct {
    char text[2 * sizeof...(Params) + 1];
  } result = {};
  [[maybe_unused]] char* next = result.text;
  ((*next++ = std::is_pointer_v<Params> ? 'p' : std::is_floating_point_v<Params> ? 'f' : 'i', *next++ = '0' + sizeof(Params)), ...);
  return result;
}

template <typename To, typename From>
inline To bits_as(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <auto Kernel>
struct Host;

template <typename... Params, void (*Kernel)(Params...)>
struct Host<Kernel> {
  static constexpr auto params = describe(Kernel);

  template <typename T>
  __attribute__((no_sanitize("thread"))) static T read(const uint64_t* arg) {
    return *reinterpret_cast<const T*>(arg);
  }
  template <size_t... I>
  static void call(const uint64_t* args, std::index_sequence<I...>) {
    Kernel(read<Params>(args + I)...);
  }
  static void run(const uint64_t* args) { call(args, std::index_sequence_for<Params...>{}); }
};

#define EMU_ENTRY(name, ptx_params, max_threads, static_shared) \
  {#name, emu::Host<name>::run, emu::Host<name>::params.text, ptx_params, max_threads, static_shared},

}  // namespace emu

// Each module defines these: its compute capability, and its kernels, ending with a null name.
extern "C" const int emu_capability;
extern "C" const emu::Entry emu_entries[];
#pragma GCC visibility pop
