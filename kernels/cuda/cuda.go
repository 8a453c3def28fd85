// Package cuda holds the CUDA kernels. Each X.cu is a module, compiled by
// `make ptx` to X.ptx, which is committed and embedded here. The package is
// pure Go; package gpu loads and launches the modules.
package cuda

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// Files holds X.ptx for every X.cu.
//
//go:embed *.ptx
var Files embed.FS

// Module is a PTX file and what it declares.
type Module struct {
	PTX string
	// Capability is the lowest compute capability that runs it: 75 for 7.5.
	Capability int
	Kernels    map[string]Kernel
}

// Kernel is the signature of an entry point.
type Kernel struct {
	Params []Param
	// MaxThreads is the block size given to __launch_bounds__, or 0.
	MaxThreads int
	// SharedBytes is the static shared memory, before any padding.
	SharedBytes int
}

// Param is a kernel's parameter. PTX does not tell a pointer from a 64-bit
// integer, nor signed from unsigned.
type Param struct {
	Bytes int
	Float bool
}

func (p Param) String() string {
	if p.Float {
		return fmt.Sprintf("a float of %d bits", 8*p.Bytes)
	}
	return fmt.Sprintf("an integer of %d bits", 8*p.Bytes)
}

// Load reads the module name.ptx from files.
func Load(files fs.FS, name string) (*Module, error) {
	ptx, err := fs.ReadFile(files, name+".ptx")
	if err != nil {
		return nil, fmt.Errorf("no CUDA module %q: %w", name, err)
	}
	module, err := parse(string(ptx))
	if err != nil {
		return nil, fmt.Errorf("%s.ptx: %w", name, err)
	}
	return module, nil
}

// The declarations in nvcc's output. Each pattern starts with a literal, which keeps the search quick.
var (
	targetPattern = regexp.MustCompile(`\.target sm_(\d+)`)
	paramPattern  = regexp.MustCompile(`\.param \.([usbf])(8|16|32|64) `)
	boundsPattern = regexp.MustCompile(`\.maxntid (\d+)`)
	sharedPattern = regexp.MustCompile(`\.shared \.align \d+ \.[usbf](\d+) ([\w$]+)(?:\[(\d+)\])?;`)
)

func parse(ptx string) (*Module, error) {
	sections := strings.Split(ptx, ".entry ")
	target := targetPattern.FindStringSubmatch(sections[0])
	if target == nil {
		return nil, errors.New("no .target line")
	}
	module := &Module{PTX: ptx, Capability: number(target[1]), Kernels: map[string]Kernel{}}
	common := sharedPattern.FindAllStringSubmatch(sections[0], -1) // arrays that several kernels use
	for _, section := range sections[1:] {
		header, body, _ := strings.Cut(section, "{")
		name, _, _ := strings.Cut(header, "(")
		var kernel Kernel
		for _, m := range paramPattern.FindAllStringSubmatch(header, -1) {
			kernel.Params = append(kernel.Params, Param{Bytes: number(m[2]) / 8, Float: m[1] == "f"})
		}
		if len(kernel.Params) != strings.Count(header, ".param ") {
			return nil, fmt.Errorf("kernel %s takes a struct by value; pass numbers and pointers", name)
		}
		if m := boundsPattern.FindStringSubmatch(header); m != nil {
			kernel.MaxThreads = number(m[1])
		}
		for _, m := range append(sharedPattern.FindAllStringSubmatch(body, -1), common...) {
			if strings.Contains(body, m[2]) {
				kernel.SharedBytes += number(m[1]) / 8 * max(number(m[3]), 1)
			}
		}
		module.Kernels[name] = kernel
	}
	return module, nil
}

// Only returns the PTX without the other kernels, all of which the driver would compile.
func (m *Module) Only(kernel string) string {
	var text strings.Builder
	for rest := m.PTX; ; {
		before, entry, found := strings.Cut(rest, entryMark)
		if text.WriteString(before); !found {
			return text.String()
		}
		end := bodyEnd(entry)
		if rest = entry[end:]; strings.HasPrefix(entry, kernel+"(") {
			text.WriteString(entryMark + entry[:end])
		}
	}
}

const entryMark = ".visible .entry "

// bodyEnd returns the place after the brace that closes the first.
func bodyEnd(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// number converts digits that a pattern has matched. No digits give 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
