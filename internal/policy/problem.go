package policy

import (
	"fmt"
	"strings"

	"github.com/seawall/seawall/modules"
)

// Position is a place in a file. An override has a File and no Line.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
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

// Site is where a block and each of its settings were written.
type Site struct {
	// Title names the block in messages: endpoint "product": ttl.
	Title    string
	Block    Position
	Settings map[string]Position
}

// Problem places a message at a setting, or at the block if that was not set.
func (s Site) Problem(setting, message string) Problem {
	at, ok := s.Settings[setting]
	if !ok {
		at = s.Block
	}
	return Problem{Position: at, Message: s.Title + ": " + message}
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
