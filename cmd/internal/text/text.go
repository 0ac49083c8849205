// Package text prints for a terminal. What comes from a server or a file stays
// text: it cannot move the cursor, reorder a line or start one of its own.
package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/seawall/seawall/internal/policy"
)

// width is where prose is wrapped.
const width = 100

// Plain spells out control and format characters, and broken UTF-8, as Go would.
func Plain(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// PlainJSON escapes what [Plain] would and encoding/json does not. The result
// decodes to the same value.
func PlainJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// Page gathers lines, each made [Plain]. The zero value is empty.
type Page struct{ b strings.Builder }

// Line adds one line.
func (p *Page) Line(format string, args ...any) {
	p.b.WriteString(strings.TrimRight(Plain(fmt.Sprintf(format, args...)), " ") + "\n")
}

// Gap ends a paragraph, if one is open.
func (p *Page) Gap() {
	if s := p.b.String(); s != "" && !strings.HasSuffix(s, "\n\n") {
		p.b.WriteByte('\n')
	}
}

// Prose adds a wrapped text. The lead starts its first line and indents the rest.
func (p *Page) Prose(lead, prose string) { p.Wrap(lead, " ", strings.Fields(prose)) }

// Wrap is [Page.Prose] for parts that must not be broken.
func (p *Page) Wrap(lead, separator string, parts []string) {
	line := ""
	for _, part := range parts {
		if line != "" && utf8.RuneCountInString(lead+line+separator+part) > width {
			p.Line("%s%s", lead, line)
			lead, line = strings.Repeat(" ", utf8.RuneCountInString(lead)), ""
		}
		if line != "" {
			line += separator
		}
		line += part
	}
	if line != "" {
		p.Line("%s%s", lead, line)
	}
}

// Table adds rows in columns. All must have as many cells as the first.
func (p *Page) Table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Plain(cell)))
		}
	}
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += fmt.Sprintf("%-*s  ", widths[i], Plain(cell))
		}
		p.Line("%s", line)
	}
}

// Print writes the page.
func (p *Page) Print(w io.Writer) error {
	_, err := io.WriteString(w, p.b.String())
	return err
}

// Count is a number and a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// About spells a duration to two units at most.
func About(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 24*time.Hour:
		unit = time.Hour
	case d >= time.Hour:
		unit = time.Minute
	case d < time.Millisecond:
		unit = time.Microsecond
	case d < time.Second:
		unit = time.Millisecond
	}
	return policy.FormatDuration(max(d, 0).Round(unit))
}

// Clip cuts a text down to n characters.
func Clip(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}
