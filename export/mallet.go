package export

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/klauspost/compress/gzip"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// keyWords is MALLET's default number of words in a topic's key.
const keyWords = 20

// mallet writes MALLET's files. Their fields have no quoting, so no word may
// hold a space and no name a tab.
type mallet struct {
	Job
	// words are the model's, made safe and still distinct.
	words []string
	// topics is each token's topic. Writing the doc-topics sets it.
	topics []uint16
}

func (j Job) malletFiles(ctx context.Context) []file {
	m := &mallet{Job: j, words: safeWords(&j.Model.Common().Schema)}
	return []file{
		{"topic-keys.txt", m.writeKeys},
		when(j.Input != nil, "corpus.txt", m.writeCorpus),
		when(j.Input != nil, "state.gz", m.writeState),
		when(j.Input != nil, "doc-topics.txt", func(w io.Writer) error { return m.writeDocTopics(ctx, w) }), // last, so written first
	}
}

// safeWords puts "_" for white space and control characters. A word that then
// equals another gets its column's number too.
func safeWords(schema *data.Schema) []string {
	words, taken := make([]string, schema.Width), map[string]bool{}
	var changed []int
	for w := range words {
		words[w] = cmp.Or(strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || unicode.IsControl(r) {
				return '_'
			}
			return r
		}, schema.Column(w)), "_")
		if words[w] != schema.Column(w) || taken[words[w]] {
			changed = append(changed, w)
		} else {
			taken[words[w]] = true
		}
	}
	for _, w := range changed {
		for taken[words[w]] {
			words[w] += "_" + strconv.Itoa(w)
		}
		taken[words[w]] = true
	}
	return words
}

// field makes text one tab-separated cell that no spreadsheet runs. A leading
// quotation mark is guarded too, since a spreadsheet would strip it.
func field(text string) string {
	if text = plain.Cell(plain.Line(text, 0)); strings.HasPrefix(text, `"`) {
		return "'" + text
	}
	return text
}

func (m *mallet) writeKeys(w io.Writer) error {
	out, alpha := bufio.NewWriter(w), m.alpha()
	for k, top := range m.Model.Common().TopWords(keyWords, models.Probable) {
		var words []string
		for _, word := range top {
			words = append(words, m.words[word.Column])
		}
		fmt.Fprintf(out, "%d\t%s\t%s \n", k, strconv.FormatFloat(float64(alpha[k]), 'f', -1, 32), field(strings.Join(words, " ")))
	}
	return out.Flush()
}

// writeDocTopics writes the dense layout: number, name, then every proportion.
func (m *mallet) writeDocTopics(ctx context.Context, w io.Writer) error {
	var line []byte
	doc := 0
	return models.PredictSlices(ctx, m.Backend, m.Model, m.Input, models.PredictOptions{TokenTopics: true}, func(rows *data.Set, p *models.Prediction) error {
		m.topics = append(m.topics, p.TokenTopics...)
		for r := range rows.Rows() {
			line = fmt.Appendf(line[:0], "%d\t%s", doc, field(rows.ID(r)))
			for _, share := range p.Weights.Row(r) {
				line = strconv.AppendFloat(append(line, '\t'), float64(share), 'g', -1, 32)
			}
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
			doc++
		}
		return nil
	})
}

// writeCorpus writes what `mallet import-file` needs to rebuild the state's
// documents: a line of name, label and words for each.
func (m *mallet) writeCorpus(w io.Writer) error {
	corpus, err := m.Input.Tokens()
	var line []byte
	for d := 0; err == nil && d < corpus.Docs(); d++ {
		label := "none"
		if m.Input.Labels != nil {
			label = cmp.Or(field(m.Input.Labels[d]), label)
		}
		line = fmt.Appendf(line[:0], "%s\t%s\t", field(m.Input.ID(d)), label)
		for _, word := range corpus.Doc(d) {
			line = append(append(line, ' '), m.words[word]...)
		}
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// writeState numbers words by first appearance, as MALLET does on import: it
// refuses a state whose numbers differ from its own.
func (m *mallet) writeState(w io.Writer) error {
	corpus, err := m.Input.Tokens()
	if err != nil {
		return err
	}
	if len(m.topics) != len(corpus.Words) {
		return fmt.Errorf("the model gave topics for %d of %d tokens", len(m.topics), len(corpus.Words))
	}
	zipped := gzip.NewWriter(w)
	text := []byte("#doc source pos typeindex type topic\n#alpha : ")
	for _, alpha := range m.alpha() {
		text = fmt.Appendf(text, "%v ", alpha)
	}
	_, err = zipped.Write(fmt.Appendf(text, "\n#beta : %v\n", m.Model.(topic.Sampled).GibbsTopics().Priors.Word))
	types, seen := make([]string, len(m.words)), 0 // each word's " typeindex type "
	for d := 0; err == nil && d < corpus.Docs(); d++ {
		start := strconv.Itoa(d) + " NA "
		text = text[:0]
		for i, word := range corpus.Doc(d) {
			if types[word] == "" {
				types[word] = fmt.Sprintf(" %d %s ", seen, m.words[word])
				seen++
			}
			text = append(strconv.AppendInt(append(text, start...), int64(i), 10), types[word]...)
			text = append(strconv.AppendInt(text, int64(m.topics[corpus.Offsets[d]+int64(i)]), 10), '\n')
		}
		_, err = zipped.Write(text)
	}
	return errors.Join(err, zipped.Close())
}
