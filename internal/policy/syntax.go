package policy

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// parseSource parses one file, once its tokens have shown that this is safe.
func parseSource(src Source) (*hclsyntax.Body, Problems) {
	tokens, stop := lex(src)
	if stop != nil {
		return nil, Problems{*stop}
	}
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

var loneReturn = regexp.MustCompile(`\r[^\r\n]`)

func lex(src Source) (hclsyntax.Tokens, *Problem) {
	if isUTF16(src.Data) {
		return nil, &Problem{Position{src.Name, 1, 1}, "the file is UTF-16 or binary; save it as UTF-8"}
	}
	// To HCL such a file is one line, which a leading comment makes an empty policy.
	if at := loneReturn.FindIndex(src.Data); at != nil {
		line := 1 + bytes.Count(src.Data[:at[0]], []byte("\n"))
		return nil, &Problem{Position{src.Name, line, 1}, "a line ends in CR alone; save the file with LF or CRLF line endings"}
	}
	// The lexer searches the rest of the file from each /* that is not closed,
	// which takes quadratic time. This last line closes the first one.
	closed := slices.Concat(src.Data, []byte("\n#*/"))
	tokens, _ := hclsyntax.LexConfig(closed, src.Name, hcl.InitialPos) // the parser repeats the diagnostics
	if last := tokens[len(tokens)-2]; last.Type == hclsyntax.TokenComment && last.Range.Start.Byte < len(src.Data) {
		return nil, &Problem{positionOf(last.Range), "this comment is not closed: a */ is missing"}
	}
	return tokens, nil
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
		case token.Type == hclsyntax.TokenLessThan && tokens[i+1].Type == hclsyntax.TokenLessThan:
			message = "a heredoc starts with <<MARKER, and nothing may follow on that line, not even a space"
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
