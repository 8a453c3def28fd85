package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
)

// Load reads the inputs, one after another, into one set. The path "-" is
// standard input. A prepared corpus stays mapped into memory until the program
// ends; package prepared can open one that is to be closed.
func Load(ctx context.Context, paths []string, opts Options) (*data.Set, error) {
	if opts.WantTensors {
		return loadTensors(ctx, paths, opts)
	}
	l, err := newLoader(ctx, opts)
	if err != nil {
		return nil, err
	}
	if graph, err := l.readsGraph(paths); err != nil {
		return nil, err
	} else if graph {
		return l.loadGraph(paths)
	}
	if views, err := l.viewInputs(paths); err != nil {
		return nil, err
	} else if views != nil {
		return l.loadViews(views)
	}
	defer l.closeViews()
	if l.OnDisk {
		if l.spill, err = mapped.NewScratch(memory.Scratch); err != nil {
			return nil, err
		}
		defer func() { _ = l.spill.Close() }()
	}
	if err := l.readAll(paths); err != nil {
		return nil, err
	}
	switch {
	case l.Want == WantRatings:
		err = l.finishRatings()
	case l.Want == WantRankings:
		err = l.finishRankings()
	case l.ready != nil:
		err = l.finishPrepared()
	case l.parts[0].text && l.views != nil:
		err = l.finishViews()
	case l.parts[0].text:
		err = l.finishText()
	default:
		err = l.finishMatrix()
	}
	if err == nil {
		err = l.joinLinks()
	}
	if err != nil {
		return nil, err
	}
	return l.graphIfAdjacency()
}

// loader is one call of Load or Prepare.
type loader struct {
	Options
	ctx     context.Context
	threads int
	charset encoding.Encoding
	// current is the input being read, and told holds the notices given.
	current string
	told    map[string]bool
	// several is set where there is more than one input.
	several bool
	// vocab is the content of Options.Vocab.
	vocab []string

	set   *data.Set
	parts []*part
	rows  int
	// ready is a prepared corpus that can be returned as it is.
	ready *data.Set

	// wanted are the covariates to read. described is set where this loader reads
	// only the metadata of another's rows.
	wanted    []wanted
	described *loader

	// views are those to find among a table's columns.
	views []columnView
	// edges is set where this loader reads only an edge list.
	edges *edgeList
	// cells is set where it reads only a list of a tensor's cells.
	cells *cellList

	rankings rankingList
	ratings  ratingList
	// pivots is set where the ratings are to become a matrix.
	pivots bool

	// documents takes the text, and waiting is text not yet passed to it.
	documents tokeniser
	waiting   textBatch
	// spill, if set, holds the tokens of text, or the chunks' words, of which there are spilled bytes.
	spill   *mapped.Scratch
	spilled int64
}

func newLoader(ctx context.Context, opts Options) (*loader, error) {
	if opts.Modes+opts.Shape+opts.Absent != "" {
		return nil, errors.New("--modes, --shape and --absent are for the model tensor, and one that was fitted to more than a plain matrix")
	}
	pivots := opts.asksForPivot()
	if pivots {
		opts.Want = WantRatings
	}
	if err := cmp.Or(opts.Validate(), opts.checkRatingOptions(), opts.checkRankingOptions()); err != nil {
		return nil, err
	}
	l := &loader{Options: opts, pivots: pivots, ctx: ctx, threads: parallel.Threads(opts.Threads), set: &data.Set{}, told: map[string]bool{}}
	l.AllowMissing = l.AllowMissing || l.Want == WantRankings
	l.wanted = opts.wantedCovariates()
	for _, name := range opts.viewNames() {
		l.views = append(l.views, columnView{name: name})
	}
	l.charset, _ = charset(l.Encoding) // validated above
	if l.Stdin == nil {
		l.Stdin = os.Stdin
	}
	l.set.Schema.Given = data.Given{Folder: l.Format == Folder, Glob: l.Glob, Sheet: l.Sheet, Header: l.Header, Decimal: l.Decimal, Encoding: l.Encoding}
	if l.Like != nil {
		l.set.Schema = *l.Like
	}
	return l, nil
}

