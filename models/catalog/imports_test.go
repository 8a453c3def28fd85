package catalog_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/internal/realdata"
)

const module = "github.com/gpufit/gpufit/"

// goPackage is what `go list` says of one package, with the module's name cut
// from the paths.
type goPackage struct {
	path          string
	cgo           bool
	imports, deps []string
}

// listed is what packages has returned.
var listed map[string]goPackage

// packages lists the module's packages, as the GPU build has them, and all that they import.
func packages(t *testing.T) map[string]goPackage {
	if listed != nil {
		return listed
	}
	cmd := exec.Command("go", "list", "-e", "-deps", "-tags", "gpu", "-f",
		`{{.ImportPath}}|{{len .CgoFiles}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	cmd.Dir, cmd.Env, cmd.Stderr = realdata.Root(t), append(os.Environ(), "CGO_ENABLED=1"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]goPackage{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		f := strings.Split(line, "|")
		all[f[0]] = goPackage{f[0], f[1] != "0", strings.Fields(f[2]), strings.Fields(f[3])}
	}
	listed = all
	return all
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportDirections(t *testing.T) {
	all := packages(t)
	for _, rule := range []struct{ from, never []string }{
		{[]string{"./models", "./predict"}, []string{"./cpu", "./gpu", "./device", "./split", "./mpi", "./data/read"}},
		{[]string{"./cpu", "./gpu", "./split", "./group", "./kernels", "./data", "./internal"}, []string{"./models"}},
		{[]string{"./kernels"}, []string{"./cpu", "./gpu"}},
		{[]string{"./cmd", "./device"}, []string{"./gpu/emulator", "./models/modeltest", "testing"}},
	} {
		for _, p := range all {
			if at := slices.IndexFunc(p.deps, func(dep string) bool { return under(dep, rule.never...) }); at >= 0 && under(p.path, rule.from...) {
				t.Errorf("%s depends on %s", p.path, p.deps[at])
			}
		}
	}
	for _, p := range all {
		for _, imported := range p.imports {
			allowed := "./models/vae/autodiff"
			if under(imported, "gorgonia.org/cu") {
				allowed = "./gpu"
			}
			if under(p.path, ".") && under(imported, "gorgonia.org") && p.path != allowed {
				t.Errorf("%s imports %s", p.path, imported)
			}
		}
	}
	if !slices.Contains(all["./gpu"].imports, "gorgonia.org/cu") || !slices.Contains(all["./models/vae/autodiff"].imports, "gorgonia.org/gorgonia") {
		t.Error("the listing lacks the one import of cu or of gorgonia that is allowed, so it could miss others")
	}
	for _, p := range all {
		if trains := slices.Contains(p.deps, "gorgonia.org/gorgonia"); under(p.path, ".") && trains != slices.Contains([]string{"./cmd/gpufit", "./bench/libtime", "./models/vae/autodiff"}, p.path) {
			t.Errorf("%s links gorgonia: %t; the command line must, and no library package but autodiff may", p.path, trains)
		}
	}
}

func TestPredictingLinksNothingHeavy(t *testing.T) {
	all := packages(t)
	for _, path := range []string{"./models/catalog", "./models/vae", "./predict", "./cpu", "./data/text"} {
		if len(all[path].deps) == 0 {
			t.Fatalf("%s is not in the listing", path)
		}
		for _, dep := range all[path].deps {
			if all[dep].cgo || under(dep, "github.com/parquet-go", "github.com/xuri", "gorgonia.org") {
				t.Errorf("%s links %s", path, dep)
			}
		}
	}
}
