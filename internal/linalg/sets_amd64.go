package linalg

import "golang.org/x/sys/cpu"

func init() {
	switch x := &cpu.X86; {
	case x.HasAVX512F:
		tiles, rotate = []tileFunc{tile1AVX512, tile2AVX512, tile3AVX512, tile4AVX512}, rotateAVX512
	case x.HasAVX2 && x.HasFMA:
		tiles, rotate = []tileFunc{tile1AVX2}, rotateAVX2
	}
}
