//go:build gpu

package emulator

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/gpufit/gpufit/kernels/cuda"
)

const driverName = "libcuda.so.1"

// ErrUnavailable means that this machine cannot build the emulator.
var ErrUnavailable = errors.New("the GPU emulator needs g++ on x86-64 Linux")

// Build compiles the emulated driver and every kernel module of the checkout
// around the working directory, and returns the folder that holds them. A
// program uses them when LD_LIBRARY_PATH names that folder. Each part is cached
// by the hash of its sources.
func Build() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	b, err := newBuilder()
	if err != nil {
		return "", err
	}
	driver, err := b.driver()
	if err != nil {
		return "", err
	}
	sources := append(b.glob("kernels/cuda/*.cu"), b.glob("gpu/testdata/*.cu")...)
	names, libraries, errs := make([][]string, len(sources)), make([]string, len(sources)), make([]error, len(sources))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for i, source := range sources {
		slots <- struct{}{}
		group.Go(func() {
			names[i], libraries[i], errs[i] = b.module(source, driver)
			<-slots
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return "", err
	}
	links := map[string]string{driverName: driver}
	for i, library := range libraries {
		for _, name := range names[i] {
			links[name] = library
		}
	}
	return b.gather(links)
})

type builder struct {
	root, cache string
	compiler    string // its version, for the cache's keys
}

func newBuilder() (*builder, error) {
	version, err := exec.Command("g++", "--version").Output()
	if err != nil || runtime.GOARCH != "amd64" {
		return nil, ErrUnavailable
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the checkout: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	b := &builder{filepath.Dir(string(module)), filepath.Join(cache, "gpufit", "emulator"), string(version)}
	return b, os.MkdirAll(b.cache, 0o755)
}

// glob lists the checkout's files that match a pattern.
func (b *builder) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(b.root), pattern) // The patterns are well formed.
	for i, name := range names {
		names[i] = filepath.Join(b.root, name)
	}
	return names
}

// tree is the files of one compilation: their contents by their relative paths.
type tree map[string]string

func (t tree) add(folder string, paths []string) error {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		t[filepath.Join(folder, filepath.Base(path))] = string(text)
	}
	return nil
}

func (b *builder) driver() (string, error) {
	headers := os.Getenv("GPUFIT_CUDA_INCLUDE")
	if headers == "" {
		return "", errors.New("the GPU emulator needs cuda.h: run this through scripts/with-cuda")
	}
	files := tree{}
	if err := errors.Join(files.add("driver", b.glob("gpu/emulator/driver/*")),
		files.add("include", b.glob("gpu/emulator/include/emulator.h")),
		files.add("cuda", []string{filepath.Join(headers, "cuda.h")})); err != nil {
		return "", err
	}
	// As one unit, the parts inline into each other and share the cost of the standard headers.
	for _, source := range b.glob("gpu/emulator/driver/*.cc") {
		files["all.cc"] += fmt.Sprintf("#include \"driver/%s\"\n", filepath.Base(source))
	}
	return b.compile(files, []string{
		"-O2", "-Wall", "-Wextra", "-Icuda", "-fno-semantic-interposition",
	}, []string{"-Wl,-Bsymbolic", "-Wl,-soname," + driverName})
}

// Kernels are compiled with calls before each memory access and after undefined
// arithmetic. The driver defines the functions called, in driver/checks.cc.
var moduleFlags = []string{
	"-O1", "-gdwarf-4", "-g1", "-w", "-Iinclude", "-Ikernels",
	"-fno-strict-aliasing", "-fno-math-errno", "-fno-plt", "-fno-exceptions", "-fno-threadsafe-statics",
	"-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0", "--param=tsan-distinguish-volatile=1",
	"-fsanitize=alignment,bounds,shift-exponent,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow",
	"-fno-sanitize-recover=all",
}

// module compiles a .cu file. It returns the names that the driver will look for, one for each kernel, and the library's path.
func (b *builder) module(source, driver string) (names []string, library string, err error) {
	base := filepath.Base(source)
	module, err := cuda.Load(os.DirFS(filepath.Dir(source)), strings.TrimSuffix(base, ".cu"))
	if err != nil {
		return nil, "", fmt.Errorf("%w (run make ptx)", err)
	}
	files := tree{"all.cc": moduleMain(base, module)}
	if err := errors.Join(files.add("include", b.glob("gpu/emulator/include/*")), b.addKernel(files, source)); err != nil {
		return nil, "", err
	}
	flags := moduleFlags
	if cpu.X86.HasFMA {
		flags = append(slices.Clone(flags), "-mfma")
	}
	if library, err = b.compile(files, flags, []string{driver}); err != nil {
		return nil, "", fmt.Errorf("compiling %s for the emulator: %w", base, err)
	}
	for kernel := range module.Kernels {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(module.Only(kernel))) // A hash never fails.
		names = append(names, fmt.Sprintf("%016x.so", hash.Sum64()))
	}
	return names, library, nil
}

var (
	localInclude = regexp.MustCompile(`(?m)^#include "([^"]+)"`)
	externShared = regexp.MustCompile(`extern +__shared__ +(?:(?:__align__|alignas)\(\w+\) +)?([^;\n]+?) +(\w+)\[\];`)
)

// addKernel adds a source and the headers that it includes. Dynamic shared
// memory is the one thing that no macro can express, so its declarations are rewritten.
func (b *builder) addKernel(files tree, path string) error {
	name := filepath.Join("kernels", filepath.Base(path))
	if _, added := files[name]; added {
		return nil
	}
	if err := files.add("kernels", []string{path}); err != nil {
		return err
	}
	files[name] = externShared.ReplaceAllString(files[name], "$1* const $2 = ($1*)emu::dynamic_shared;")
	for _, include := range localInclude.FindAllStringSubmatch(files[name], -1) {
		if err := b.addKernel(files, filepath.Join(b.root, "kernels", "cuda", include[1])); err != nil {
			return err
		}
	}
	return nil
}

// moduleMain returns the C++ that includes a .cu file and lists its kernels as the PTX declares them.
func moduleMain(source string, module *cuda.Module) string {
	var text strings.Builder
	fmt.Fprintf(&text, "#define __CUDA_ARCH__ %d0\n#include <cuda_runtime.h>\n#include %q\n", module.Capability, source)
	fmt.Fprintf(&text, "const int emu_capability = %d;\nconst emu::Entry emu_entries[] = {\n", module.Capability)
	for _, name := range slices.Sorted(maps.Keys(module.Kernels)) {
		kernel, params := module.Kernels[name], ""
		for _, param := range kernel.Params {
			kind := 'i'
			if param.Float {
				kind = 'f'
			}
			params += fmt.Sprintf("%c%d", kind, param.Bytes)
		}
		fmt.Fprintf(&text, "EMU_ENTRY(%s, %q, %d, %d)\n", name, params, kernel.MaxThreads, kernel.SharedBytes)
	}
	return text.String() + "{}};\n"
}
