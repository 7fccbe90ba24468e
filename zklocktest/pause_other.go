//go:build !unix

package zklocktest

import (
	"errors"
	"fmt"
	"os"
)

func setPaused(*os.Process, bool) error {
	return fmt.Errorf("zklocktest: pausing a process: %w", errors.ErrUnsupported)
}
