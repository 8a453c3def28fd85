package read

import (
	"cmp"

	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/raw"
)

// onDisk reports whether an array of so many bytes belongs in a file.
func (l *loader) onDisk(bytes int64) bool { return l.OnDisk || bytes > memory.Free()/2 }

// bulk returns n zeros for the result, in a scratch file where they belong on disk.
func bulk[T raw.Number](l *loader, n int64) ([]T, error) {
	return memory.Array[T](n, l.onDisk(n*int64(raw.Size[T]())))
}

// mapArray returns a row-major array's values without holding them: the file
// itself where that is plain float32, and otherwise a converted copy.
func (l *loader) mapArray(in *stream, r *npy.Reader) ([]float32, error) {
	if in != nil && in.file != nil && r.DType == npy.TypeOf[float32]() && r.Offset%4 == 0 {
		region, err := mapped.Map(in.file)
		if err != nil {
			return nil, err
		}
		return raw.Values[float32](region.Bytes[r.Offset:])[:r.Len()], nil
	}
	// The file grows as values arrive, since a compressed array only claims its size.
	copied, err := mapped.NewScratch(memory.Scratch)
	if err != nil {
		return nil, err
	}
	piece := make([]float32, pieceValues)
	for left := r.Len(); left > 0 && err == nil; left -= len(piece) {
		piece = piece[:min(left, len(piece))]
		if err = cmp.Or(npy.Next(r, piece), l.ctx.Err()); err == nil {
			_, err = copied.Write(raw.Bytes(piece))
		}
	}
	if err != nil {
		_ = copied.Close()
		return nil, err
	}
	return mapped.Values[float32](copied)
}
