// Package parallel spreads numbered jobs over goroutines.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Threads returns n, or every processor that Go may use where n is not positive.
func Threads(n int) int {
	if n > 0 {
		return n
	}
	return max(runtime.GOMAXPROCS(0)-int(reserved.Load()), 1)
}

var reserved atomic.Int32

// Reserve lets Go run one more thread, which Threads leaves for a goroutine that
// must wake on time while every worker is busy.
func Reserve() {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	reserved.Add(1)
}

// For calls do once for each job in [0, jobs), starting them in order on up to
// Threads(threads) goroutines, and returns when all are done. worker is below
// Threads(threads) and is never shared by two running calls, so it can index
// scratch space. Which worker gets a job varies: results must not depend on it.
func For(threads, jobs int, do func(worker, job int)) {
	var next atomic.Int64
	work := func(worker int) {
		for job := int(next.Add(1)) - 1; job < jobs; job = int(next.Add(1)) - 1 {
			do(worker, job)
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < min(Threads(threads), jobs); worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
}

// Ranges calls do on consecutive ranges of [0, n) that hold up to size items.
// The ranges do not depend on the thread count.
func Ranges(threads, n, size int, do func(worker, lo, hi int)) {
	For(threads, (n+size-1)/size, func(worker, job int) {
		do(worker, job*size, min((job+1)*size, n))
	})
}
