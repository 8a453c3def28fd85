package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

const (
	shownText    = 100 // characters of a typical document
	shownName    = 40  // characters of a word, an id or a column's name
	shownColumns = 10  // of a centre, unless --top is given
	maxTop       = 10_000
)

var rankings = map[string]float64{"probability": models.Probable, "distinctiveness": models.Distinctive}

type showFlags struct {
	top, docs int
	effects   int
	periods   int
	by        string
	only      []int
	words     []string
}

type shownModel struct {
	Model string `json:"model"`
	shape
	Iterations int           `json:"iterations"`
	Objective  number        `json:"objective"`
	Facts      []models.Fact `json:"facts,omitempty"`
	// Names are those of the values in each component's centre.
	Names      []string         `json:"column_names,omitempty"`
	Components []shownComponent `json:"components"`
	Nearest    []shownWord      `json:"nearest,omitempty"`
	Tree       []models.Branch  `json:"tree,omitempty"`
}

type shownComponent struct {
	Index int     `json:"index"`
	Share float64 `json:"share"`
	// Explained is the component's part of the whole input, where the model knows it.
	Explained *float64              `json:"explained,omitempty"`
	Words     []models.Word         `json:"words,omitempty"`
	Views     []models.ViewWords    `json:"views,omitempty"`
	Loadings  []models.Word         `json:"loadings,omitempty"`
	Modes     []models.ModeLoadings `json:"modes,omitempty"`
	Centre    []float32             `json:"centre,omitempty"`
	Order     *models.Order         `json:"consensus,omitempty"`
	Typical   []models.Example      `json:"typical"`
	Effects   []shownEffect         `json:"effects,omitempty"`
	Periods   []shownPeriod         `json:"periods,omitempty"`
}

func (a *app) showCommand() *cobra.Command {
	cmd := command("show FILE [INPUT...]", "Print a model's top words, centres or loadings, and its typical rows", `  gpufit show posts.gpufit
  gpufit show posts.gpufit posts.csv --by distinctiveness --only 3,7`)
	var f showFlags
	cmd.Flags().IntVarP(&f.top, "top", "n", shownColumns, "words, loadings, or columns of a centre, for each component")
	cmd.Flags().StringVar(&f.by, "by", "probability", "rank words by probability or by distinctiveness")
	cmd.Flags().IntVar(&f.docs, "docs", 3, "typical rows for each component, up to 10; with their text when given the training INPUT")
	cmd.Flags().IntVar(&f.effects, "effects", shownEffects, "effects of covariates to print for each topic")
	cmd.Flags().IntVar(&f.periods, "periods", shownPeriods, "periods to print for each topic whose words drift")
	cmd.Flags().IntSliceVar(&f.only, "only", nil, "show only these components, numbered from 0")
	cmd.Flags().StringSliceVar(&f.words, "words", nil, "word vectors: list the words nearest to these (default: the most frequent)")
	in := addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, ok := rankings[f.by]; !ok {
			return usagef("--by must be probability or distinctiveness, not %q", f.by)
		}
		if f.top < 1 || f.top > maxTop || f.docs < 0 || f.effects < 0 || f.periods < 0 {
			return usagef("--top must be from 1 to %d, and --docs, --effects and --periods 0 or more", maxTop)
		}
		model, err := catalog.Load(args[0])
		if err != nil {
			return err
		}
		m := model.Common()
		if len(args) > 1 {
			in.KeepTexts = true
			set, err := a.loadLike(cmd.Context(), in, args[1:], model)
			if err != nil {
				return err
			}
			if set.Texts == nil {
				a.notice("the input holds no text, so typical rows are shown by id")
			} else if m, err = m.WithTexts(set); err != nil {
				return err
			}
		}
		shown, err := f.choose(m)
		if err != nil {
			return err
		}
		if shown.Nearest, err = f.nearest(model); err != nil {
			return err
		}
		if !cmd.Flags().Changed("by") && alike(shown.Components) {
			a.noticef("the %ss share most of their top words; --by distinctiveness shows what sets each apart", m.Summary.Component)
		}
		f.addPeriods(model, shown.Components)
		addOrders(model, &shown)
		shown.Tree = f.outline(model)
		return a.print(shown, func(w io.Writer) { f.print(w, m, shown) })
	}
	return cmd
}

// alike reports whether two components have, on average, a third of their words
// in common, as where a few genes are abundant in every cell.
func alike(components []shownComponent) bool {
	seen, shared := map[string]int{}, 0
	for _, c := range components {
		for _, word := range c.Words {
			shared += seen[word.Word]
			seen[word.Word]++
		}
	}
	pairs := len(components) * (len(components) - 1) / 2
	return len(seen) > 0 && 3*shared > pairs*len(components[0].Words)
}

// choose picks what the flags ask to see.
func (f showFlags) choose(m *models.Fitted) (shownModel, error) {
	s := &m.Summary
	shown := shownModel{Model: m.Model, shape: trainingShape(m), Iterations: s.Curve.Iterations, Objective: number(s.Curve.Objective()), Facts: s.Facts}
	all := make([]shownComponent, m.Size())
	for k := range all {
		all[k] = shownComponent{Index: k, Share: s.Shares[k], Typical: s.Typical[k][:min(f.docs, len(s.Typical[k]))]}
		all[k].Effects = effectsOn(k, s.Effects)
		if s.Factors != nil && s.Factors.Explained != nil {
			all[k].Explained = &s.Factors.Explained[k]
		}
	}
	switch {
	case s.HasLoadings():
		for k, loadings := range m.TopLoadings(f.top) {
			all[k].Loadings = loadings
		}
		for k, modes := range m.TopLoadingsByMode(f.top) {
			all[k].Modes = modes
		}
	case s.Words:
		for k, words := range m.TopWords(f.top, rankings[f.by]) {
			all[k].Words = words
		}
		for k, views := range m.TopWordsByView(f.top, rankings[f.by]) {
			all[k].Views = views
		}
	default:
		for k := range all {
			all[k].Centre = m.Components.Row(k)
		}
		for c := range m.Schema.Width {
			shown.Names = append(shown.Names, m.Schema.Column(c))
		}
	}
	for _, k := range f.only {
		if k < 0 || k >= len(all) {
			return shown, usagef("there is no %s %d: they are numbered from 0 to %d", s.Component, k, len(all)-1)
		}
		shown.Components = append(shown.Components, all[k])
	}
	if f.only == nil {
		shown.Components = all
	}
	return shown, nil
}

