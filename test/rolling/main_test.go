package rolling

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/zklock/zklock/zklocktest"
)

// releasedCommit is the first release, whose znodes are format version 1.
const releasedCommit = "a59b8e7"

var (
	ensemble      *zklocktest.Ensemble
	releasedAgent string // the program
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(suite{m},
		// testcontainers-go keeps its connections to Docker for the life of the process.
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// suite runs the tests between making and removing what they share.
type suite struct{ *testing.M }

func (s suite) Run() int {
	if flag.Parse(); testing.Short() {
		return s.M.Run()
	}
	code, err := s.runWithRelease()
	if err != nil {
		log.Print(err)
		return 1
	}
	return code
}

func (s suite) runWithRelease() (code int, err error) {
	dir, err := os.MkdirTemp("", "zklock-released")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if releasedAgent, err = buildReleasedAgent(dir); err != nil {
		return 0, err
	}
	if ensemble, err = zklocktest.Launch(context.Background()); err != nil {
		return 0, err
	}
	return s.M.Run(), ensemble.Close()
}

func buildReleasedAgent(dir string) (program string, err error) {
	archive, program := filepath.Join(dir, "released.tar"), filepath.Join(dir, "agent.exe")
	if err := run("../..", "git", "archive", "--output", archive, releasedCommit); err != nil {
		return "", fmt.Errorf("the test needs a clone with its history (git fetch --unshallow): %w", err)
	}
	if err := errors.Join(
		run(dir, "tar", "-xf", archive),
		os.CopyFS(filepath.Join(dir, "test/rolling/agent"), os.DirFS("agent")),
		os.CopyFS(filepath.Join(dir, "test/rolling/program"), os.DirFS("testdata")),
	); err != nil {
		return "", err
	}
	return program, run(dir, "go", "build", "-o", program, "./test/rolling/program")
}

func run(dir, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
