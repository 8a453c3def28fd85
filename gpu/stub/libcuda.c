// A static libcuda.a whose functions jump to those of the installed driver.
//
// gorgonia.org/cu links -lcuda and exits the process if cuInit fails while its
// package loads. With this archive in the driver's place, a program starts on
// any machine and touches the driver only when it calls gpufit_load_driver.
//
// scripts/with-cuda builds it, and writes functions.h: one FUNCTION(name) for
// each function in cuda.h except cuInit.
#include <dlfcn.h>
#include <stddef.h>

enum { SUCCESS = 0, NOT_INITIALIZED = 3, NOT_SUPPORTED = 801 }; // values of CUresult

static int not_loaded(void) { return NOT_INITIALIZED; }
static int not_in_driver(void) { return NOT_SUPPORTED; }

// A jump leaves the arguments where they are, so one form serves every signature.
#if defined(__x86_64__)
#define JUMP(slot) "jmp *" slot "(%rip)"
#elif defined(__aarch64__)
#define JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"
#else
#error "GPU support needs x86-64 or arm64"
#endif

#define FUNCTION(name)                                                          \
  __attribute__((visibility("hidden"))) void *slot_##name = (void *)not_loaded; \
  __asm__(".pushsection .text\n.balign 8\n.globl " #name "\n.hidden " #name     \
          "\n.type " #name ", %function\n" #name ":\n" JUMP("slot_" #name) "\n.popsection");
#include "functions.h"
#undef FUNCTION

static void *driver;

static void *find(const char *name) {
  void *function = dlsym(driver, name);
  return function ? function : (void *)not_in_driver;
}

// cuInit is what cu calls while its package loads.
__attribute__((visibility("hidden"))) int cuInit(unsigned flags) { return SUCCESS; }

// gpufit_load_driver opens the driver and returns NULL, or the loader's message.
// Calls must not overlap.
const char *gpufit_load_driver(void) {
  if (driver) return NULL;
  driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!driver) return dlerror();
#define FUNCTION(name) slot_##name = find(#name);
#include "functions.h"
  return NULL;
}

// gpufit_init_driver calls the loaded driver's own cuInit.
int gpufit_init_driver(void) { return ((int (*)(unsigned))find("cuInit"))(0); }
