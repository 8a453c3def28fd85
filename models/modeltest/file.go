package modeltest

import (
	"archive/zip"
	"bytes"
	"io"
	"path"
	"reflect"
	"testing"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/models"
)

func (s subject) load(file []byte) (models.Model, error) {
	f, err := modelfile.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	return models.Decode(f, s.spec)
}

func (s subject) checkSaveAndLoad(t *testing.T) {
	loaded, err := s.load(s.file)
	must(t, err)
	if !reflect.DeepEqual(s.predict(t, loaded, s.set), s.whole) {
		t.Error("the loaded model predicts differently")
	}
	want, err := s.model.Score(t.Context(), s.backend, s.head())
	must(t, err)
	if got, err := loaded.Score(t.Context(), s.backend, s.head()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the loaded model scores %v, not %v: %v", got, want, err)
	}
	if !bytes.Equal(saved(t, loaded), s.file) {
		t.Error("saving the loaded model gives another file")
	}
}

// damage is a change to one member of a model file.
type damage struct {
	name string
	// contents is nil for a member that is gone.
	contents []byte
	// plausible damage is well formed, so a model may take it at its word.
	plausible bool
}

func damages(t *testing.T, member string, contents []byte) []damage {
	all := []damage{{name: "missing"}, {name: "cut short", contents: contents[:len(contents)/2]}}
	if path.Ext(member) == ".json" {
		return append(all, damage{"of another type", []byte("7"), false}, damage{"emptied", []byte("{}"), true}, damage{"null", []byte("null"), true})
	}
	r, err := npy.NewReader(bytes.NewReader(contents), int64(len(contents)))
	must(t, err)
	var longer bytes.Buffer
	must(t, npy.Write(&longer, make([]int32, r.Len()+1)))
	filled := func(b byte) []byte {
		return append(bytes.Clone(contents[:r.Offset]), bytes.Repeat([]byte{b}, len(contents)-int(r.Offset))...)
	}
	return append(all, damage{"of another shape", longer.Bytes(), false},
		damage{"zeroed", filled(0), true}, damage{"huge", filled(0x7f), true}, damage{"negative", filled(0xc1), true}, damage{"all ones", filled(0xff), true})
}

// checkDamage changes each member in turn, keeping the zip's checksums right.
// That must give an error or the same predictions, and never a panic.
func (s subject) checkDamage(t *testing.T) {
	file, set := s.file, s.set.Slice(0, 8)
	want := s.predict(t, s.model, set)
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	for _, member := range archive.File {
		r, err := member.Open()
		must(t, err)
		contents, err := io.ReadAll(r)
		must(t, err)
		for _, d := range damages(t, member.Name, contents) {
			model, err := s.load(replace(t, archive, member.Name, d.contents))
			if err != nil {
				continue
			}
			got, err := model.Predict(t.Context(), s.backend, set, models.PredictOptions{})
			if err == nil && !d.plausible && !reflect.DeepEqual(got, want) {
				t.Errorf("with %s %s, the model gives other predictions and no error", member.Name, d.name)
			}
			_, _ = model.Score(t.Context(), s.backend, set) // it may fail, but not panic
		}
	}
}

// replace returns the archive with new contents in one member, or without it.
func replace(t *testing.T, archive *zip.Reader, name string, contents []byte) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, member := range archive.File {
		if member.Name != name {
			// Writer.Copy would allocate a buffer for each member.
			from, err := member.OpenRaw()
			must(t, err)
			header := member.FileHeader
			to, err := w.CreateRaw(&header)
			must(t, err)
			_, err = io.CopyN(to, from, int64(member.CompressedSize64))
			must(t, err)
		} else if contents != nil {
			out, err := w.CreateHeader(&zip.FileHeader{Name: name})
			must(t, err)
			_, err = out.Write(contents)
			must(t, err)
		}
	}
	must(t, w.Close())
	return file.Bytes()
}
