package parallel

import "sync"

// Ordered is For with a second step: after do, the same worker calls merge for
// the job. Merges run one at a time in the order of the jobs, so floating-point
// sums made there do not depend on the thread count.
func Ordered(threads, jobs int, do, merge func(worker, job int)) {
	turn, changed := 0, sync.NewCond(new(sync.Mutex))
	For(threads, jobs, func(worker, job int) {
		do(worker, job)
		changed.L.Lock()
		defer changed.L.Unlock()
		for turn != job {
			changed.Wait()
		}
		merge(worker, job)
		turn++
		changed.Broadcast()
	})
}
