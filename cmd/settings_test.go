package cmd

import (
	"strings"
	"testing"
)

func TestAValueIsJSONOrElseAString(t *testing.T) {
	for typed, want := range map[string]string{
		"5m": `"5m"`, "false": "false", "0.2": "0.2", "null": "null", `"7"`: `"7"`, `""`: `""`,
		`["a","b"]`: `["a","b"]`, `{"a":1}`: `{"a":1}`, "a=b c": `"a=b c"`,
	} {
		settings, err := parseSettings([]string{"key=" + typed})
		if err != nil || string(settings["key"]) != want {
			t.Errorf("%s: %s, %v", typed, settings["key"], err)
			continue
		}
		if again, err := parseSettings([]string{"key=" + spellValue(settings["key"])}); err != nil || string(again["key"]) != want {
			t.Errorf("%s is shown as %s, which means something else", typed, spellValue(settings["key"]))
		}
	}
}

func TestAMistypedSettingIsRefused(t *testing.T) {
	for typed, want := range map[string]string{
		"a=1 b": "key=value", "a=": "no value", "a=1 a=2": "twice", "a=[x,y]": "not valid JSON", "a={name=1}": "not valid JSON",
	} {
		if _, err := parseSettings(strings.Fields(typed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", typed, err)
		}
	}
}