func (f showFlags) print(w io.Writer, m *models.Fitted, shown shownModel) {
	component := plain.Line(m.Summary.Component, shownName)
	fmt.Fprintf(w, "%s with %s, fitted to %s\n", m.Model, count(m.Size(), component), shown.shape)
	printFacts(w, m)
	fmt.Fprintln(w)
	if shown.Nearest != nil {
		if shown.Components = f.printNearest(w, shown); shown.Components == nil {
			return
		}
	}
	switch {
	case m.Summary.HasLoadings():
		fmt.Fprintf(w, "%s\t share\tlargest loadings\n", component)
		printWords(w, len(component), shown.Components)
	case m.Summary.Words:
		fmt.Fprintf(w, "%s\t share\ttop words\n", component)
		printWords(w, len(component), shown.Components)
	case shown.Components[0].Order != nil:
		printOrders(w, component, shown.Components, f.top)
	default:
		printCentres(w, component, shown, min(f.top, len(shown.Names)))
	}
	printEffects(w, component, shown.Components, f.effects)
	printPeriods(w, component, shown.Components, f.periods)
	printOutline(w, shown.Tree)
}

func printFacts(w io.Writer, m *models.Fitted) {
	if curve := m.Summary.Curve; len(curve.Points) > 0 {
		fmt.Fprintf(w, "  %s:\t%.6g\n", plain.Line(curve.Name, 0), curve.Objective())
	}
	for _, fact := range m.Summary.Facts {
		fmt.Fprintf(w, "  %s:\t%s\n", plain.Line(fact.Name, 0), plain.Line(fact.Text, 0))
	}
}

func printWords(w io.Writer, indexWidth int, components []shownComponent) {
	for _, c := range components {
		share := *cmp.Or(c.Explained, &c.Share)
		fmt.Fprintf(w, "%*d\t%5.1f%%\t%s%s\n", indexWidth, c.Index, 100*share, wordLines(c), loadingLines(c))
		if len(c.Typical) > 0 && c.Typical[0].Text == "" {
			fmt.Fprintf(w, "\t\t  typical: %s\n", ids(c.Typical))
			continue
		}
		for _, e := range c.Typical {
			fmt.Fprintf(w, "\t\t  %s: %s\n", plain.Line(e.ID, 0), plain.Line(e.Text, shownText))
		}
	}
}

// loadingLines lists a component's loadings, with a line for each mode where it has any.
func loadingLines(c shownComponent) string {
	join := func(loadings []models.Word) string {
		texts := make([]string, len(loadings))
		for i, l := range loadings {
			texts[i] = fmt.Sprintf("%s %+.2g", plain.Line(l.Word, shownName), l.Weight)
		}
		return strings.Join(texts, ", ")
	}
	if c.Modes == nil {
		return join(c.Loadings)
	}
	lines := make([]string, len(c.Modes))
	for i, mode := range c.Modes {
		lines[i] = plain.Line(mode.View+" "+mode.Mode, shownName) + ": " + join(mode.Loadings)
	}
	return strings.Join(lines, "\n\t\t")
}

// wordLines lists a component's words, with a line for each view where it has any.
func wordLines(c shownComponent) string {
	join := func(words []models.Word) string {
		names := make([]string, len(words))
		for i, word := range words {
			names[i] = plain.Line(word.Word, shownName)
		}
		return strings.Join(names, " ")
	}
	if c.Views == nil {
		return join(c.Words)
	}
	lines := make([]string, len(c.Views))
	for v, view := range c.Views {
		lines[v] = plain.Line(view.View, shownName) + ": " + join(view.Words)
	}
	return strings.Join(lines, "\n\t\t")
}

func printCentres(w io.Writer, component string, shown shownModel, columns int) {
	fmt.Fprintf(w, "%s\t share", component)
	for _, name := range shown.Names[:columns] {
		fmt.Fprintf(w, "\t%s", plain.Line(name, shownName))
	}
	if len(shown.Components[0].Typical) > 0 {
		fmt.Fprint(w, "\ttypical rows")
	}
	for _, c := range shown.Components {
		fmt.Fprintf(w, "\n%*d\t%5.1f%%", len(component), c.Index, 100*c.Share)
		for _, v := range c.Centre[:columns] {
			fmt.Fprintf(w, "\t%.6g", v)
		}
		fmt.Fprintf(w, "\t%s", ids(c.Typical))
	}
	fmt.Fprintln(w)
	if hidden := len(shown.Names) - columns; hidden > 0 {
		fmt.Fprintf(w, "\nand %s more: see them with --top %d or --json\n", count(hidden, "column"), min(len(shown.Names), maxTop))
	}
}

func ids(examples []models.Example) string {
	names := make([]string, len(examples))
	for i, e := range examples {
		names[i] = plain.Line(e.ID, 0)
	}
	return strings.Join(names, ", ")
}
