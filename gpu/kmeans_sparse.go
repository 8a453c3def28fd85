//go:build gpu

package gpu

import "cmp"

// kmeansSparseThreads is as in kernels/cuda/kmeans_sparse.cu.
const kmeansSparseThreads = 256

type sparseSearch struct {
	*kmeansRun
	table, squares buffer[float32]
}

func (s *sparseSearch) plan() []request {
	x := s.points.Sparse
	return []request{needReadOnly(&s.values, len(x.Values)), needReadOnly(&s.index, len(x.Index)), needReadOnly(&s.offsets, len(x.Offsets))}
}

func (s *sparseSearch) upload() error {
	x := s.points.Sparse
	return cmp.Or(s.values.share(x.Values), s.index.share(x.Index), s.offsets.share(x.Offsets))
}

func (s *sparseSearch) planCentres(clusters int) []request {
	return []request{needScratch(&s.table, s.points.Cols()*cover(clusters, warpSize).blocks*warpSize), needScratch(&s.squares, clusters)}
}

func (s *sparseSearch) search(count int, common []any) error {
	b, cols := s.backend, s.points.Cols()
	tiles := grid{blocks: cover(cols, warpSize).blocks, blocksY: cover(s.clusters, warpSize).blocks, threads: kmeansSparseThreads}
	if err := b.launch("kmeans_sparse.transpose", tiles, s.centres, s.clusters, cols, s.table); err != nil {
		return err
	}
	if err := b.launch("kmeans_sparse.square", grid{blocks: s.clusters, threads: kmeansSparseThreads}, s.centres, cols, s.squares); err != nil {
		return err
	}
	return b.launch("kmeans_sparse.search_sparse", cover(count*warpSize, kmeansSparseThreads), append(common, s.offsets, s.index, s.table, s.squares)...)
}
