package cpu

import (
	"sync"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/raw"
)

//go:generate go run ./gen/product -out product_gen_amd64.s -stubs product_gen_amd64.go -pkg cpu

// The matrix product. The right factor is packed once into panels of columns
// that fill a few vector registers. A tile of the result, tileRows rows by one
// panel, stays in registers while the left factor is read in place, one
// broadcast word at a time, so any strides serve.

// word is an element of a product: a float32, or an int32 that holds two int16s
// of neighbouring depths, whose products are summed into int32s.
type word interface{ float32 | int32 }

const (
	tileRows   = 6
	maxLanes   = 16            // words in the widest vector of any instruction set
	maxPanel   = 64            // columns in the widest panel of any instruction set
	blockRows  = 16 * tileRows // of the left factor, kept in cache across the panels
	blockDepth = 192           // of a panel, kept in cache across those rows
)

// view is a matrix whose element (i, j) is values[i·rowStep + j·colStep].
type view[T word] struct {
	values                       []T
	rows, cols, rowStep, colStep int
}

// matrix is a view of real numbers.
type matrix = view[float32]

func rowMajor[T word](values []T, rows, cols int) view[T] {
	return view[T]{values[:rows*cols], rows, cols, cols, 1}
}

func (m view[T]) transposed() view[T] {
	return view[T]{m.values, m.cols, m.rows, m.colStep, m.rowStep}
}

// sliceRows returns rows [lo, hi).
func (m view[T]) sliceRows(lo, hi int) view[T] {
	m.values, m.rows = m.values[min(lo*m.rowStep, len(m.values)):], hi-lo
	return m
}

// tileFunc computes, for each of rows rows i and each column j of one panel,
//
//	c[i·cStep + j] = start[i·startStep + j] + Σ_{p<depth} a[i·aRow + p·aCol] · panel[p·width + j]
type tileFunc[T word] func(c []T, cStep int, start []T, startStep int, a []T, aRow, aCol int, panel []T, rows, depth int)

// tiling is one instruction set's tiles. tiles[v] takes a panel of v+1 vectors.
type tiling[T word] struct {
	lanes int
	tiles []tileFunc[T]
}

func (t tiling[T]) panelWidth() int { return t.lanes * len(t.tiles) }

var (
	floatTilings = map[ISA]tiling[float32]{Portable: portableTiling(floatTile)}
	pairTilings  = map[ISA]tiling[int32]{Portable: portableTiling(pairTile)}
)

// panels is the right factor of a product. Once packed, it may be used by many
// goroutines at once.
type panels[T word] struct {
	tiling[T]
	depth, cols int
	words       []T
}

// pack copies b, reusing p's memory.
func (p *panels[T]) pack(isa ISA, b view[T]) {
	p.shape(isa, b)
	p.fill(b, 0, b.rows)
}

// packOn is pack on several threads, for a large b.
func (p *panels[T]) packOn(threads int, isa ISA, b view[T]) {
	const jobWords = 1 << 15
	p.shape(isa, b)
	parallel.Ranges(threads, b.rows, max(jobWords/max(b.cols, 1), maxLanes), func(_, lo, hi int) { p.fill(b, lo, hi) })
}

func (p *panels[T]) shape(isa ISA, b view[T]) {
	switch t := any(&p.tiling).(type) {
	case *tiling[float32]:
		*t = floatTilings[isa]
	case *tiling[int32]:
		*t = pairTilings[isa]
	}
	p.depth, p.cols = b.rows, b.cols
	p.words = resizeAligned(p.words, p.depth*p.paddedCols())
}

// fill copies rows [lo, hi) of b.
func (p *panels[T]) fill(b view[T], lo, hi int) {
	for first := 0; first < p.cols; first += p.panelWidth() {
		panel, width := p.panel(first)
		used := min(width, p.cols-first)
		for i := lo; i < hi; i++ {
			to, from := panel[i*width:][:width], b.values[i*b.rowStep+first*b.colStep:]
			if b.colStep == 1 {
				copy(to, from[:used])
			} else {
				for j := range to[:used] {
					to[j] = from[j*b.colStep]
				}
			}
			clear(to[used:])
		}
	}
}

