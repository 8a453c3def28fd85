package catalog_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/catalog"
)

func contents(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(realdata.Root(t), filepath.Join(path...)))
	must(t, err)
	return string(text)
}

func TestTheDocsLeadToEveryModel(t *testing.T) {
	page := func(name string) string { return contents(t, "docs", name) }
	choosing := page("choosing.md")
	for _, spec := range catalog.All() {
		link := regexp.MustCompile("\\[`" + spec.Name + "`\\]\\(([a-z]+\\.md)").FindStringSubmatch(choosing)
		if link == nil {
			t.Errorf("docs/choosing.md does not lead to %s", spec.Name)
		} else if !strings.Contains(page(link[1]), "`"+spec.Name+"`") && !strings.Contains(page(link[1]), "fit "+spec.Name) {
			t.Errorf("docs/%s does not speak of %s", link[1], spec.Name)
		}
	}
}

func TestTheDocsListEveryOptionalInterface(t *testing.T) {
	paths, err := filepath.Glob("../*.go")
	must(t, err)
	var source string
	for _, path := range paths {
		source += contents(t, "models", filepath.Base(path))
	}
	found, page := regexp.MustCompile(`(?m)^type ([A-Z]\w*) interface`).FindAllStringSubmatch(source, -1), contents(t, "docs", "new-model.md")
	if len(found) == 0 {
		t.Fatal("found no interfaces")
	}
	for _, match := range found {
		if name := match[1]; name != "Config" && name != "Model" && !strings.Contains(page, "| `models."+name+"` |") {
			t.Errorf("docs/new-model.md does not list models.%s", name)
		}
	}
}
