package system

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Child is a process to run, with all its descendants that stay in its process group.
type Child struct {
	Path, Dir string
	Args, Env []string
	// Input is written to its standard input. Once that is closed, it has Grace to exit.
	Input []byte
	Grace time.Duration
	// Output takes both standard output and standard error.
	Output  io.Writer
	Started func(pid int)
}

func (machine) Run(ctx context.Context, c *Child) (string, error) {
	// To Linux, the parent whose death is signalled is the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	output, outputEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer closeQuietly(output)
	cmd, lifeline, err := c.start(outputEnd)
	closeQuietly(outputEnd)
	if err != nil {
		return "", err
	}
	c.Started(cmd.Process.Pid)

	var helpers sync.WaitGroup
	exited := make(chan struct{})
	helpers.Go(func() { _, _ = lifeline.Write(c.Input) }) // if it does not read, its exit says why
	helpers.Go(func() { _, _ = io.Copy(c.Output, output) })
	helpers.Go(func() {
		select {
		case <-exited:
		case <-ctx.Done():
			closeQuietly(lifeline)
			select {
			case <-exited:
			case <-time.After(c.Grace):
			}
		}
		killGroup(cmd.Process)
	})
	err = cmd.Wait()
	close(exited)
	// A descendant that has left the group may hold the pipe open for ever.
	cut := time.AfterFunc(time.Second, func() { closeQuietly(output) })
	defer cut.Stop()
	helpers.Wait()
	if cmd.ProcessState == nil {
		return "", err
	}
	return cmd.ProcessState.String(), nil
}

func (c *Child) start(output *os.File) (*exec.Cmd, io.WriteCloser, error) {
	for tries := 0; ; tries++ {
		cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: c.Env, Stdout: output, Stderr: output, SysProcAttr: ownGroup()}
		lifeline, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		// Another worker that was forked while the binary was being written holds it until its exec.
		if !errors.Is(err, syscall.ETXTBSY) || tries == 100 {
			return cmd, lifeline, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// closeQuietly is for a pipe, whose closing loses nothing.
func closeQuietly(c io.Closer) { _ = c.Close() }
