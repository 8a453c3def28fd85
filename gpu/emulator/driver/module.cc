// Loads modules compiled for the host, and maps their code back to source lines.
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <fstream>
#include <map>
#include <sstream>

#include "machine.h"

namespace emu {
namespace {

constexpr size_t kSharedAlignment = 65536;  // as __shared__ is defined

// module_path names a module by the FNV-1a hash of its PTX, as build.go does.
std::string module_path(const char* ptx) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *ptx; ptx++) hash = (hash ^ uint8_t(*ptx)) * 0x100000001b3;
  Dl_info driver;
  dladdr(reinterpret_cast<void*>(module_path), &driver);
  const std::string path = driver.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + format("%016lx.so", hash);
}

// variable_name returns the last part of a mangled name.
std::string variable_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> full(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), free);
  const std::string name = full ? full.get() : symbol;
  return name.substr(name.rfind(':') + 1);
}

// find_regions reads the extent of each constant section and shared array from the module's file.
void find_regions(Module& module) {
  std::ostringstream contents;
  contents << std::ifstream(module.path, std::ios::binary).rdbuf();
  const std::string file = contents.str();
  const auto header = reinterpret_cast<const Elf64_Ehdr*>(file.data());
  const auto sections = reinterpret_cast<const Elf64_Shdr*>(&file[header->e_shoff]);
  const auto add = [&](Region::Kind kind, uintptr_t offset, size_t size, const std::string& name) {
    module.regions.emplace_back(kind, reinterpret_cast<void*>(module.base + offset), size).name = name;
  };
  for (auto section = sections; section < sections + header->e_shnum; section++) {
    if (section->sh_type == SHT_PROGBITS && (section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC)
      add(Region::kConstant, section->sh_addr, section->sh_size, "the module's constants");
    if (section->sh_type != SHT_SYMTAB) continue;
    const auto symbols = reinterpret_cast<const Elf64_Sym*>(&file[section->sh_offset]);
    const char* names = &file[sections[section->sh_link].sh_offset];
    for (auto s = symbols; s < symbols + section->sh_size / sizeof *s; s++) {
      const bool zeroed = ELF64_ST_TYPE(s->st_info) == STT_OBJECT && s->st_shndx < header->e_shnum && sections[s->st_shndx].sh_type == SHT_NOBITS;
      const char* name = names + s->st_name;
      if (zeroed && !strncmp(name, "_ZGV", 4))
        add(Region::kGuard, s->st_value, s->st_size, "a guard variable");
      else if (zeroed && !strncmp(name, "_Z", 2) && s->st_value % kSharedAlignment == 0)
        add(Region::kShared, s->st_value, s->st_size, "the shared array " + variable_name(name));
    }
  }
}

}  // namespace

Module* load_module(const char* ptx) {
  static auto& modules = *new std::map<std::string, Module>;
  // Deep binding keeps the sanitizer calls from a program built with Go's race detector.
  void* library = dlopen(module_path(ptx).c_str(), RTLD_NOW | RTLD_DEEPBIND);
  if (!library) throw Failure{CUDA_ERROR_INVALID_PTX, format("no module was compiled for this PTX, so it is not the committed one (%s)", dlerror())};
  link_map* map;
  dlinfo(library, RTLD_DI_LINKMAP, &map);
  const std::string path = map->l_name;  // Each of a module's kernels has a link to it, and this is the first that was used.
  if (const auto found = modules.find(path); found != modules.end()) return &found->second;
  Module& module = modules[path] = {path, map->l_addr, *static_cast<int*>(dlsym(library, "emu_capability")),
                                    static_cast<Entry*>(dlsym(library, "emu_entries")), {}};
  find_regions(module);
  return &module;
}

std::string source_lines(const Module& module, const std::vector<void*>& addresses) {
  std::string command = "addr2line --inlines --exe '";
  for (const char c : module.path) command += c == '\'' ? std::string("'\\''") : std::string(1, c);
  command += "' </dev/null 2>/dev/null";
  for (void* address : addresses) {
    Dl_info owner;
    if (dladdr(address, &owner) && module.path == owner.dli_fname) command += format(" %zx", uintptr_t(address) - module.base - 1);
  }
  FILE* output = popen(command.c_str(), "r");
  if (!output) return "";
  std::string lines;
  for (char line[4096]; fgets(line, sizeof line, output);) {
    const char* name = strrchr(line, '/') ? strrchr(line, '/') + 1 : line;
    if (strstr(name, ".cu")) lines += (lines.empty() ? ", at " : " from ") + std::string(name, strcspn(name, " \n"));
  }
  pclose(output);
  return lines;
}

Mapping::Mapping(size_t bytes) : bytes_(bytes) {
  data_ = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (data_ == MAP_FAILED) throw Failure{CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory"};
}

Mapping::~Mapping() { munmap(data_, bytes_); }

std::string vformat(const char* format, va_list args) {
  char text[2048];
  vsnprintf(text, sizeof text, format, args);
  return text;
}

std::string format(const char* format, ...) {
  va_list args;
  va_start(args, format);
  const std::string text = vformat(format, args);
  va_end(args);
  return text;
}

}  // namespace emu