// readAll reads every input into a part, and describes the joined rows.
func (l *loader) readAll(paths []string) error {
	inputs, err := resolve(paths, &l.Options)
	if err != nil {
		return err
	}
	l.several = len(inputs) > 1
	if l.Vocab != "" {
		if l.vocab, err = l.readList(l.Vocab); err != nil {
			return err
		}
	}
	for _, in := range inputs {
		l.current = in.path
		if err := cmp.Or(l.readInput(in), l.ctx.Err()); err != nil {
			return err
		}
	}
	l.current = ""
	if l.rows == 0 {
		return fileError{inputs[0].path, errors.New("it has no rows")}
	}
	if err := l.describeRows(); err != nil {
		return err
	}
	return l.joinCovariates()
}

func (l *loader) readInput(in input) (err error) {
	defer nameFile(&err, in.path)
	if l.Want == WantRatings && (in.format == Folder || in.format == TenX) {
		return errNotRatings
	}
	if l.Want == WantRankings && (in.format == Folder || in.format == TenX) {
		return errNotRankings
	}
	if in.format != "" {
		if err := l.checkHoldsViews(in.format); err != nil {
			return err
		}
	}
	var p *part
	switch in.format {
	case Folder:
		p, err = l.readFolder(in)
	case TenX:
		p, err = l.readTenX(in)
	default:
		p, in.format, err = l.readFile(in.path)
	}
	if err != nil {
		return err
	}
	p.path, p.format, p.base = in.path, in.format, l.rows
	l.parts, l.rows = append(l.parts, p), l.rows+p.rows
	if l.rows > maxSide {
		return fmt.Errorf("it brings the rows to %d; the limit is %d", l.rows, maxSide)
	}
	if first := l.parts[0]; p.text != first.text {
		return fmt.Errorf("text and numbers cannot be joined, and only one of it and %s is text", displayName(first.path))
	}
	if l.Like == nil && l.set.Schema.Format == "" {
		l.set.Schema.Format = string(p.format)
	}
	return l.checkOptionsApply(p)
}

// checkOptionsApply refuses the options that an input would otherwise ignore.
func (l *loader) checkOptionsApply(p *part) error {
	switch {
	case l.Vocab != "" && p.text:
		return fmt.Errorf("--vocab names the columns of a matrix, but this was read as text (--format %s)", p.format)
	case l.Transpose && (p.text || slices.Contains([]Format{LDAC, SVMLight, Image, Prepared, TenX}, p.format)):
		return fmt.Errorf("--transpose does not apply to text or to --format %s", p.format)
	case l.Text != "" && !p.format.isTable():
		return fmt.Errorf("--text names a column of a table, but this was read as --format %s", p.format)
	case !p.text && l.tokenises() && !l.besideText:
		return fmt.Errorf("--stem, --phrases, --min-length, --keep-numbers and --segmented apply to raw text, but this was read as counts or numbers (--format %s)", p.format)
	case len(l.Columns) > 0 && p.text:
		return fmt.Errorf("--columns names numeric columns, but this was read as text (--format %s)", p.format)
	}
	return nil
}

func (l *loader) readFile(path string) (*part, Format, error) {
	in, err := l.open(path)
	if err != nil {
		return nil, "", err
	}
	defer in.close()
	if len(in.head) == 0 {
		if l.several {
			return nil, "", errors.New("it is empty; leave it out")
		}
		return nil, "", errors.New("it is empty")
	}
	format, err := l.chooseFormat(in)
	switch {
	case err != nil:
	case l.Want == WantRatings:
		format, err = l.ratingFormat(in, format)
	case l.Want == WantRankings:
		format, err = l.rankingFormat(in, format)
	case l.cells != nil:
		format, err = l.cellFormat(in, format)
	case l.edges != nil:
		format, err = l.linkFormat(in, format)
	}
	if err := cmp.Or(err, l.checkHoldsViews(format)); err != nil {
		return nil, "", err
	}
	readers := map[Format]func(*stream) (*part, error){
		Lines: l.readLines, CSV: l.readCSV, TSV: l.readTSV, Spaced: l.readSpaced,
		XLSX: l.readXLSX, JSONLines: l.readJSON, Parquet: l.readParquet,
		UCI: l.readUCI, LDAC: l.readLDAC, SVMLight: l.readSVMLight, MatrixMarket: l.readMarket,
		NPY: l.readNPY, NPZ: l.readNPZ, Image: l.readImage, Prepared: l.readPrepared, PrefLib: l.readPrefLib,
	}
	p, err := readers[format](in)
	if err == nil && l.Want == WantRankings && format == NPY {
		err = l.addArray(p)
	}
	return p, format, err
}

