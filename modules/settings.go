package modules

import (
	"fmt"
	"strconv"
)

// Size is a setting in bytes, written as a number or as "512KiB" or "64MB".
type Size int64

// Sizes for defaults.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// Secret is a setting that is never shown. Convert it to a string to use it.
type Secret string

const redacted = "(secret)"

// String hides the secret.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return redacted
}

// GoString hides the secret from %#v.
func (s Secret) GoString() string { return strconv.Quote(s.String()) }

// MarshalText hides the secret from encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// SettingError is a mistake in one setting. The loader adds the file and line.
type SettingError struct {
	Setting string
	Reason  string
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Reason }

// Invalid returns a [SettingError]. The reason continues a sentence that starts
// with the setting's name: Invalid("jitter", "must be below 1").
func Invalid(setting, format string, args ...any) error {
	return &SettingError{Setting: setting, Reason: fmt.Sprintf(format, args...)}
}
