package tags

import (
	"errors"
	"fmt"
	"strings"

	"github.com/seawall/seawall/modules"
)

// Template is a tag that may have placeholders, such as "product:{id}".
type Template struct {
	text string
	// parts alternate between literal text and the names of placeholders.
	parts []string
}

// UnmarshalText parses a template.
func (t *Template) UnmarshalText(text []byte) error {
	*t = Template{text: string(text)}
	if t.text == "" {
		return errors.New("a tag cannot be empty")
	}
	for rest := t.text; ; {
		literal, after, opens := strings.Cut(rest, "{")
		name, after, closes := strings.Cut(after, "}")
		if strings.Contains(literal, "}") || opens && (!closes || name == "" || strings.Contains(name, "{")) {
			return errors.New(`braces must hold the name of a placeholder, as in "product:{id}"`)
		}
		if t.parts = append(t.parts, literal); !opens {
			return nil
		}
		t.parts, rest = append(t.parts, name), after
	}
}

// MarshalText returns the template as it was written.
func (t Template) MarshalText() ([]byte, error) { return []byte(t.text), nil }

// unknown returns a placeholder that has does not know, or "".
func (t Template) unknown(has func(name string) bool) string {
	for i := 1; i < len(t.parts); i += 2 {
		if !has(t.parts[i]) {
			return t.parts[i]
		}
	}
	return ""
}

func (t Template) fill(call *modules.Call) (string, error) {
	if len(t.parts) == 1 {
		return t.text, nil
	}
	tag := make([]byte, 0, 64)
	for i, part := range t.parts {
		if i%2 == 1 {
			value, ok := call.Param(part)
			if !ok {
				return "", modules.Permanent(fmt.Errorf("seawall: %s: the call has no value for {%s} in the tag %q",
					call.Binding.Scope(), part, t.text))
			}
			part = value
		}
		tag = append(tag, part...)
	}
	return string(tag), nil
}

func fillAll(templates []Template, call *modules.Call) ([]string, error) {
	tags := make([]string, len(templates))
	for i, t := range templates {
		var err error
		if tags[i], err = t.fill(call); err != nil {
			return nil, err
		}
	}
	return tags, nil
}
