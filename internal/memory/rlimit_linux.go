package memory

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// addressRoom returns the bytes of data that fit under ulimit -v, which some
// clusters set. Garbage and the gaps in the heap count against it, so a quarter
// of what the program has not yet mapped is held back.
func addressRoom() (uint64, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil || limit.Cur > math.MaxInt64 {
		return 0, err
	}
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var pages uint64
	_, err = fmt.Sscan(string(text), &pages)
	return (limit.Cur-min(limit.Cur, pages*uint64(os.Getpagesize())))/4*3 + uint64(held()), err
}
