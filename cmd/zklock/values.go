package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// forever is a time that never passes.
const forever = time.Duration(math.MaxInt64)

// A timeValue is a flag that takes seconds, as flock does, or a time with units.
type timeValue struct {
	to       *time.Duration
	positive bool
}

func (v timeValue) Type() string { return "TIME" }

func (v timeValue) String() string {
	if *v.to == 0 || *v.to == forever {
		return "" // no default worth showing
	}
	return v.to.String()
}

func (v timeValue) Set(text string) error {
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(text)
	if seconds, numberErr := strconv.ParseFloat(text, 64); numberErr == nil && seconds >= 0 {
		d, err = forever, nil
		if seconds < math.Floor(forever.Seconds()) {
			d = time.Duration(seconds * float64(time.Second))
		}
	}
	switch {
	case err != nil || d < 0:
		return errors.New("expected a number of seconds, such as 90 or 0.5, or a time in h, m, s and ms, such as 1m30s")
	case d == 0 && v.positive:
		return errors.New("the time must be positive")
	}
	*v.to = d
	return nil
}

// wholeNumber returns the setter of a flag that takes a decimal number from least to most.
func wholeNumber(to *int, least, most int) func(string) error {
	return func(text string) (err error) {
		if *to, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || *to < least || *to > most {
			return fmt.Errorf("expected a whole number from %d to %d", least, most)
		}
		return nil
	}
}

// nonEmpty returns the setter of a flag for which an empty text, as from
// a variable that is not set, must not pass for the flag's absence.
func nonEmpty(to *string) func(string) error {
	return func(text string) error {
		if *to = text; text == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

// noValue returns the setter of a flag that calls do and takes no value.
func noValue(do func()) func(string) error {
	return func(text string) error {
		if text != "true" {
			return errors.New("it takes no value")
		}
		do()
		return nil
	}
}
