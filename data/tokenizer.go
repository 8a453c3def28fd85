package data

// Tokenizer holds the settings that turn text into words. The zero value is
// the default: Unicode words of two characters or more, case folded, without
// numbers or English stop words.
//
// The copy in a Schema is complete, with every default filled in, so that a
// model reads new text as it read its training text in any later release.
type Tokenizer struct {
	// Rules is the version of the splitting and folding rules. Leave it 0: it
	// is set in a complete copy, whose lists are then used exactly as they are.
	Rules int `json:"rules"`
	// StopWords are the words dropped. nil means the English list, and an empty
	// slice none. text.StopWords gives the other lists.
	StopWords []string `json:"stop_words"`
	// Stem names the language of the stemmer, or is empty for none.
	Stem string `json:"stem,omitempty"`
	// Phrases are runs of words, such as "new york", that count as one word,
	// "new_york".
	Phrases []string `json:"phrases,omitempty"`
	// MinLength is the fewest characters in a word; 0 means 2. It does not
	// apply to Korean or to scripts written without spaces.
	MinLength int `json:"min_length"`
	// KeepNumbers keeps words such as "1984", "3.14" and "19th".
	KeepNumbers bool `json:"keep_numbers,omitempty"`
	// Segmented says that Chinese, Japanese or Thai text already has spaces
	// between its words, so it is not cut into pairs of characters.
	Segmented bool `json:"segmented,omitempty"`
}
