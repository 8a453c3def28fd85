package mpi

// stage is the only memory that MPI is given: two buffers of one length, from the C library.
//
// On a fast network MPI pins the pages of a buffer and remembers them, until it
// sees the C library give them back. Go gives pages back by its own system calls,
// so the network would go on using pages that the process no longer has.
// Going by pieces also keeps every count within the int that MPI takes.
type stage struct{ in, out []uint64 }

// parts lie end to end in words, with the given lengths.
type parts struct {
	words   []uint64
	lengths []int
}

// piece is some of each of a buffer's parts, as MPI takes them.
type piece struct {
	words           []uint64
	lengths, starts []int32
}

// exchange passes out to move and fills in from it, a piece at a time. in has a
// part for each rank. longest is the longest part on any rank, so that all make the same calls.
func (s stage) exchange(in, out parts, longest int, move func(in, out piece) error) error {
	step := len(s.in) / len(in.lengths)
	for at := 0; at < longest; at += step {
		sent := out.visit(s.out, at, step, func(own, staged []uint64) { copy(staged, own) })
		if err := move(in.visit(s.in, at, step, func(_, _ []uint64) {}), sent); err != nil {
			return err
		}
		in.visit(s.in, at, step, func(own, staged []uint64) { copy(own, staged) })
	}
	return nil
}

// visit pairs up to step words of each part, from its word at, with their place in buffer.
func (p parts) visit(buffer []uint64, at, step int, pair func(own, staged []uint64)) piece {
	staged, rest, start := piece{words: buffer}, p.words, 0
	for _, length := range p.lengths {
		own := rest[min(at, length):min(at+step, length)]
		pair(own, buffer[start:])
		staged.lengths, staged.starts = append(staged.lengths, int32(len(own))), append(staged.starts, int32(start))
		rest, start = rest[length:], start+len(own)
	}
	return staged
}
