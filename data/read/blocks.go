package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
)

// maxRecordBytes bounds one line, table row or file of a folder.
const maxRecordBytes = 256 << 20

// blockBytes is the size of the pieces that are parsed in parallel. Tests
// lower it to put block boundaries everywhere.
var blockBytes = 512 << 10

// block is a run of whole records. Its bytes are valid until it has been used.
type block struct {
	data []byte
	line int // the number of its first line in the file
}

// errorAt reports a fault at an offset in the block.
func (b block) errorAt(offset int, format string, args ...any) error {
	return lineError(b.lineAt(offset), format, args...)
}

func (b block) lineAt(offset int) int { return b.line + bytes.Count(b.data[:offset], newline) }

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

func errLongRecord(line int) error {
	return lineError(line, "the record is longer than the limit of %d MiB; is a quote left open?", maxRecordBytes>>20)
}

var newline = []byte{'\n'}

// wholeLines returns the length of the complete lines in b.
func wholeLines(b []byte) int { return bytes.LastIndexByte(b, '\n') + 1 }

// blockReader cuts a stream into blocks.
type blockReader struct {
	in    *stream
	whole func([]byte) int
	rest  []byte
	ended bool
}

// next reads a block into buf. The block ends in a line feed, or is empty at
// the end of the stream.
func (r *blockReader) next(buf []byte) (block, error) {
	buf = append(buf[:0], r.rest...)
	r.rest = r.rest[:0]
	for !r.ended {
		want := max(blockBytes, min(len(buf), maxRecordBytes-len(buf)))
		if err := roomFor("a record", len(buf)+want); err != nil {
			return block{}, lineError(r.in.line, "%w", err)
		}
		buf = slices.Grow(buf, want+1)
		n, err := r.in.fill(buf[len(buf) : len(buf)+want])
		buf = buf[:len(buf)+n]
		if r.ended = errors.Is(err, io.EOF); r.ended {
			break
		} else if err != nil {
			return block{}, lineError(r.in.line+bytes.Count(buf, newline), "%w", err)
		}
		if end := r.whole(buf); end > 0 {
			r.rest, buf = append(r.rest, buf[end:]...), buf[:end]
			break
		}
		if len(buf) >= maxRecordBytes {
			return block{}, errLongRecord(r.in.line)
		}
	}
	if len(buf) > 0 && buf[len(buf)-1] != '\n' {
		buf = append(buf, '\n')
	}
	b := block{buf, r.in.line}
	r.in.line += bytes.Count(buf, newline)
	return b, nil
}

// eachBlock parses the rest of a text stream in parallel, and passes the
// results to use one at a time, in file order. whole returns the length of the
// complete records at the start of its argument. The error returned is the
// first in the file, at any thread count.
func eachBlock[T any](l *loader, in *stream, whole func([]byte) int, parse func(block) (T, error), use func(T) error) error {
	reader := blockReader{in: in, whole: whole}
	buffers := make([][]byte, l.threads)
	next := func(worker int) (block, bool, error) {
		b, err := reader.next(buffers[worker])
		buffers[worker] = b.data
		return b, len(b.data) > 0, err
	}
	return inOrder(l, next, func(b block) (result T, err error) {
		if err := in.checkText(b); err != nil {
			return result, err
		}
		return parse(b)
	}, use)
}

// mayGoOn returns why reading must stop, if it must. A small file can unpack to any size.
func (l *loader) mayGoOn() error { return cmp.Or(l.ctx.Err(), memory.CheckGrowth("the input")) }

// roomFor refuses a buffer that would not fit beside the copies that parsing it makes.
func roomFor(what string, bytes int) error {
	if bytes < 16<<20 {
		return nil
	}
	return memory.CheckMachine(what, 2*int64(bytes))
}

// inOrder takes jobs from next until it reports none, runs work on them in
// parallel, and calls use on the results in order. next and use are each
// called by one goroutine at a time, and a worker's result is used before it
// takes another job.
func inOrder[J, T any](l *loader, next func(worker int) (J, bool, error), work func(J) (T, error), use func(T) error) error {
	var (
		taking  sync.Mutex
		stopped bool
		turn    = make(chan error, 1) // carries the first error from job to job
	)
	turn <- nil
	parallel.For(l.threads, l.threads, func(_, worker int) {
		for {
			taking.Lock()
			if stopped {
				taking.Unlock()
				return
			}
			job, more, err := next(worker)
			if stop := l.mayGoOn(); stop != nil {
				err = stop
			}
			stopped = !more || err != nil
			mine, following := turn, make(chan error, 1)
			turn = following
			taking.Unlock()

			var result T
			if more && err == nil {
				result, err = work(job)
			}
			if earlier := <-mine; earlier != nil {
				err = earlier
			} else if more && err == nil {
				err = use(result)
			}
			following <- err
			if err != nil {
				taking.Lock()
				stopped = true
				taking.Unlock()
			}
		}
	})
	return <-turn
}