// paddedCols is the number of columns, rounded up to whole vectors.
func (p *panels[T]) paddedCols() int { return (p.cols + p.lanes - 1) / p.lanes * p.lanes }

// panel returns the depth × width panel that starts at the given column.
func (p *panels[T]) panel(first int) (words []T, width int) {
	width = min(p.panelWidth(), p.paddedCols()-first)
	return p.words[first*p.depth:][:width*p.depth], width
}

// multiply sets c, whose rows are cStep apart, to a·p, or adds that to it. Each
// element is summed in order of depth, however a's rows are divided among calls.
func (p *panels[T]) multiply(c []T, cStep int, a view[T], add bool) {
	if add {
		p.multiplyFrom(c, cStep, a, c, cStep)
	} else {
		p.multiplyFrom(c, cStep, a, nil, 0)
	}
}

// multiplyFrom sets c to start + a·p. A nil start is zero, and with a startStep
// of 0 its one row is added to every row.
func (p *panels[T]) multiplyFrom(c []T, cStep int, a view[T], start []T, startStep int) {
	if a.cols != p.depth {
		panic("cpu: the factors of a product do not match")
	}
	if a.rows == 0 || p.cols == 0 {
		return
	}
	// The tiles check no bounds.
	_ = c[(a.rows-1)*cStep+p.cols-1]
	if start != nil {
		_ = start[(a.rows-1)*startStep+p.cols-1]
	}
	if a.cols > 0 {
		_ = a.values[(a.rows-1)*a.rowStep+(a.cols-1)*a.colStep]
	}
	for lo := 0; lo < a.rows; lo += blockRows {
		block := a.sliceRows(lo, min(lo+blockRows, a.rows))
		for first := 0; first < p.cols; first += p.panelWidth() {
			from := asWords[T](zeroPanelRow[:])
			if start != nil {
				from = start[lo*startStep+first:]
			}
			p.multiplyPanel(c[lo*cStep+first:], cStep, block, first, from, startStep)
		}
	}
}

var (
	zeroPanelRow [maxPanel]int32
	edgeTiles    = sync.Pool{New: func() any { return new([blockRows * maxPanel]int32) }}
)

// multiplyPanel handles one block of rows and one panel. A last panel that ends
// inside a vector goes through scratch space.
func (p *panels[T]) multiplyPanel(c []T, cStep int, a view[T], first int, start []T, startStep int) {
	panel, width := p.panel(first)
	used := p.cols - first
	if used >= width {
		p.sweepDepth(c, cStep, a, panel, width, start, startStep)
		return
	}
	scratch := edgeTiles.Get().(*[blockRows * maxPanel]int32)
	defer edgeTiles.Put(scratch)
	edge := asWords[T](scratch[:])
	clear(edge[:a.rows*width])
	for i := range a.rows {
		copy(edge[i*width:], start[i*startStep:][:used])
	}
	p.sweepDepth(edge, width, a, panel, width, edge, width)
	for i := range a.rows {
		copy(c[i*cStep:], edge[i*width:][:used])
	}
}

func (p *panels[T]) sweepDepth(c []T, cStep int, a view[T], panel []T, width int, start []T, startStep int) {
	tile := p.tiles[width/p.lanes-1]
	for at := 0; at == 0 || at < p.depth; at += blockDepth {
		tile(c, cStep, start, startStep, a.values[at*a.colStep:], a.rowStep, a.colStep, panel[at*width:], a.rows, min(blockDepth, p.depth-at))
		start, startStep = c, cStep
	}
}

func asWords[T word](values []int32) []T { return raw.Values[T](raw.Bytes(values)) }

// resizeAligned returns n words that start on a cache line: words, which it
// returned before, if they are enough, and otherwise new zeros.
func resizeAligned[T word](words []T, n int) []T {
	if n <= cap(words) {
		return words[:n]
	}
	return largeSlice[T](n)
}
