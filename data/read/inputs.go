package read

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// input is a file, or a folder with the files that it stands for.
type input struct {
	path string
	// format is Folder, TenX, or empty for a file.
	format Format
	// files are a folder's documents, or a 10x matrix, its features and its barcodes.
	files []string
	// skipped are a folder's files that hold data and not documents.
	skipped []string
}

// Files lists every file that Load would read for these inputs and options:
// the files in folders, and vocabulary and label files too.
func Files(paths []string, opts Options) ([]string, error) {
	inputs, err := resolve(Paths(paths), &opts)
	if err != nil {
		return nil, err
	}
	files := opts.vocabularies()
	for _, in := range inputs {
		files = append(files, in.files...)
		if in.format == "" && in.path != "-" {
			files = append(files, in.path)
		}
		if beside := vocabBeside(in.path); beside != "" {
			files = append(files, beside)
		}
	}
	for _, side := range []string{opts.Vocab, opts.ID, opts.Label, opts.Time, opts.Weight} {
		if isFile(side) {
			files = append(files, side)
		}
	}
	return files, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// vocabBeside returns the vocabulary that gensim's or UCI's naming pairs with a
// file, if it exists.
func vocabBeside(path string) string {
	candidates := []string{path + ".vocab"}
	if rest, ok := strings.CutPrefix(filepath.Base(path), "docword."); ok {
		name := filepath.Join(filepath.Dir(path), "vocab."+strings.TrimSuffix(rest, ".gz"))
		candidates = append(candidates, name, name+".gz")
	}
	if i := slices.IndexFunc(candidates, isFile); i >= 0 {
		return candidates[i]
	}
	return ""
}

func resolve(paths []string, opts *Options) ([]input, error) {
	if len(paths) == 0 {
		return nil, errors.New("no input was given")
	}
	var inputs []input
	for i, path := range paths {
		if path == "-" && slices.Index(paths, "-") < i {
			return nil, errors.New("standard input can be read only once")
		}
		found, err := resolvePath(path, opts)
		if err != nil {
			return nil, fileError{path, err}
		}
		for _, in := range found {
			// Files named one by one as documents make up one folder.
			if last := len(inputs) - 1; last >= 0 && in.isLooseFiles() && inputs[last].isLooseFiles() {
				inputs[last].files = append(inputs[last].files, in.files...)
			} else {
				inputs = append(inputs, in)
			}
		}
	}
	return inputs, nil
}

func (in input) isLooseFiles() bool { return in.format == Folder && in.files[0] == in.path }

func resolvePath(path string, opts *Options) ([]input, error) {
	if path != "-" {
		info, err := os.Stat(path)
		if err != nil {
			return nil, cause(err)
		}
		if info.IsDir() {
			return resolveFolder(path, opts)
		}
	}
	if opts.Format == Folder || opts.Format == "" && opts.remembered().Folder && isDocument(path) {
		return []input{{path: path, format: Folder, files: []string{path}}}, nil
	}
	if files := tenXFiles(path); files != nil && (opts.Format == "" || opts.Format == TenX) {
		return []input{{path: path, format: TenX, files: files}}, nil
	}
	if opts.Format == TenX {
		return nil, errNotTenX
	}
	return []input{{path: path}}, nil
}

func isPartOfABag(path string) bool {
	name := plainName(path)
	return strings.HasPrefix(name, "docword.") || strings.HasPrefix(name, "vocab.") || strings.HasSuffix(name, ".vocab")
}

// isDocument reports whether a file is named as plain text is.
func isDocument(path string) bool {
	return path != "-" && slices.Contains([]string{"", ".txt", ".md"}, filepath.Ext(plainName(path)))
}

func resolveFolder(dir string, opts *Options) ([]input, error) {
	files, err := listFolder(dir, cmp.Or(opts.Glob, opts.remembered().Glob))
	if err != nil && opts.Glob == "" && opts.remembered().Glob != "" {
		files, err = listFolder(dir, "")
	}
	if err != nil {
		return nil, err
	}
	var inputs []input
	if opts.Format == "" || opts.Format == TenX {
		for _, file := range files {
			if set := tenXFiles(file); set != nil && set[0] == file {
				inputs = append(inputs, input{path: file, format: TenX, files: set})
			}
		}
		if slices.ContainsFunc(inputs, func(in input) bool { return filepath.Dir(in.path) != filepath.Dir(inputs[0].path) }) && opts.Glob == "" {
			return nil, fmt.Errorf("it holds 10x matrices in several folders, such as %s; name the ones to read", filepath.Dir(inputs[0].path))
		}
		if inputs != nil {
			return inputs, nil
		} else if opts.Format == TenX {
			return nil, errNotTenX
		}
	}
	if i := slices.IndexFunc(files, isPartOfABag); i >= 0 && len(files) <= 10 && opts.Format == "" && opts.Glob == "" {
		return nil, fmt.Errorf("%s suggests a bag of words: name the file of counts, with --vocab for its words, or pass --format folder if these are documents", quote(relative(dir, files[i])))
	}
	folder := input{path: dir, format: Folder}
	for _, file := range files {
		if opts.Format == Folder || opts.Format == "" && formatByName(file) == "" {
			folder.files = append(folder.files, file)
		} else {
			inputs, folder.skipped = append(inputs, input{path: file}), append(folder.skipped, file)
		}
	}
	if folder.files == nil {
		return inputs, nil
	}
	if len(folder.files) <= len(inputs) {
		return nil, fmt.Errorf("it holds both documents (%s) and data files (%s); choose with --glob", listOf(folder.files, 1), listOf(folder.skipped, 1))
	}
	return []input{folder}, nil
}

// listFolder returns the files under dir that match glob, in lexical order,
// without hidden files and what programs leave behind.
func listFolder(dir, glob string) ([]string, error) {
	var files []string
	root := dir + string(filepath.Separator) // so that a link to a folder is followed
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == root:
			return err
		case isLitter(entry.Name()) && entry.IsDir():
			return filepath.SkipDir
		case isLitter(entry.Name()) || entry.IsDir():
			return nil
		}
		if !entry.Type().IsRegular() {
			if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
				return err
			}
		}
		if matches(glob, relative(dir, file)) {
			files = append(files, file)
		}
		return nil
	})
	switch {
	case err == nil && files == nil && glob != "":
		err = fmt.Errorf("no file in the folder matches --glob %q", glob)
	case err == nil && files == nil:
		err = errors.New("the folder has no files")
	}
	return files, err
}

func isLitter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~") ||
		strings.HasSuffix(name, ".gpufit") || strings.Contains(name, ".checkpoint") ||
		slices.Contains([]string{"__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS", "_metadata", "_common_metadata"}, name)
}

// relative returns file's path within dir, with forward slashes.
func relative(dir, file string) string {
	if within, err := filepath.Rel(dir, file); err == nil {
		file = within
	}
	return filepath.ToSlash(file)
}

// matches tests a glob against the end of a relative path, in any letter case.
func matches(glob, file string) bool {
	if glob == "" {
		return true
	}
	glob = strings.TrimPrefix(filepath.ToSlash(glob), "**/")
	parts := strings.Split(file, "/")
	tail := parts[max(len(parts)-1-strings.Count(glob, "/"), 0):]
	ok, _ := path.Match(strings.ToLower(glob), strings.ToLower(strings.Join(tail, "/"))) // Validate checks the pattern
	return ok
}
