package drill

import (
	"math"
	"strconv"
	"time"
)

// Count spells a count with commas.
func Count(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Rate spells calls a second, with a fraction only where it matters.
func Rate(perSecond float64) string {
	if perSecond < 10 {
		return strconv.FormatFloat(perSecond, 'g', 3, 64)
	}
	return Count(int(math.Round(perSecond)))
}

// Percent rounds down, so that 100% means everyone and a miss never looks like its target.
func Percent(p float64) string {
	return strconv.FormatFloat(math.Floor(p*100+1e-9)/100, 'f', -1, 64) + "%"
}

// Millis spells a latency.
func Millis(d time.Duration) string {
	if ms := d.Seconds() * 1000; ms < 10 {
		return strconv.FormatFloat(ms, 'f', 1, 64) + " ms"
	}
	return Count(int(d.Round(time.Millisecond).Milliseconds())) + " ms"
}

// times spells a ratio. It rounds up, since the targets are upper bounds.
func times(figure, base float64) string {
	if base == 0 {
		return "no baseline"
	}
	scale := 100.0
	if figure/base >= 10 {
		scale = 1
	}
	return strconv.FormatFloat(max(math.Ceil(figure/base*scale-1e-9), 0)/scale, 'f', -1, 64) + "×"
}