// chooseFormat settles a stream's format, and decodes it if that is textual.
func (l *loader) chooseFormat(in *stream) (Format, error) {
	byMagic, err := formatByMagic(in)
	if err != nil {
		return "", err
	}
	if l.Format != "" && byMagic != "" && !l.Format.isBinary() {
		return "", fmt.Errorf("its format is %s, not %s", byMagic, l.Format)
	}
	if format := cmp.Or(l.Format, byMagic, formatByName(in.path)); format.isBinary() {
		return format, nil
	}
	if err := l.decode(in); err != nil || l.Format != "" {
		return l.Format, err
	}
	return l.sniff(in)
}

// transposes reports whether a matrix in the given format has its rows and
// columns exchanged, as the user says or as the model's own input had.
func (l *loader) transposes(format Format) bool {
	if l.Like != nil {
		return l.Transpose || l.Like.Transposed && l.Like.Format == string(format)
	}
	l.set.Schema.Transposed = l.set.Schema.Transposed || l.Transpose
	return l.Transpose
}

// settleColumns names, joins, selects and prunes the parts' columns.
func (l *loader) settleColumns() error {
	if err := l.settleFirstIndex(); err != nil {
		return err
	}
	for _, p := range l.parts {
		if err := l.nameColumns(p); err != nil {
			return fileError{p.path, err}
		}
	}
	// Dense rows cannot be joined to sparse ones, or pruned.
	if l.prunes() || slices.ContainsFunc(l.parts, func(p *part) bool { return p.dense == nil && p.rows > 0 }) {
		for _, p := range l.parts {
			if err := l.makeSparse(p); err != nil {
				return fileError{p.path, err}
			}
		}
	}
	if err := l.align(); err != nil {
		return err
	}
	if err := l.selectColumns(); err != nil {
		return err
	}
	if l.set.Schema.Width == 0 {
		return fileError{l.parts[0].path, errors.New("it has no columns to fit")}
	}
	return cmp.Or(l.prune(), l.checkViewsKept())
}

// nameColumns applies the vocabulary that was given, or that lies beside the input.
func (l *loader) nameColumns(p *part) error {
	if l.Vocab != "" {
		return p.name(l.vocab, l.Vocab)
	}
	if path := vocabBeside(p.path); path != "" && p.columns == nil {
		words, err := l.readList(path)
		if err != nil {
			return err
		}
		l.notice("the words are from %s", path)
		return p.name(words, path)
	}
	if p.columns == nil && l.Like == nil && (p.words || l.Want == WantTokens) {
		l.notice("the words have only numbers; --vocab names them")
	}
	return nil
}

func (l *loader) finishMatrix() error {
	if err := l.settleColumns(); err != nil {
		return err
	}
	if slices.ContainsFunc(l.parts, func(p *part) bool { return p.dense != nil }) {
		return l.joinDense()
	}
	notCounts := l.checkCounts()
	if l.Want == WantTokens && notCounts != nil {
		return notCounts
	}
	tokens := l.Want == WantTokens || l.Want == WantAny && l.parts[0].words && notCounts == nil
	offsets, err := l.layOut(tokens)
	if err != nil {
		return err
	}
	if tokens {
		l.set.Corpus, err = l.corpus(offsets, 0, l.rows)
	} else {
		l.set.Sparse, err = l.sparse(offsets, 0, l.rows)
	}
	return err
}

// layOut returns the offsets of the result's rows, and counts their unknown words.
func (l *loader) layOut(tokens bool) (offsets []int64, err error) {
	const rowBytes = 28 // three offsets, and a count of unknown words
	if err := memory.CheckMachine(fmt.Sprintf("%d rows", l.rows), rowBytes*int64(l.rows)); err != nil {
		return nil, fileError{l.parts[0].path, err}
	}
	offsets, dropped, err := l.measure(tokens)
	if err == nil && tokens {
		err = l.checkExpansion(offsets[l.rows])
	}
	if err != nil {
		return nil, fileError{l.parts[0].path, err}
	}
	if l.Like != nil {
		l.set.Unknown = dropped
	}
	return offsets, nil
}
