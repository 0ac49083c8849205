package policy

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// parseSource parses one file, once its tokens have shown that this is safe.
func parseSource(src Source) (*hclsyntax.Body, Problems) {
	if isUTF16(src.Data) {
		return nil, Problems{{Position{src.Name, 1, 1}, "the file is UTF-16 or binary; save it as UTF-8"}}
	}
	tokens, _ := hclsyntax.LexConfig(src.Data, src.Name, hcl.InitialPos) // the parser repeats these
	problems := misspellings(tokens)
	if stop := checkLimits(tokens); stop != nil {
		return nil, append(problems, *stop)
	}
	explained := map[int]bool{}
	for _, p := range problems {
		explained[p.Line] = true
	}
	file, diagnostics := hclsyntax.ParseConfig(src.Data, src.Name, hcl.InitialPos)
	for _, d := range diagnostics {
		at := Position{File: src.Name}
		if d.Subject != nil {
			at = positionOf(*d.Subject)
		}
		if !explained[at.Line] {
			explained[at.Line] = true
			problems.add(at, "%s", describe(d))
		}
	}
	return file.Body.(*hclsyntax.Body), problems
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) ||
		bytes.IndexByte(data[:min(len(data), 4)], 0) >= 0
}

func describe(d *hcl.Diagnostic) string {
	if d.Summary == "Invalid escape sequence" {
		// HCL would quote part of the string, which may be a password.
		return `invalid escape sequence: write a backslash as \\`
	}
	return strings.ToLower(d.Summary) + ": " + strings.Join(strings.Fields(d.Detail), " ")
}

// misspellings explains the slips that the parser's own messages do not.
func misspellings(tokens hclsyntax.Tokens) Problems {
	var problems Problems
	explained := 0
	for i, token := range tokens {
		var message string
		switch {
		case token.Type == hclsyntax.TokenInvalid && bytes.ContainsAny(token.Bytes, "“”„‘’"):
			message = `smart quotes are not valid; use straight double quotes (")`
		case token.Type == hclsyntax.TokenInvalid && string(token.Bytes) == "\u00a0":
			message = "a non-breaking space is not valid; use an ordinary space"
		case token.Type == hclsyntax.TokenNumberLit && tokens[i+1].Type == hclsyntax.TokenIdent:
			message = unquotedUnit(tokens[:i], string(token.Bytes)+string(tokens[i+1].Bytes))
		}
		if message != "" && token.Range.Start.Line != explained {
			explained = token.Range.Start.Line
			problems.add(positionOf(token.Range), "%s", message)
		}
	}
	return problems
}

// unquotedUnit explains fresh = 5m. Any other text is not repeated: it may be a secret.
func unquotedUnit(before hclsyntax.Tokens, text string) string {
	_, notDuration := ParseDuration(text)
	_, notSize := parseSize(text)
	if notDuration != nil && notSize != nil {
		return ""
	}
	spelling := quote(text)
	if n := len(before); n >= 2 && before[n-1].Type == hclsyntax.TokenEqual && before[n-2].Type == hclsyntax.TokenIdent {
		spelling = string(before[n-2].Bytes) + " = " + spelling
	}
	return "a number with a unit needs quotes: write " + spelling
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:         hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:         hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:         hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:         hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:       hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd,
}

// A level is an open bracket, and the length so far of the item inside it.
type level struct {
	closer hclsyntax.TokenType
	opened hcl.Range
	tokens int
}

// checkLimits finds the first token that the parser must not be given.
func checkLimits(tokens hclsyntax.Tokens) *Problem {
	levels := []level{{closer: hclsyntax.TokenEOF}}
	var previous hclsyntax.TokenType
	for i, token := range tokens {
		refuse := func(format string, args ...any) *Problem {
			return &Problem{positionOf(token.Range), fmt.Sprintf(format, args...)}
		}
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if bytes.HasSuffix(token.Bytes, []byte("\n")) && top.endsAtNewline(previous) {
				top.tokens = 0
			}
			continue
		case hclsyntax.TokenComma:
			top.tokens = 0
		case top.closer:
			levels = levels[:len(levels)-1]
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCQuote,
			hclsyntax.TokenCHeredoc, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenEOF, hclsyntax.TokenQuotedNewline:
			if len(levels) == 1 {
				return refuse("this bracket closes nothing")
			}
			return &Problem{positionOf(top.opened), top.unclosed()}
		case hclsyntax.TokenTemplateControl:
			return refuse("template directives are not supported; use a conditional, or write %%%%{ for a literal %%{")
		case hclsyntax.TokenNumberLit:
			if !isNumber(string(token.Bytes)) {
				return refuse("not a valid number: the limits are %d characters and an exponent of two digits; text needs double quotes", maxNumberBytes)
			}
		case hclsyntax.TokenIdent:
			first := previous == hclsyntax.TokenOBrack || previous == hclsyntax.TokenOBrace
			if first && string(token.Bytes) == "for" && tokens[i+1].Type != hclsyntax.TokenEqual {
				return refuse("for expressions are not supported")
			}
		}
		if top.tokens++; top.tokens > maxTokens {
			return refuse("the expression is longer than the limit of %d tokens", maxTokens)
		}
		if closer, opens := closers[token.Type]; opens {
			if len(levels) > maxNesting {
				return refuse("nesting is deeper than the limit of %d", maxNesting)
			}
			levels = append(levels, level{closer: closer, opened: token.Range})
		}
		previous = token.Type
	}
	return nil
}

func (l *level) endsAtNewline(previous hclsyntax.TokenType) bool {
	switch previous {
	case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenColon:
		return false // the parser recurses after these, and may read on after a mistake
	}
	return l.closer == hclsyntax.TokenCBrace || l.closer == hclsyntax.TokenEOF
}

func (l *level) unclosed() string {
	switch l.closer {
	case hclsyntax.TokenCQuote:
		return `this string is not closed: end it with a straight double quote (") on the same line`
	case hclsyntax.TokenCHeredoc:
		return "this heredoc is not closed: end it with its marker on a line of its own"
	case hclsyntax.TokenTemplateSeqEnd:
		return "this ${ is not closed; write $${ for a literal ${"
	default:
		return fmt.Sprintf("this bracket is not closed: a %c is missing", rune(l.closer))
	}
}
