package split

import (
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/kernels"
)

// countSum keeps the sum of every rank's word-topic counts.
type countSum struct {
	group   *group.Group
	threads int
	// total is the last sum, and sent this rank's part of it.
	total, sent *kernels.TopicCounts
	// The rest is space that is used again.
	spare, change kernels.TopicCounts
}

// update returns the sum of own and the other ranks' counts, which is valid
// until the next call. It keeps own.
//
// Each rank adds up one range of words and tells the others the result. What
// travels is the change since the last call, unless the counts are the smaller.
func (s *countSum) update(own *kernels.TopicCounts) (*kernels.TopicCounts, error) {
	before := s.sent
	defer before.Release()
	if s.sent = own; s.group.Size() == 1 {
		return own, nil
	}
	news, saved := own, []int64{0}
	if before != nil {
		if err := s.change.Add(s.threads, own, before, -1); err != nil {
			return nil, err
		}
		saved[0] = int64(len(own.Topic) - len(s.change.Topic))
	}
	if err := group.Sum(s.group, "the sizes of the counts", saved); err != nil {
		return nil, err
	}
	if saved[0] > 0 {
		news = &s.change
	}
	sum, err := s.exchange(news)
	if err != nil {
		return nil, err
	}
	if news == own {
		s.total.Release()
		s.total = sum
		return sum, nil
	}
	err = s.spare.Add(s.threads, s.total, sum, 1)
	*s.total, s.spare = s.spare, *s.total
	return s.total, err
}

// exchange returns the sum of every rank's table.
func (s *countSum) exchange(table *kernels.TopicCounts) (*kernels.TopicCounts, error) {
	before := func(w int) int64 { return int64(w) }
	if s.total != nil {
		before = byEntries(s.total.Offsets)
	}
	owners := divide(0, table.Words(), s.group.Size(), before)
	messages := make([][]uint16, s.group.Size())
	for rank := range messages {
		messages[rank] = pack(table, owners[rank], owners[rank+1])
	}
	messages, err := group.Swap(s.group, "counts", messages)
	if err != nil {
		return nil, err
	}
	terms := make([]*kernels.TopicCounts, len(messages))
	for rank, message := range messages {
		terms[rank] = unpack(table.Topics, message)
	}
	own, err := sumCounts(s.threads, terms)
	if err != nil {
		return nil, err
	}
	defer own.Release()
	messages, err = group.Gather(s.group, "summed counts", pack(own, 0, own.Words()))
	return unpack(table.Topics, messages...), err
}

func (s *countSum) release() {
	for _, table := range []*kernels.TopicCounts{s.total, s.sent, &s.spare, &s.change} {
		table.Release()
	}
}

// sumCounts adds tables in pairs, and releases them. There is at least one.
func sumCounts(threads int, terms []*kernels.TopicCounts) (*kernels.TopicCounts, error) {
	for ; len(terms) > 1; terms = terms[2:] {
		sum := new(kernels.TopicCounts)
		if err := sum.Add(threads, terms[0], terms[1], 1); err != nil {
			return nil, err
		}
		terms[0].Release()
		terms[1].Release()
		terms = append(terms, sum)
	}
	return terms[0], nil
}

// A message starts with its number of words, in two halves, and the number of
// 16-bit limbs in each of its counts.
const messageHeader = 3

// pack writes the words [lo, hi) of a table: the header, each word's number of
// topics, the topics, and then each limb of all the counts, the highest first.
func pack(table *kernels.TopicCounts, lo, hi int) []uint16 {
	first, end := table.Offsets[lo], table.Offsets[hi]
	counts, magnitude := table.Count[first:end], int64(0)
	for _, n := range counts {
		magnitude |= n ^ n>>63
	}
	words, limbs := hi-lo, bits.Len64(uint64(magnitude))/16+1
	message := append(make([]uint16, 0, messageHeader+words+(1+limbs)*len(counts)), uint16(words>>16), uint16(words), uint16(limbs))
	for w := lo; w < hi; w++ {
		message = append(message, uint16(table.Offsets[w+1]-table.Offsets[w]))
	}
	message = append(message, table.Topic[first:end]...)
	for limb := limbs - 1; limb >= 0; limb-- {
		for _, n := range counts {
			message = append(message, uint16(n>>(16*limb)))
		}
	}
	return message
}

// unpack joins messages of consecutive words into a table.
func unpack(topics int, messages ...[]uint16) *kernels.TopicCounts {
	table := &kernels.TopicCounts{Topics: topics, Offsets: []int64{0}}
	for _, message := range messages {
		words := int(message[0])<<16 | int(message[1])
		for _, n := range message[messageHeader:][:words] {
			table.Offsets = append(table.Offsets, table.Offsets[table.Words()]+int64(n))
		}
	}
	entries := table.Offsets[table.Words()]
	table.Topic, table.Count = make([]uint16, 0, entries), make([]int64, entries)
	for _, message := range messages {
		body := message[messageHeader+(int(message[0])<<16|int(message[1])):]
		if len(body) == 0 {
			continue
		}
		planes := slices.Collect(slices.Chunk(body, len(body)/(1+int(message[2]))))
		counts := table.Count[len(table.Topic):][:len(planes[0])]
		table.Topic = append(table.Topic, planes[0]...)
		for i, highest := range planes[1] {
			counts[i] = int64(int16(highest))
		}
		for _, plane := range planes[2:] {
			for i, limb := range plane {
				counts[i] = counts[i]<<16 | int64(limb)
			}
		}
	}
	return table
}
