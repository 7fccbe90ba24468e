package zklocktest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// debianClassPath adds the one jar that Debian's server lacks for TLS.
const (
	debianServer    = "/usr/share/java/zookeeper.jar"
	debianClassPath = debianServer + ":/usr/share/java/netty-codec.jar"
)

func localClassPath(home string) (string, error) {
	classPath, needed := debianClassPath, debianServer
	if home != "" {
		classPath, needed = filepath.Join(home, "lib", "*"), filepath.Join(home, "lib")
	}
	_, noServer := os.Stat(needed)
	_, noJava := exec.LookPath("java")
	if err := errors.Join(noServer, noJava); err != nil {
		return "", fmt.Errorf("no local ZooKeeper (run `apt-get install zookeeper`, or install Java and set ZOOKEEPER_HOME to an unpacked release): %w", err)
	}
	return classPath, nil
}

type localProcess struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func startLocal(home string, s *server, command func(classPath string) []string) (*localProcess, error) {
	classPath, err := localClassPath(home)
	if err != nil {
		return nil, err
	}
	args := command(classPath)
	return startProcess(exec.Command(args[0], args[1:]...), s.logFile())
}

func startProcess(cmd *exec.Cmd, logFile string) (*localProcess, error) {
	output, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p := &localProcess{cmd: cmd, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = output, output, dieWithParent()
	started := make(chan error)
	go func() {
		// The parent that the server dies with is this thread, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // it ends by being killed
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *localProcess) kill() error {
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.done
	return nil
}

func (p *localProcess) setPaused(paused bool) error { return setPaused(p.cmd.Process, paused) }

func (p *localProcess) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// PauseProcess freezes a process, as a long pause of its machine would. Windows
// cannot do that.
func PauseProcess(p *os.Process) error { return setPaused(p, true) }

// ResumeProcess undoes [PauseProcess].
func ResumeProcess(p *os.Process) error { return setPaused(p, false) }
