package policy_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/seawall/seawall/internal/policy"
)

func TestParseDurationInvertsFormatDuration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Min(0).Draw(t, "d"))
		text := policy.FormatDuration(want)
		if got, err := policy.ParseDuration(text); got != want || err != nil {
			t.Fatalf("%d is spelled %q, which parses as %d, %v", want, text, got, err)
		}
	})
}

func TestWhatIsNotADuration(t *testing.T) {
	for _, text := range []string{"", "d", "5", "1d5", "1d-1h", "1h1d", "1d1d", "-1d", "106751d24h", "1w"} {
		if d, err := policy.ParseDuration(text); err == nil {
			t.Errorf("%q parsed as %v", text, d)
		}
	}
}
