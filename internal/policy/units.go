package policy

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/seawall/seawall/modules"
)

const day = 24 * time.Hour

// These errors continue a sentence that starts with a setting's name. None
// repeats its input, which may have come from env().
var (
	errDuration = errors.New(`must be a duration such as "250ms", "90s", "1h30m" or "7d"`)
	errSize     = errors.New(`must be a size such as 4096, "512KiB" or "64MB"`)
	errNegative = errors.New("must not be negative")
	errRange    = errors.New("is too large")
)

var (
	daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)
	sizePattern = regexp.MustCompile(`^(\d{1,19}(?:\.\d{1,19})?) *([A-Za-z]*)$`)
)

// ParseDuration is [time.ParseDuration] with days, as in "1d12h", and without
// negative durations.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		return 0, errNegative
	}
	days := "0"
	if m := daysPattern.FindStringSubmatch(text); m != nil {
		days, text = m[1], "0s"+m[2]
	}
	hourPerDay, err := time.ParseDuration(days + "h")
	if err != nil {
		return 0, errRange
	}
	rest, err := time.ParseDuration(text)
	if err != nil {
		return 0, errDuration
	}
	if hourPerDay > (math.MaxInt64-rest)/24 {
		return 0, errRange
	}
	return 24*hourPerDay + rest, nil
}

// FormatDuration spells d as a policy would: "5m", not "5m0s".
func FormatDuration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text string
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}} {
		if d >= unit.length {
			text += strconv.FormatInt(int64(d/unit.length), 10) + unit.name
			d %= unit.length
		}
	}
	if d > 0 {
		text += strings.Replace(d.String(), "µ", "u", 1)
	}
	return text
}

var sizeUnits = []struct {
	name  string
	bytes modules.Size
}{
	{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", modules.GiB}, {"GB", 1e9},
	{"MiB", modules.MiB}, {"MB", 1e6}, {"KiB", modules.KiB}, {"KB", 1e3}, {"B", 1}, {"", 1},
}

func parseSize(text string) (modules.Size, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		return 0, errNegative
	}
	m := sizePattern.FindStringSubmatch(text)
	if m == nil {
		return 0, errSize
	}
	for _, unit := range sizeUnits {
		if !strings.EqualFold(m[2], unit.name) {
			continue
		}
		count, _ := new(big.Rat).SetString(m[1])
		if unit.bytes == 1 && !count.IsInt() {
			break
		}
		bytes := new(big.Int).Mul(count.Num(), big.NewInt(int64(unit.bytes)))
		if !bytes.Quo(bytes, count.Denom()).IsInt64() {
			return 0, errRange
		}
		return modules.Size(bytes.Int64()), nil
	}
	return 0, errSize
}

func formatSize(size modules.Size) string {
	for _, unit := range sizeUnits {
		if size != 0 && size%unit.bytes == 0 {
			return strconv.FormatInt(int64(size/unit.bytes), 10) + unit.name
		}
	}
	return "0B"
}
