package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

func TestInBrowser(t *testing.T) {
	b := startBrowser(t)
	set := documents(t)
	topics := fitTopics(t, set, 6)
	b.run("topics", topics, Options{Input: set, Backend: cpu.New(0)}, func(t *testing.T) {
		b.expect(`texts("h3")`, "Topic map,Words,Over time,By label,Typical documents,Topics over time,Labels and topics,Coherence against share,Training,Model,Settings")
		b.choosesTopics(t)
		b.ranksWords(topics.Fitted)
		b.findsWords(t, topics.Fitted)
		b.expect(`texts("#typical li p")[0]`, set.Texts[topics.Summary.Typical[2][0].Row])
		b.switchesTheme(t)
	})
	b.run("hostile topics", hostile(fitTopics(t, hostileSet(set), 3)), Options{Title: markup[0], Input: hostileSet(set), Backend: cpu.New(0)}, b.showsOnlyText)

	points, clusters := fitClusters(t, 300, 5, 4)
	b.run("clusters", clusters, Options{Input: points, Backend: cpu.New(0)}, func(t *testing.T) {
		b.expect(`texts("h3")`, "Cluster map,What sets it apart,By label,Typical rows,Labels and clusters,Training,Model,Settings")
		b.click(`#option-2`)
		b.expect(`texts("#about")[0].split(" · ")[1]`, fmt.Sprint(clusters.Common().Summary.Clusters.Sizes[2], " rows"))
		typical, column := clusters.Common().Summary.Typical[2][0], mostUnusual(points, clusters.Common().Components.Row(2))
		b.expect(`texts("#traits li bdi")[0]`, points.Schema.Column(column))
		b.expect(`texts("#typical li p")[0].split(",")[0]`, fmt.Sprint("x", column, " ", points.Dense.Row(typical.Row)[column]))
		b.movesOnMap(t)
	})
	points = hostileSet(points)
	b.run("hostile clusters", hostile(fitKMeans(t, points, 3)), Options{Title: markup[0], Input: points, Backend: cpu.New(0)}, b.showsOnlyText)

	for _, shape := range [][3]int{{1, 1, 1}, {20, 1, 2}, {20, 2, 1}, {400, 3, 100}} {
		points, clusters := fitClusters(t, shape[0], shape[1], shape[2])
		b.run(fmt.Sprint("clusters of shape ", shape), clusters, Options{Input: points, Backend: cpu.New(0)}, b.reachesLast("Cluster", shape[2]))
	}
	b.drawsEveryModel(t)
	b.drawsGraphs()
	b.drawsTrees(t)
	b.drawsDrift()
	b.drawsPredictions(t)
	for _, size := range []int{1, 2, 10_000} {
		b.run(fmt.Sprint(size, " topics"), planted(size, 600), Options{}, b.reachesLast("Topic", size))
	}
	b.run("one word", fitTopics(t, &data.Set{Corpus: data.NewCorpus(1, []uint32{0}, nil)}, 3), Options{}, b.reachesLast("Topic", 3))
	loadings := planted(3, 8)
	loadings.Summary.Words, loadings.Summary.Component = false, "component"
	b.run("neither words nor clusters", loadings, Options{}, func(*testing.T) {
		b.expect(`texts("h3")`, "Largest values,Model,Settings")
	})
}

func (b *browser) choosesTopics(t *testing.T) {
	for _, step := range []struct {
		do   func()
		want int
	}{
		{func() { b.click("#option-3") }, 3},
		{func() { b.press("#list", "ArrowDown") }, 4},
		{func() { b.press("#list", "Home", "ArrowUp") }, 0},
		{func() { b.click(`#labels [data-component="5"]`) }, 5},
		{func() { b.click(`#trends [data-component="1"]`) }, 1},
		{func() { b.eval(`location.hash = "#4"`) }, 4},
		{func() { b.search("2"); b.press("#search", "Enter", "Escape") }, 2},
	} {
		step.do()
		if got := b.selected(); got != fmt.Sprint("Topic ", step.want) {
			t.Errorf("%s is selected, want %d", got, step.want)
		}
	}
	b.movesOnMap(t)
}

