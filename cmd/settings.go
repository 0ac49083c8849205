package cmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/seawall/seawall/internal/admin/api"
)

// parseSettings reads key=value pairs. A value is JSON, or else a string.
func parseSettings(pairs []string) (api.Settings, error) {
	settings := api.Settings{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !ok || name == "":
			return nil, fmt.Errorf("%q is not a setting; write key=value, with no spaces around the =", pair)
		case value == "":
			// Most likely a shell variable that was not set.
			return nil, fmt.Errorf(`%s has no value; write %[1]s=null for its default, or '%[1]s=""' for an empty string`, name)
		case settings[name] != nil:
			return nil, fmt.Errorf("%s is given twice", name)
		case json.Valid([]byte(value)):
			settings[name] = json.RawMessage(value)
		case strings.ContainsAny(value[:1], `[{"`):
			return nil, fmt.Errorf(`%s is not valid JSON; keep the shell off its quotes, as in '%[1]s=["a","b"]' or '%[1]s={"a":1}'`, name)
		default:
			settings[name], _ = json.Marshal(value) // any string has a spelling
		}
	}
	return settings, nil
}

var bareWord = regexp.MustCompile(`^[\w.:/-]+$`)

// spellValue is the shortest spelling that parseSettings reads as this value.
func spellValue(value json.RawMessage) string {
	var word string
	if json.Unmarshal(value, &word) == nil && bareWord.MatchString(word) && !json.Valid([]byte(word)) {
		return word
	}
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil {
		return string(value)
	}
	return compact.String()
}
