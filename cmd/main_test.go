package cmd

import (
	"strings"
	"testing"
)

// result is what one run of the command left behind.
type result struct {
	code           int
	stdout, stderr string
}

func execute(t *testing.T, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

func TestAMistypedCommandLineCannotRun(t *testing.T) {
	for _, args := range [][]string{{"dril"}, {"drill", "--nope"}, {"drill", "a.hcl", "b.hcl"}} {
		if got := execute(t, args...); got.code != exitCannotRun || got.stdout != "" || !strings.HasPrefix(got.stderr, "seawall: ") {
			t.Errorf("%q: %+v", args, got)
		}
	}
}

func TestCompletionOffersPolicyFiles(t *testing.T) {
	if got := execute(t, "__complete", "drill", ""); got.code != exitOK || !strings.HasPrefix(got.stdout, "hcl\n") {
		t.Errorf("%+v", got)
	}
}
