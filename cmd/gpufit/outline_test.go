package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestATreeOfTopicsHasTheSameNumbersInEveryOutput(t *testing.T) {
	s := newShell(t)
	s.write("posts.txt", strings.Repeat("oak elm oak oak\ncod eel cod cod\ntin zinc tin tin\n", 20))
	s.write("vectors.txt", "oak 1 0\nelm 1 0.2\ncod 0 1\neel 0.1 1\ntin -1 0\n")
	s.contains(s.ok("fit subtopics posts.txt -k 3 --subtopics 1 --vectors vectors.txt --iters 40 -o m"), "5 of 6 words")
	shown := s.ok("show m --top 1")
	found := regexp.MustCompile(`\n +(\d) +33.3% +cod\n`).FindStringSubmatch(shown)
	if found == nil {
		t.Fatalf("no topic is about cod:\n%s", shown)
	}
	k := found[1]
	_, tree, _ := strings.Cut(strings.Join(strings.Fields(s.ok("show m --top 1 --only "+k)), " "), "tree share top words ")
	if want := fmt.Sprintf(`^layer2_0 100.0%% \w+ topic_%s 33.3%% cod topic_%[1]s.0 33.3%% cod$`, k); !regexp.MustCompile(want).MatchString(tree) {
		t.Errorf("the tree of topic %s is %q", k, tree)
	}
	s.contains(s.ok("predict m posts.txt"), "layer2_0")
	s.ok("export m --to csv -o tables")
	s.contains(s.read("tables/tree_words.csv"), fmt.Sprintf("\ntopic_%s,layer2_0,%[1]s,0.333", k), fmt.Sprintf("\ntopic_%s.0,topic_%[1]s,%[1]s,0.333", k))
	s.contains(s.read("tables/tree.csv"), fmt.Sprintf(",%s,topic_%[1]s.0: cod eel", k))
	s.contains(s.read("tables/layer2.csv"), "parent,topic_0,topic_1,topic_2\nlayer2_0,")
}
