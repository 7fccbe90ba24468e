package zklockkrb5

import (
	"errors"
	"fmt"

	"github.com/zklock/zklock"
)

var errMalformed = errors.New("malformed message")

// refusal returns an error that trying again would not mend.
func refusal(format string, args ...any) error {
	return fmt.Errorf("%w: Kerberos: %w", zklock.ErrPermission, fmt.Errorf(format, args...))
}

// rejected marks a cause that explain turns into a refusal.
type rejected struct{ error }

// explain says what we were doing when err, if any, occurred. It is a refusal if
// that is the KDC's verdict or ours, and otherwise an outage.
func explain(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf(format, args...)
	if _, ours := errors.AsType[rejected](err); ours || isVerdict(err) {
		return refusal("%s: %w", doing, err)
	}
	return fmt.Errorf("%s: %w", "Kerberos: "+doing, err)
}

// guard runs a decoder of gokrb5, several of which panic on input that is cut short.
func guard(decode func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	return decode()
}
