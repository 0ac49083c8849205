package text_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/seawall/seawall/cmd/internal/text"
)

func TestPlainSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for given, want := range map[string]string{
		`café "日本" C:\dir`: `café "日本" C:\dir`,
		"\x1b[2J\r\n\a":    `\x1b[2J\r\n\a`,
		"\x7f\u009b\x9b":   `\x7f\u009b\x9b`,
		"a\u202eb\u2028":   `a\u202eb\u2028`,
	} {
		if got := text.Plain(given); got != want {
			t.Errorf("%q: got %q", given, got)
		}
	}
}

func TestPlainJSONKeepsTheValue(t *testing.T) {
	const given = "é\x1b\x7f\u009b\u202e\U000e0001"
	data, _ := json.Marshal(given)
	data = text.PlainJSON(data)
	var got string
	if err := json.Unmarshal(data, &got); err != nil || got != given || text.Plain(string(data)) != string(data) {
		t.Errorf("%q, %v", data, err)
	}
}

func TestAPageWrapsAndAligns(t *testing.T) {
	var page text.Page
	page.Gap()
	page.Prose("why: ", strings.Repeat("word ", 20))
	page.Gap()
	page.Gap()
	page.Table([][]string{{"A", "B"}, {"é\t", ""}, {"x", "y"}})
	var got strings.Builder
	want := "why:" + strings.Repeat(" word", 19) + "\n     word\n\nA    B\né\\t\nx    y\n"
	if err := page.Print(&got); err != nil || got.String() != want {
		t.Errorf("%v:\n%s", err, &got)
	}
}

func TestAbout(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 1234567: "1ms", 899600 * time.Millisecond: "15m", 3725 * time.Second: "1h2m", 50*time.Hour + time.Minute: "2d2h",
	} {
		if got := text.About(d); got != want {
			t.Errorf("%v: got %s", d, got)
		}
	}
}
