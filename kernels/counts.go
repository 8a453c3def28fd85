package kernels

import (
	"errors"
	"fmt"
	"slices"
)

// TopicCounts is a sparse words × topics table. Word w has topic Topic[i]
// Count[i] times, for i in [Offsets[w], Offsets[w+1]). Topics ascend within a
// word and counts are positive.
type TopicCounts struct {
	Topics  int
	Offsets []int64
	Topic   []uint16
	Count   []int64
}

// Words returns the size of the vocabulary.
func (c *TopicCounts) Words() int { return len(c.Offsets) - 1 }

// Row returns the topics and counts of word w without copying them.
func (c *TopicCounts) Row(w int) (topics []uint16, counts []int64) {
	lo, hi := c.Offsets[w], c.Offsets[w+1]
	return c.Topic[lo:hi], c.Count[lo:hi]
}

// Totals returns the number of tokens in each topic.
func (c *TopicCounts) Totals() []int64 {
	totals := make([]int64, c.Topics)
	for i, k := range c.Topic {
		totals[k] += c.Count[i]
	}
	return totals
}

// Validate checks the table's structure.
func (c *TopicCounts) Validate() error {
	if err := ValidateTopics(c.Topics); err != nil {
		return err
	}
	if c.Words() < 1 || c.Offsets[0] != 0 || !slices.IsSorted(c.Offsets) ||
		c.Offsets[c.Words()] != int64(len(c.Topic)) || len(c.Count) != len(c.Topic) {
		return errors.New("the word-topic counts do not match their offsets")
	}
	const maxCount = 1 << 48 // far above any corpus, and safe to sum
	for w := range c.Words() {
		topics, counts := c.Row(w)
		for i, k := range topics {
			if int(k) >= c.Topics || i > 0 && k <= topics[i-1] || counts[i] < 1 || counts[i] > maxCount {
				return fmt.Errorf("word %d has a bad count: %d in topic %d", w, counts[i], k)
			}
		}
	}
	return nil
}

// Bin says that Value occurs Times times.
type Bin struct{ Value, Times int64 }

// Histogram lists the positive values that occur, in ascending order.
type Histogram []Bin

// NewHistogram joins a tally of the small values, where small[v] counts the
// value v and small[0] is ignored, with a list of every larger value. It sorts
// large.
func NewHistogram(small, large []int64) Histogram {
	var h Histogram
	for v, times := range small {
		if v > 0 && times > 0 {
			h = append(h, Bin{int64(v), times})
		}
	}
	slices.Sort(large)
	for _, v := range large {
		if last := len(h) - 1; last >= 0 && h[last].Value == v {
			h[last].Times++
		} else {
			h = append(h, Bin{v, 1})
		}
	}
	return h
}

// Tally builds a Histogram of values that are not negative. The zero value is empty.
type Tally struct {
	small [64]int64
	large []int64
}

// Add counts one value.
func (t *Tally) Add(v int64) {
	if v < int64(len(t.small)) {
		t.small[v]++
	} else {
		t.large = append(t.large, v)
	}
}

// Merge counts all of another's values.
func (t *Tally) Merge(other *Tally) {
	for v, times := range other.small {
		t.small[v] += times
	}
	t.large = append(t.large, other.large...)
}

// Histogram returns what has been counted.
func (t *Tally) Histogram() Histogram { return NewHistogram(t.small[:], t.large) }

// HistogramOf tallies lists of values.
func HistogramOf(lists ...[]int64) Histogram {
	var t Tally
	for _, values := range lists {
		for _, v := range values {
			t.Add(v)
		}
	}
	return t.Histogram()
}

// Sum returns the total of the values.
func (h Histogram) Sum() int64 {
	var sum int64
	for _, b := range h {
		sum += b.Value * b.Times
	}
	return sum
}

// TokenHistograms is all that the joint likelihood and the priors' updates
// need to know of the assignments.
type TokenHistograms struct {
	// DocTopic[k] tallies the documents by their number of tokens in topic k.
	DocTopic []Histogram
	// WordTopic tallies the cells of the run's word-topic counts by value.
	WordTopic Histogram
}
