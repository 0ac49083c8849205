package policy

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// placeholder stands for a secret, as it does in [modules.Secret.String].
const placeholder = "(secret)"

// A value is the result of an expression or a setting of an override.
type value struct {
	// data is as in JSON: nil, bool, string, json.Number, []any or
	// map[string]any. It is shared, and never changed.
	data any
	// private says that some of it came from env() or file().
	private bool
}

// show quotes text that is part of v, unless v is private.
func (v value) show(text string) string {
	if v.private {
		return "(named by env() or file())"
	}
	return quote(text)
}

// weight is about how many bytes data takes when it is written out.
func weight(data any) int {
	total := 8
	switch data := data.(type) {
	case string:
		total += len(data)
	case json.Number:
		total += len(data)
	case []any:
		for _, item := range data {
			total += weight(item)
		}
	case map[string]any:
		for key, item := range data {
			total += len(key) + weight(item)
		}
	}
	return total
}

// texts returns the strings inside data.
func texts(data any) []string {
	var all []string
	switch data := data.(type) {
	case string:
		if data != "" {
			all = append(all, data)
		}
	case []any:
		for _, item := range data {
			all = append(all, texts(item)...)
		}
	case map[string]any:
		for _, item := range data {
			all = append(all, texts(item)...)
		}
	}
	return all
}

func asText(data any) (string, bool) {
	switch data := data.(type) {
	case string:
		return data, true
	case json.Number:
		return string(data), true
	case bool:
		return strconv.FormatBool(data), true
	}
	return "", false
}

func asBool(data any) (b, ok bool) {
	text, _ := asText(data)
	text = strings.ToLower(strings.TrimSpace(text))
	return text == "true", text == "true" || text == "false"
}

var numberPattern = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$`)

// isNumber refuses what would take long to expand, such as 1e100000000.
func isNumber(text string) bool {
	return len(text) <= maxNumberBytes && numberPattern.MatchString(text)
}

func asNumber(data any) (*big.Rat, bool) {
	text, _ := asText(data)
	if text = strings.TrimSpace(text); !isNumber(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// number spells n, or fails if that is beyond the limits of [isNumber].
func number(n *big.Rat) (json.Number, bool) {
	text := n.Num().String()
	if !n.IsInt() {
		f, _ := n.Float64()
		format := byte('f')
		if math.Abs(f) < 1e-9 {
			format = 'e'
		}
		text = strconv.FormatFloat(f, format, -1, 64)
	}
	return json.Number(text), isNumber(text)
}

func fromJSON(raw json.RawMessage) (data any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	ok = json.Valid(raw) && decoder.Decode(&data) == nil
	return data, ok
}

func toJSON(data any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(data) != nil {
		return json.RawMessage("null") // only a module's own default can do this, with a NaN
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
