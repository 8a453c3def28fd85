// Package memory refuses work that cannot fit in the machine. A failed
// allocation is not an error in Go: it ends the process, or the system does.
package memory

import (
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limit returns the bytes of physical memory, or the container's or the
// process's limit where that is lower. Swap does not count. Cap and tests replace it.
var Limit = machine

var machine = sync.OnceValue(func() int64 {
	limit := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup, addressRoom} {
		if bytes, err := source(); err == nil && bytes > 0 {
			limit = min(limit, bytes)
		}
	}
	return int64(limit)
})

// Check returns an error if so many bytes, which are for the thing named, would
// not fit beside what the program already holds. Other programs are ignored.
func Check(what string, bytes int64) error { return check(what, bytes, Limit(), capped) }

// CheckMachine is Check without regard to a Cap. It suits what is held briefly,
// or could not be put on disk.
func CheckMachine(what string, bytes int64) error { return check(what, bytes, machine(), false) }

// CheckGrowth refuses to go on with something that grows, once little memory is left for it.
func CheckGrowth(what string) error {
	if CheckMachine(what, machine()/16) != nil {
		return fmt.Errorf("not enough memory for %s, which has filled this machine's %s", what, Format(machine()))
	}
	return nil
}

func check(what string, bytes, limit int64, capped bool) error {
	const slight = 64 << 10 // Refusing so little would save nothing.
	if bytes <= max(limit-held(), slight) {
		return nil
	}
	runtime.GC() // Some of what is held may be garbage.
	if left := max(limit-held(), 0); bytes > left {
		whole := "this machine's " + Format(limit)
		if capped {
			whole = "the " + Format(limit) + " that --memory allows for data"
		}
		return fmt.Errorf("not enough memory for %s: %s needed, and at most %s of %s is left", what, Format(bytes), Format(left), whole)
	}
	return nil
}

func held() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) + outside.Load()
}

// Format spells a number of bytes in MiB or GiB.
func Format(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
