package export

import "github.com/gpufit/gpufit/models"

// outlineSheet lists the top words of each node of a model's outline.
func (j Job) outlineSheet() file {
	outliner, outlines := j.Model.(models.Outliner)
	return when(outlines, "tree_words.csv", csvFile(func(s *sheet) {
		s.text("name", "parent", j.Model.Common().Summary.Component, "share", "rank", "word", "weight").end()
		writeBranches(s, "", outliner.Outline(listedWords, models.Probable))
	}))
}

func writeBranches(s *sheet, parent string, branches []models.Branch) {
	for _, b := range branches {
		for i, w := range b.Words {
			s.text(b.Name, parent).ints(b.Component).double(b.Share).ints(i + 1).text(w.Word).floats(w.Weight).end()
		}
		writeBranches(s, b.Name, b.Children)
	}
}
