package modeltest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/models"
)

// An edit changes one thing in a model file or a checkpoint, and leaves the file
// well formed. It is spelled as a member, a place in it and a value:
//
//	summary.json /typical/0/0/row -1    any JSON, or "longer" or "shorter" for a list
//	alpha.npy first 1e38                the first, last or all values
//	alpha.npy shape [0,1000000000]      the values repeat to fill it

var (
	oddIntegers = []string{"-1", "0", "1", "1000", "2147483647", "4611686018427387904"}
	oddFloats   = []string{"-1", "0", "1e-300", "1e15", "3e38", "1e308"}
	oddCells    = []string{"-1", "0", "1e-40", "1000", "2147483647", "3e38", "Inf"}
)

func openZip(t *testing.T, file []byte) *zip.Reader {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	return archive
}

// Edits lists the edits worth making to a file of the given model.
func Edits(t *testing.T, spec models.Spec, file []byte) (edits []string) {
	manifest := reflect.TypeOf(models.Manifest{})
	types := map[string]reflect.Type{"manifest.json": manifest, "summary.json": reflect.TypeOf(models.Summary{})}
	archive := openZip(t, file)
	for _, member := range archive.File {
		contents, err := fs.ReadFile(archive, member.Name)
		must(t, err)
		add := func(place string, values ...string) {
			for _, value := range values {
				edits = append(edits, member.Name+" "+place+" "+value)
			}
		}
		if path.Ext(member.Name) == ".npy" {
			shape, _ := readArray(t, contents)
			for _, place := range []string{"first", "last", "all"} {
				add(place, oddCells...)
			}
			add("shape", oddShapes(shape)...)
			continue
		}
		tree := readJSON(contents)
		editsOf("", tree, add)
		if typ := types[member.Name]; typ != nil {
			additions("", typ, tree, add)
			if typ == manifest {
				additions("/config", reflect.TypeOf(spec.NewConfig()), tree.(map[string]any)["config"], add)
			}
		}
	}
	return edits
}

// editsOf offers other values for a JSON value and all within it. A list's first item stands for the rest.
func editsOf(place string, node any, add func(place string, values ...string)) {
	switch node := node.(type) {
	case map[string]any:
		add(place+"/", "null")
		for _, name := range slices.Sorted(maps.Keys(node)) {
			editsOf(place+"/"+name, node[name], add)
		}
	case []any:
		if add(place+"/", "null", "[]", "longer", "shorter"); len(node) > 0 {
			editsOf(place+"/0", node[0], add)
		}
	case json.Number:
		if _, err := node.Int64(); err == nil {
			add(place+"/", oddIntegers...)
		} else {
			add(place+"/", oddFloats...)
		}
	case string:
		add(place+"/", `""`, `"x"`)
	case bool:
		add(place+"/", strconv.FormatBool(!node))
	}
}

// additions offers values for the fields of a struct that its JSON leaves out.
func additions(place string, typ reflect.Type, node any, add func(place string, values ...string)) {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	object, isObject := node.(map[string]any)
	if !isObject || typ.Kind() != reflect.Struct {
		return
	}
	for _, field := range reflect.VisibleFields(typ) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if child := object[name]; child != nil {
			additions(place+"/"+name, field.Type, child, add)
		} else if name != "" && name != "-" {
			add(place+"/"+name+"/", oddValues(field.Type)...)
		}
	}
}

func oddValues(typ reflect.Type) (values []string) {
	switch zero := reflect.Zero(typ); {
	case zero.CanInt(), zero.CanUint(), zero.CanFloat():
		return []string{"-1", "1", "2147483647"}
	case typ.Kind() == reflect.Bool:
		return []string{"true"}
	case typ.Kind() == reflect.String:
		return []string{`"x"`}
	case typ.Kind() != reflect.Slice:
		return []string{"{}"}
	}
	for _, item := range oddValues(typ.Elem()) {
		values = append(values, "["+item+"]")
	}
	return append(values, "[]")
}

func oddShapes(shape []int) []string {
	shapes := []string{"[]", "[0]", "[1,1,1,1]", "[0,1000000000]", "[1000000000,0]"}
	for axis, side := range shape {
		for _, other := range []int{0, max(side-1, 0), side + 1} {
			text, _ := json.Marshal(slices.Replace(slices.Clone(shape), axis, axis+1, other)) // numbers always encode
			shapes = append(shapes, string(text))
		}
	}
	return shapes
}

// Edit returns a file with the edit made, or the same file where it does not apply.
func Edit(t *testing.T, file []byte, edit string) []byte {
	archive, words := openZip(t, file), strings.SplitN(edit, " ", 3)
	contents, err := fs.ReadFile(archive, words[0])
	if err != nil || len(words) < 3 {
		return file
	}
	if path.Ext(words[0]) == ".npy" {
		contents = editArray(t, contents, words[1], words[2])
	} else {
		steps := strings.FieldsFunc(words[1], func(r rune) bool { return r == '/' })
		contents, err = json.Marshal(editJSON(readJSON(contents), steps, words[2]))
		must(t, err)
	}
	return replace(t, archive, words[0], contents)
}

// readJSON returns nil for what is not JSON.
func readJSON(text []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&tree) != nil {
		return nil
	}
	return tree
}

func editJSON(node any, steps []string, value string) any {
	list, _ := node.([]any)
	switch object, _ := node.(map[string]any); {
	case len(steps) == 0 && value == "longer" && len(list) > 0:
		return append(list, list[0])
	case len(steps) == 0 && value == "shorter" && len(list) > 0:
		return list[:len(list)-1]
	case len(steps) == 0:
		return readJSON([]byte(value))
	case object != nil:
		object[steps[0]] = editJSON(object[steps[0]], steps[1:], value)
	default:
		if i, err := strconv.Atoi(steps[0]); err == nil && i >= 0 && i < len(list) {
			list[i] = editJSON(list[i], steps[1:], value)
		}
	}
	return node
}

func readArray(t *testing.T, contents []byte) (shape []int, values []float64) {
	r, err := npy.NewReader(bytes.NewReader(contents), int64(len(contents)))
	must(t, err)
	values, err = npy.Read[float64](r)
	must(t, err)
	return r.Shape, values
}

func editArray(t *testing.T, contents []byte, place, value string) []byte {
	const mostValues = 1 << 16
	shape, values := readArray(t, contents)
	x, err := strconv.ParseFloat(value, 64)
	switch {
	case place == "shape" && json.Unmarshal([]byte(value), &shape) == nil:
		n := 1
		for _, side := range shape {
			if n *= side; side < 0 || side > 1<<30 || n > 1<<30 {
				return contents
			}
		}
		if n > mostValues {
			return contents
		}
		values = slices.Repeat(append(values, make([]float64, max(1-len(values), 0))...), n/max(len(values), 1)+1)[:n]
	case err != nil || len(values) == 0:
		return contents
	case place == "first":
		values[0] = x
	case place == "last":
		values[len(values)-1] = x
	default:
		values = slices.Repeat([]float64{x}, len(values))
	}
	var edited bytes.Buffer
	if err := npy.Write(&edited, values, shape...); err != nil {
		t.Fatal(fmt.Errorf("shape %v: %w", shape, err))
	}
	return edited.Bytes()
}
