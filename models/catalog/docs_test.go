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

func TestTheDocsLeadToEveryModel(t *testing.T) {
	page := func(name string) string {
		text, err := os.ReadFile(filepath.Join(realdata.Root(t), "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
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
