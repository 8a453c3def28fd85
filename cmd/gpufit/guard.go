package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/atomicfile"
)

// guard refuses outputs that cannot be written, or that would replace a file
// that the command reads: one of the inputs at paths, a file that a flag names,
// or one of others. Empty outputs are skipped.
func (a *app) guard(in *input, paths, others []string, outputs ...string) error {
	if err := in.check(); err != nil {
		return err
	}
	paths = read.Paths(paths)
	files := slices.Concat(others, paths, []string{in.Vocab, in.ID, in.Label, in.Time, in.Weight, in.Metadata, in.Links}, strings.Split(in.stopWords, ","))
	if len(paths) > 0 {
		listed, err := read.Files(paths, in.Options)
		if err != nil {
			return err
		}
		files = append(files, listed...)
	}
	for i, output := range outputs {
		if output == "" {
			continue
		}
		if slices.ContainsFunc(outputs[:i], func(earlier string) bool { return atomicfile.Same(earlier, output) }) {
			return fmt.Errorf("cannot write %s: two outputs have that name", output)
		}
		if slices.Contains(paths, "-") && isStdin(output) {
			return fmt.Errorf("cannot write %s: it is the standard input", output)
		}
		if err := atomicfile.Check(output, files...); err != nil {
			return err
		}
	}
	return nil
}

func isStdin(path string) bool {
	stdin, stdinErr := os.Stdin.Stat()
	file, err := os.Stat(path)
	return stdinErr == nil && err == nil && file.Mode().IsRegular() && os.SameFile(stdin, file)
}

// checkOutside refuses an output of text that the next run would take for one
// of a folder's documents.
func (in *input) checkOutside(output string, paths []string) error {
	for _, path := range read.Paths(paths) {
		if in.Glob == "" && isWithin(output, path) {
			return usagef("results in %s would later be read as part of the input %s: give -o a place outside it, or give --glob", output, path)
		}
	}
	return nil
}

// isWithin reports whether path is folder, or is or would be somewhere below it.
func isWithin(path, folder string) bool {
	outer, statErr := os.Stat(folder)
	path, err := filepath.Abs(path)
	for ; statErr == nil && err == nil && outer.IsDir() && path != filepath.Dir(path); path = filepath.Dir(path) {
		if atomicfile.Same(path, folder) {
			return true
		}
	}
	return false
}

// checkNotData refuses to put a model, a corpus or a page in the place of a
// table or a text, as "-o *.csv" would.
func checkNotData(output string) error {
	extensions := []string{".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".parquet", ".mtx", ".npy", ".gz", ".zst"}
	if info, err := os.Stat(output); err == nil && info.Size() > 0 && slices.Contains(extensions, strings.ToLower(filepath.Ext(output))) {
		return fmt.Errorf("cannot write %s: it exists and is named like an input; choose another name, or remove it first", output)
	}
	return nil
}
