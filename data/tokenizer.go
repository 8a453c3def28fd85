package data

// Tokenizer holds the settings that turn text into words. A model stores them
// so that it reads new text as it read its training text. The zero value is
// the default: Unicode words, case folded, without English stop words.
type Tokenizer struct {
	// StopWords are the words dropped; nil means the English list.
	StopWords []string `json:"stop_words"`
	// Stem names the language of the stemmer, or is empty for none.
	Stem string `json:"stem,omitempty"`
}
