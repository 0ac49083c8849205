package cmd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// saved writes a file in a folder of its own.
func saved(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// flat is all that was printed, without its wrapping and padding.
func (r result) flat() string { return strings.Join(strings.Fields(r.stdout+r.stderr), " ") }

// expect checks the exit status, and that the phrases were printed in this order.
func (r result) expect(t *testing.T, code int, phrases ...string) result {
	t.Helper()
	if r.code != code {
		t.Errorf("exit status %d, want %d:\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	rest := r.flat()
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Errorf("no %q, or out of order, in:\n%s%s", phrase, r.stdout, r.stderr)
			break
		}
	}
	return r
}

func (r result) without(t *testing.T, phrases ...string) result {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.flat(), phrase) {
			t.Errorf("%q is in:\n%s%s", phrase, r.stdout, r.stderr)
		}
	}
	return r
}

func decoded[T any](t *testing.T, r result) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &v); err != nil {
		t.Fatalf("%v in:\n%s%s", err, r.stdout, r.stderr)
	}
	return v
}