// movesOnMap checks that the arrow keys select, and that the picture follows.
func (b *browser) movesOnMap(t *testing.T) {
	const picture = `document.querySelector("#map canvas").toDataURL()`
	pictures := map[string]string{b.selected(): b.eval(picture)}
	for _, key := range []string{"ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"} {
		b.press("#map canvas", key)
		pictures[b.selected()] = b.eval(picture)
	}
	distinct := map[string]bool{}
	for _, p := range pictures {
		distinct[p] = true
	}
	if len(pictures) < 2 || len(distinct) != len(pictures) {
		t.Errorf("the arrow keys reached %d components, in %d pictures", len(pictures), len(distinct))
	}
}

// ranksWords compares the slider with the ranking that `gpufit show` prints.
func (b *browser) ranksWords(m *models.Fitted) {
	b.click("#option-2")
	for _, step := range []struct {
		keys      []string
		relevance float64
	}{{nil, 0.6}, {[]string{"End"}, 1}, {[]string{"Home", "ArrowRight", "ArrowRight"}, 0.1}} {
		b.press("#relevance", step.keys...)
		var want []string
		for _, w := range m.TopWords(8, step.relevance)[2] {
			want = append(want, w.Word)
		}
		b.expect(`texts("#words li button").slice(0, 8)`, strings.Join(want, ","))
	}
}

func (b *browser) findsWords(t *testing.T, m *models.Fitted) {
	word := m.TopWords(1, models.Distinctive)[4][0]
	uses := make([]float64, m.Size())
	for k := range uses {
		uses[k] = m.Summary.Shares[k] * float64(m.Components.Row(k)[word.Column])
	}
	b.search(strings.ToUpper(word.Word))
	b.expect(`texts("#rows b")[0]`, eval.Top(uses, 1)[0])
	b.search("no such word")
	b.expect(`texts("#rows b, #found")`, "Nothing matches")
	b.press("#search", "Escape")
	b.expect(`texts("#rows b")`, "0,1,2,3,4,5")
	if got := b.selected(); got != "Topic 2" {
		t.Errorf("searching selected %s", got)
	}
}

func (b *browser) switchesTheme(t *testing.T) {
	const background = `getComputedStyle(document.body).backgroundColor`
	scheme := func(name string) string {
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": name}}}, nil)
		return b.eval(background)
	}
	dark, light := scheme("dark"), scheme("light")
	if dark == light {
		t.Errorf("both themes have the background %s", dark)
	}
	b.click("#theme")
	b.expect(background, dark)
}

// reachesLast also checks that the page stays small however long the list is.
func (b *browser) reachesLast(noun string, size int) func(*testing.T) {
	return func(t *testing.T) {
		b.press("#list", "End")
		if got := b.selected(); got != fmt.Sprint(noun, " ", size-1) {
			t.Errorf("the last of %d is %s", size, got)
		}
		b.expect(`texts("[aria-selected=true] b")`, size-1)
		b.expect(`document.querySelectorAll("*").length < 6000`, true)
		b.click("#map canvas")
	}
}

func (b *browser) showsOnlyText(*testing.T) {
	b.click("#map canvas")
	b.press("#list", "End")
	b.search("<img")
	b.expect(`texts("#rows b").length > 0`, true)
	b.expect(`[document.title, ...texts("h1")]`, markup[0]+","+markup[0])
	b.expect(`[window.ran, document.scripts.length, document.querySelectorAll("img, iframe, a, link, marquee, [onload]").length]`, ",2,0")
	for _, part := range []string{"#rows", "#heading", "#words, #traits", "#typical", "#labels", "#table-0", "#facts"} {
		b.expect(fmt.Sprintf(`/[<{]/.test(texts(%q))`, part), true)
	}
}
