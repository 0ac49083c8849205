package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/seawall/seawall/modules"
)

// Position is a place in a file. An override has a File and no Line.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func positionOf(r hcl.Range) Position {
	return Position{File: r.Filename, Line: r.Start.Line, Column: r.Start.Column}
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Problem is a mistake in a policy, or a warning.
type Problem struct {
	Position
	Message string `json:"message"`
}

func (p Problem) String() string { return p.Position.String() + ": " + p.Message }

// Problems is every mistake that was found, as one error.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the problems in order of position, without repeats.
func (ps Problems) Sorted() Problems {
	return slices.Compact(slices.SortedFunc(slices.Values(ps), func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	}))
}

func (ps *Problems) add(at Position, format string, args ...any) {
	*ps = append(*ps, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// err returns the problems as a reader should get them, or nil.
func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	ps = ps.Sorted()
	if len(ps) > maxProblems {
		next := ps[maxProblems].Position
		ps = ps[:maxProblems]
		ps.add(next, "more mistakes follow; only the first %d are shown", maxProblems)
	}
	return ps
}

// Site is where a block and each of its settings were written.
type Site struct {
	// Title names the block in messages: endpoint "product": ttl.
	Title    string
	Block    Position
	Settings map[string]Position

	// hidden are the block's secrets and its values from env() and file().
	hidden []string
}

// Problem places a message at a setting, or at the block if that was not set.
func (s Site) Problem(setting, message string) Problem {
	at, ok := s.Settings[setting]
	if !ok {
		at = s.Block
	}
	return Problem{Position: at, Message: s.Title + ": " + s.scrub(message)}
}

// scrub removes hidden values that a module has put in its message. A very
// short one goes only where it is quoted, or it would take parts of words along.
func (s Site) scrub(message string) string {
	for _, text := range s.hidden {
		message = strings.ReplaceAll(message, strconv.Quote(text), placeholder)
		if len(text) >= 4 {
			message = strings.ReplaceAll(message, text, placeholder)
		}
	}
	return message
}

// Problems places a module's error, which may join several.
func (s Site) Problems(err error) Problems {
	switch err := err.(type) { //nolint:errorlint // the walk must see each level
	case nil:
		return nil
	case interface{ Unwrap() []error }:
		var all Problems
		for _, part := range err.Unwrap() {
			all = append(all, s.Problems(part)...)
		}
		return all
	case *modules.SettingError:
		return Problems{s.Problem(err.Setting, err.Error())}
	default:
		return Problems{s.Problem("", err.Error())}
	}
}
