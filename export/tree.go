package export

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/gpufit/gpufit/models"
)

// treeSheet lists the nodes of a model's tree.
func (j Job) treeSheet() file {
	_, branches := j.Model.(models.Brancher)
	return when(branches, "tree.csv", csvFile(func(s *sheet) {
		tree := models.TreeOf(j.Model, 0)
		if s.text("node", "parent", j.Model.Common().Summary.Component, "label", "share"); tree.Measure != "" {
			s.text("height", "rows")
		}
		s.end()
		for i, n := range tree.Nodes {
			if s.ints(i, n.Parent, n.Component).text(n.Label).double(n.Share); tree.Measure != "" {
				s.double(n.Height).ints(n.Rows)
			}
			s.end()
		}
	}))
}

func (j Job) linkageFiles() []file {
	linkage := sync.OnceValue(func() *models.Linkage { return j.Model.(models.Merger).Linkage() })
	return []file{
		{"linkage.npy", func(w io.Writer) error { return array(linkage().Matrix, len(linkage().Matrix)/4, 4)(w) }},
		{"leaves.json", func(w io.Writer) error {
			return writeNames(w, len(linkage().Names), func(i int) string { return linkage().Names[i] })
		}},
		{"clusters.npy", func(w io.Writer) error { return array(linkage().Components)(w) }},
	}
}

// writeNewick walks the tree without recursion, since it may be as deep as it has rows.
func (j Job) writeNewick(w io.Writer) error {
	tree, noun := models.TreeOf(j.Model, 0), j.Model.Common().Summary.Component
	first, next := make([]int, len(tree.Nodes)), make([]int, len(tree.Nodes)) // child and sibling; 0 is none
	for i := len(tree.Nodes) - 1; i > 0; i-- {
		parent := tree.Nodes[i].Parent
		next[i], first[parent] = first[parent], i
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	for i, descending := 0, true; ; {
		if descending && first[i] != 0 {
			_ = out.WriteByte('(')
			i = first[i]
			continue
		}
		_, _ = out.WriteString(newickNode(tree, i, noun))
		if i == 0 {
			_, _ = out.WriteString(";\n")
			return out.Flush()
		}
		if descending = next[i] != 0; descending {
			_ = out.WriteByte(',')
			i = next[i]
		} else {
			_ = out.WriteByte(')')
			i = tree.Nodes[i].Parent
		}
	}
}

// newickNode spells a node's name and the length of its branch. The top of a
// component is named for it, unless it has a label.
func newickNode(tree *models.Tree, i int, noun string) string {
	n := tree.Nodes[i]
	name := n.Label
	if name == "" && n.Component >= 0 && (i == 0 || tree.Nodes[n.Parent].Component != n.Component) {
		name = fmt.Sprint(noun, " ", n.Component)
	}
	if name = newickName(name); i == 0 || tree.Measure == "" {
		return name
	}
	return name + ":" + strconv.FormatFloat(tree.Nodes[n.Parent].Height-n.Height, 'g', -1, 64)
}

// newickName quotes all but the plainest names: unquoted, even an underscore
// would be read as a space. The format has no way to spell a control character.
func newickName(name string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-'
	}
	if !strings.ContainsFunc(name, special) {
		return name
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, name)
	return "'" + strings.ReplaceAll(name, "'", "''") + "'"
}
