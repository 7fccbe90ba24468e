package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// number gives v to three significant digits or to the unit, with commas between thousands.
func number(v float64) string {
	switch {
	case v < 0:
		return "-" + number(-v)
	case v == 0:
		return "0"
	case v < 1000:
		return strconv.FormatFloat(v, 'f', max(2-int(math.Floor(math.Log10(v))), 0), 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return number(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return number(d.Seconds()*1e3) + " ms"
	case d >= time.Microsecond:
		return number(d.Seconds()*1e6) + " µs"
	}
	return fmt.Sprintf("%d ns", d)
}

func (u unit) format(v float64) string {
	if u == unitNanoseconds {
		return duration(time.Duration(v))
	}
	return number(v) + " " + string(u)
}

// blank fills a table cell that has no figure.
const blank = "–"

// table returns a Markdown table under a heading, or nothing if it has no lines.
func table(heading string, header []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	text := heading + "\n\n| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n"
	for _, line := range lines {
		text += "| " + strings.Join(line, " | ") + " |\n"
	}
	return text + "\n"
}
