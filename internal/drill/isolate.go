package drill

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/seawall/seawall/internal/policy"
)

// storeSettings are those that say how a store behaves, and not where it is.
var storeSettings = []string{"timeout", "enabled"}

// isolate blanks what leads to real servers: the settings of admin and store
// blocks, and the locals that nothing else uses. So their env() and file() are
// never evaluated. Lines and columns stay, for the messages of [policy.Parse].
//
// It works on tokens, since only Parse knows whether a text is safe to parse.
func isolate(sources []policy.Source) []policy.Source {
	sources = slices.Clone(sources)
	var used []statement
	locals := map[string][]statement{}
	for i := range sources {
		sources[i].Data = bytes.Clone(bytes.TrimPrefix(sources[i].Data, []byte("\ufeff")))
		for _, s := range statements(sources[i].Data) {
			switch {
			case s.block == "locals":
				locals[s.name()] = append(locals[s.name()], s)
			case s.block == "admin", s.block == "store" && !slices.Contains(storeSettings, s.name()):
				s.blank()
			default:
				used = append(used, s)
			}
		}
	}
	for i := 0; i < len(used); i++ {
		for _, name := range used[i].locals() {
			used = append(used, locals[name]...)
			delete(locals, name)
		}
	}
	for _, unused := range locals {
		for _, s := range unused {
			s.blank()
		}
	}
	return sources
}

// statement is a setting or an inner block of a top-level block.
type statement struct {
	block  string
	tokens hclsyntax.Tokens
	text   []byte // part of the source
}

func (s statement) name() string { return string(s.tokens[0].Bytes) }

func (s statement) blank() {
	for i, b := range s.text {
		if b != '\n' && b != '\r' {
			s.text[i] = ' '
		}
	}
}

// locals returns the names of the locals that the statement uses.
func (s statement) locals() (names []string) {
	for i := 2; i < len(s.tokens); i++ {
		if string(s.tokens[i-2].Bytes) == "local" && s.tokens[i-1].Type == hclsyntax.TokenDot {
			names = append(names, string(s.tokens[i].Bytes))
		}
	}
	return names
}

// statements returns none if the text is plainly broken, so that Parse reports it as it is.
func statements(text []byte) (all []statement) {
	// The last line ends a comment that was left open, which takes quadratic time to lex.
	tokens, problems := hclsyntax.LexConfig(slices.Concat(text, []byte("\n#*/")), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil
	}
	var current statement
	depth := 0
	for _, token := range tokens {
		depth += nesting[token.Type]
		isComment := token.Type == hclsyntax.TokenComment
		endsLine := token.Type == hclsyntax.TokenNewline || isComment && bytes.HasSuffix(token.Bytes, []byte("\n"))
		switch n := len(current.tokens); {
		case n > 0 && (depth == 0 || depth == 1 && endsLine):
			current.text = text[current.tokens[0].Range.Start.Byte:min(current.tokens[n-1].Range.End.Byte, len(text))]
			all, current.tokens = append(all, current), nil
		case depth == 0 && token.Type == hclsyntax.TokenIdent && current.block == "":
			current.block = string(token.Bytes)
		case depth > 0 && !isComment && !endsLine && (n > 0 || token.Type == hclsyntax.TokenIdent):
			current.tokens = append(current.tokens, token)
		}
		if depth == 0 && endsLine {
			current.block = ""
		}
	}
	if depth != 0 {
		return nil
	}
	return all
}

var nesting = map[hclsyntax.TokenType]int{
	hclsyntax.TokenOBrace: 1, hclsyntax.TokenCBrace: -1,
	hclsyntax.TokenOBrack: 1, hclsyntax.TokenCBrack: -1,
	hclsyntax.TokenOParen: 1, hclsyntax.TokenCParen: -1,
	hclsyntax.TokenOHeredoc: 1, hclsyntax.TokenCHeredoc: -1,
	hclsyntax.TokenTemplateInterp: 1, hclsyntax.TokenTemplateControl: 1, hclsyntax.TokenTemplateSeqEnd: -1,
}
