package data

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/raw"
)

// Validate checks that the set holds one well-formed matrix or corpus and that
// everything said about its rows and columns has the right length.
func (s *Set) Validate() error {
	var err error
	switch {
	case s.Ratings != nil:
		err = errors.New("the input is ratings, which this model does not take")
	case s.Corpus != nil && s.Sparse == nil && s.Dense == nil:
		err = s.Corpus.Validate()
	case s.Corpus == nil && s.Sparse != nil && s.Dense == nil:
		err = s.Sparse.Validate()
	case s.Corpus == nil && s.Sparse == nil && s.Dense != nil:
		err = s.Dense.validate(s.Missing)
	default:
		err = errors.New("a data set needs exactly one of a corpus, a sparse matrix and a dense matrix")
	}
	if err != nil {
		return err
	}
	if n := len(s.Schema.Columns); s.Schema.Columns != nil && n != s.Cols() {
		return fmt.Errorf("there are %d column names for %d columns", n, s.Cols())
	}
	if err := s.validateTensors(); err != nil {
		return err
	}
	if err := s.Schema.ValidateViews(s.Cols()); err != nil {
		return err
	}
	for _, field := range []struct {
		name string
		n    int
	}{
		{"ids", len(s.IDs)}, {"labels", len(s.Labels)}, {"times", len(s.Times)},
		{"texts", len(s.Texts)}, {"weights", len(s.Weights)}, {"unknown-word counts", len(s.Unknown)},
	} {
		if field.n != 0 && field.n != s.Rows() {
			return fmt.Errorf("there are %d %s for %d rows", field.n, field.name, s.Rows())
		}
	}
	return s.validateCovariates()
}

// Slice returns rows [lo, hi), sharing their values with s. The rows keep
// their ids.
func (s *Set) Slice(lo, hi int) *Set {
	out := &Set{
		Schema: s.Schema, FirstRow: s.FirstRow + lo, IDs: cut(s.IDs, lo, hi),
		Labels: cut(s.Labels, lo, hi), Times: cut(s.Times, lo, hi), Texts: cut(s.Texts, lo, hi),
		Weights: cut(s.Weights, lo, hi), Unknown: cut(s.Unknown, lo, hi), Missing: s.Missing,
		Covariates: cutCovariates(s.Covariates, lo, hi), Links: s.Links.partial(),
	}
	switch {
	case s.Corpus != nil:
		out.Corpus = s.Corpus.Slice(lo, hi)
	case s.Sparse != nil:
		out.Sparse = s.Sparse.Slice(lo, hi)
	case s.Dense != nil:
		out.Dense = s.Dense.Slice(lo, hi)
	case s.Ratings != nil:
		out.Ratings = s.Ratings.slice(lo, hi)
	}
	return out
}

// Pick returns a copy of the given rows, in that order. The rows keep their ids.
func (s *Set) Pick(rows []int) *Set {
	if s.Ratings != nil { // Their users and items name the rows.
		return &Set{Schema: s.Schema, Ratings: s.Ratings.pick(rows)}
	}
	out := s.describe(rows)
	switch {
	case s.Corpus != nil:
		out.Corpus = NewCorpus(s.Cols())
		for _, r := range rows {
			out.Corpus.Append(s.Corpus.Doc(r))
		}
	case s.Sparse != nil:
		m := &Sparse{Cols: s.Cols(), Offsets: []int64{0}}
		for _, r := range rows {
			index, values := s.Sparse.Row(r)
			m.Index, m.Values = append(m.Index, index...), append(m.Values, values...)
			m.Offsets = append(m.Offsets, int64(len(m.Index)))
		}
		out.Sparse = m
	case s.Dense != nil:
		out.Dense = NewDense(len(rows), s.Cols())
		for i, r := range rows {
			memory.Touch(memory.Scattered)
			copy(out.Dense.Row(i), s.Dense.Row(r))
		}
	}
	return out
}

// describe returns a set with no values and the given rows' descriptions.
func (s *Set) describe(rows []int) *Set {
	out := &Set{
		Schema: s.Schema, Missing: s.Missing, IDs: make([]string, len(rows)),
		Labels: pick(s.Labels, rows), Times: pick(s.Times, rows), Texts: pick(s.Texts, rows),
		Weights: pick(s.Weights, rows), Unknown: pick(s.Unknown, rows),
		Covariates: pickCovariates(s.Covariates, rows), Links: s.Links.partial(),
	}
	for i, r := range rows {
		out.IDs[i] = s.ID(r)
	}
	return out
}

func cut[T any](values []T, lo, hi int) []T {
	if values == nil {
		return nil
	}
	return values[lo:hi:hi]
}

func pick[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	out := make([]T, len(rows))
	for i, r := range rows {
		out[i] = values[r]
	}
	return out
}

// Hash identifies the values that a fit depends on: the shape, the views, the entries, the
// row weights, the covariates and the links. It tells changed data from unchanged data at memory speed
// (a SHA-256 over the CRC-32C of each 64 KiB); it is not proof against forgery.
func (s *Set) Hash() string {
	parts := [][]byte{raw.Bytes([]int64{int64(s.Rows()), int64(s.Cols())}), raw.Bytes(s.Weights)}
	switch {
	case s.Corpus != nil:
		parts = append(parts, raw.Bytes(s.Corpus.Offsets), raw.Bytes(s.Corpus.Words))
	case s.Sparse != nil:
		parts = append(parts, raw.Bytes(s.Sparse.Offsets), raw.Bytes(s.Sparse.Index), raw.Bytes(s.Sparse.Values))
	case s.Dense != nil:
		parts = append(parts, raw.Bytes(s.Dense.Values))
	case s.Ratings != nil:
		parts = append(parts, s.Ratings.hashed()...)
	}
	parts = append(parts, hashedCovariates(s.Covariates)...)
	parts = append(parts, s.Schema.hashedViews()...)
	parts = append(parts, s.Schema.hashedTensors()...)
	if s.Links != nil {
		return hash(parts) + linksMark + hash(s.hashedLinks())
	}
	return hash(parts)
}

// linksMark stands before the part of a Hash that the links make.
const linksMark = "+"

// Matches reports whether the set is the one with that Hash, or is its rows without their links.
func (s *Set) Matches(hash string) bool {
	own := s.Hash()
	return hash == own || strings.HasPrefix(hash, own+linksMark)
}

func hash(parts [][]byte) string {
	const block = 64 << 10
	table := crc32.MakeTable(crc32.Castagnoli)
	var sums []byte
	for _, part := range parts {
		sums = binary.LittleEndian.AppendUint64(sums, uint64(len(part)))
		for lo := 0; lo < len(part); lo += block {
			sums = binary.LittleEndian.AppendUint32(sums, crc32.Checksum(part[lo:min(lo+block, len(part))], table))
		}
	}
	digest := sha256.Sum256(sums)
	return hex.EncodeToString(digest[:16])
}
