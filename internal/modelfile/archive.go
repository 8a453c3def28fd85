package modelfile

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/gpufit/gpufit/internal/atomicfile"
)

// The JSON members that the manifest is stored in.
const (
	manifestName = "manifest"
	vocabName    = "vocab"
)

var errForeign = errors.New("not a gpufit model file")

// storedManifest is manifest.json. It lists the other members because no
// checksum of the zip covers their names.
type storedManifest struct {
	Manifest
	Members []string `json:"members"`
}

// Save replaces path with the file, or leaves it as it was.
func (f *File) Save(path string) error { return atomicfile.Write(path, f.Write) }

// Write writes the zip to w. The same contents give the same bytes.
func (f *File) Write(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	manifest := f.Manifest
	manifest.Format, manifest.Kind = Version, cmp.Or(manifest.Kind, KindModel)
	manifest.Schema.Width = cmp.Or(manifest.Schema.Width, len(manifest.Schema.Columns))
	if err := manifest.validate(); err != nil {
		return err
	}
	all := New()
	maps.Copy(all.members, f.members)
	if columns := manifest.Schema.Columns; columns != nil {
		all.putJSON(vocabName, columns)
	}
	names := slices.Sorted(maps.Keys(all.members))
	if all.putJSON(manifestName, storedManifest{manifest, names}); all.err != nil {
		return all.err
	}
	archive := zip.NewWriter(w)
	for _, name := range slices.Insert(names, 0, manifestName+".json") {
		if err := all.members[name].writeTo(archive, name); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (m *Manifest) validate() error {
	if m.Kind != KindModel && m.Kind != KindCheckpoint {
		return fmt.Errorf("the manifest has the unknown kind %.40q", m.Kind)
	}
	if s := m.Schema; s.Width < 0 || s.Columns != nil && len(s.Columns) != s.Width {
		return fmt.Errorf("the manifest has %d column names for %d columns", len(s.Columns), s.Width)
	}
	return nil
}

// Open reads a file and verifies the checksum of every member. Nothing stays
// open. The error for a missing file matches fs.ErrNotExist.
func Open(path string) (*File, error) {
	src, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = src.Close() }()
	info, err := src.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w: it is a folder, a pipe or a device", path, errForeign)
	}
	f, err := Read(src, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Read is Open for the size bytes of src.
func Read(src io.ReaderAt, size int64) (*File, error) {
	archive, err := zip.NewReader(src, size)
	if err != nil {
		if startsWithManifest(src) {
			return nil, errors.New("the model file is truncated or damaged: its list of members is unreadable")
		}
		return nil, errForeign
	}
	if !slices.ContainsFunc(archive.File, func(e *zip.File) bool { return e.Name == manifestName+".json" }) {
		return nil, fmt.Errorf("%w: it has no manifest.json", errForeign)
	}
	f, room := &File{members: map[string]*member{}}, uint64(size)
	for _, entry := range archive.File {
		if entry.CompressedSize64 > room {
			return nil, errors.New("the model file is damaged: its members are larger than the file")
		}
		room -= entry.CompressedSize64
		if f.members[entry.Name], err = load(entry); err != nil {
			return nil, fmt.Errorf("the model file is damaged: %.80q: %w", entry.Name, err)
		}
	}
	if err := f.takeManifest(); err != nil {
		return nil, err
	}
	return f, nil
}

// startsWithManifest reports whether src begins as Write begins a file.
func startsWithManifest(src io.ReaderAt) bool {
	const nameOffset, name = 30, manifestName + ".json"
	var b [len(name)]byte
	_, err := src.ReadAt(b[:], nameOffset)
	return err == nil && string(b[:]) == name
}

// takeManifest moves manifest.json and vocab.json into f.Manifest.
func (f *File) takeManifest() error {
	// The version is read alone, since a newer format may change any other field.
	var version struct{ Format int }
	if err := f.GetJSON(manifestName, &version); err != nil || version.Format < 1 {
		return fmt.Errorf("%w: its manifest.json gives no format version", errForeign)
	}
	if version.Format > Version {
		return fmt.Errorf("the model file has format version %d, and this release reads up to %d: upgrade gpufit", version.Format, Version)
	}
	var stored storedManifest
	if err := f.GetJSON(manifestName, &stored); err != nil {
		return err
	}
	for _, name := range stored.Members {
		if f.members[name] == nil {
			return fmt.Errorf("the model file is damaged: %.80q is missing", name)
		}
	}
	f.Manifest = stored.Manifest
	if f.members[vocabName+".json"] != nil {
		if err := f.GetJSON(vocabName, &f.Manifest.Schema.Columns); err != nil {
			return err
		}
	}
	delete(f.members, manifestName+".json")
	delete(f.members, vocabName+".json")
	return f.Manifest.validate()
}
