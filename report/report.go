// Package report draws a fitted model as one HTML page that works offline.
//
// It needs only the part that all models have. A model whose Summary.Words is
// set gets words and a map of its components, one with Summary.Clusters gets a
// projection, one with Summary.Factors gets a scree plot, one with
// Summary.Supervision gets its classes, a models.Tabulator gets its tables, a
// models.Grapher its graph, a models.Brancher its tree, and a models.Drifter its
// words over time.
package report

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Options are what a page may have besides the model. The zero value draws the
// model alone.
type Options struct {
	// Title heads the page. The default is the model's name.
	Title string
	// Input is the training data or other data, read with the model's schema.
	// The page then shows the text of typical documents, shares by the input's
	// labels and times, and a sample of a clustering's rows.
	Input *data.Set
	// Backend applies the model to Input.
	Backend kernels.Backend
}

// Save writes the page to a file. A failure leaves the previous file whole.
func Save(ctx context.Context, path string, model models.Model, opts Options) error {
	p, err := build(ctx, model, opts)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, p.write)
}

// Write writes the page to w.
func Write(ctx context.Context, w io.Writer, model models.Model, opts Options) error {
	p, err := build(ctx, model, opts)
	if err != nil {
		return err
	}
	return p.write(w)
}

func build(ctx context.Context, model models.Model, opts Options) (*page, error) {
	v := &view{Fitted: model.Common()}
	if opts.Input != nil {
		if opts.Backend == nil {
			return nil, errors.New("a report of an input needs a backend")
		}
		if err := v.apply(ctx, opts.Backend, model, opts.Input); err != nil {
			return nil, err
		}
	}
	p := newPage(v, opts.Title, models.Tables(model))
	p.Tree = newTree(model)
	p.addOrders(model)
	p.Histograms = newHistograms(model)
	p.Drift = newDrift(model)
	p.Graph = newGraph(models.GraphOf(model), v.Summary.Shares)
	return p, ctx.Err()
}

//go:embed assets
var assets embed.FS

// scripts are joined, in this order, into one module.
var scripts = []string{
	"dom.js", "state.js", "search.js", "list.js", "chart.js", "canvas.js",
	"topicmap.js", "graph.js", "tree.js", "plane.js", "detail.js", "groups.js", "drift.js", "orders.js", "bins.js", "factors.js", "effects.js", "classes.js", "overview.js", "main.js",
}

func (p *page) write(w io.Writer) error {
	layout, layoutErr := template.ParseFS(assets, "assets/page.html")
	style, styleErr := join("page.css")
	script, scriptErr := join(scripts...)
	encoded, err := json.Marshal(p) // escapes <, > and &, so no text can end its element
	if err := errors.Join(layoutErr, styleErr, scriptErr, err); err != nil {
		return err
	}
	return layout.Execute(w, map[string]any{
		"Title": p.title, "Style": template.CSS(style), "Script": template.JS(script), "Data": template.JS(encoded),
		// The browser may run this script and this style sheet, and load nothing.
		"Policy": fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; base-uri 'none'; form-action 'none'", digest(script), digest(style)),
	})
}

// join returns assets as a browser will see them, which is without the carriage
// returns that a checkout on Windows may add.
func join(names ...string) (string, error) {
	var text strings.Builder
	for _, name := range names {
		content, err := fs.ReadFile(assets, "assets/"+name)
		if err != nil {
			return "", err
		}
		text.WriteString("\n" + strings.ReplaceAll(string(content), "\r", ""))
	}
	return text.String(), nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
