package runner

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

	"github.com/gale-stream/gale/internal/launch"
)

// child is a process to run, with all its descendants that stay in its process group.
type child struct {
	path, dir string
	args, env []string
	// input is written to its lifeline.
	input []byte
	// output takes both standard output and standard error.
	output  io.Writer
	started func(pid int)
}

// run returns how the process ended, once its group has been killed and its output written. When
// ctx ends the lifeline is cut, and the process has [launch.Grace] to exit.
func (c *child) run(ctx context.Context) (*os.ProcessState, error) {
	// To Linux, the parent whose death is signalled is the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeQuietly(output)
	cmd, lifeline, err := c.start(outputEnd)
	closeQuietly(outputEnd)
	if err != nil {
		return nil, err
	}
	c.started(cmd.Process.Pid)

	var helpers sync.WaitGroup
	exited := make(chan struct{})
	helpers.Go(func() { _, _ = lifeline.Write(c.input) }) // if it does not read, its exit says why
	helpers.Go(func() { _, _ = io.Copy(c.output, output) })
	helpers.Go(func() {
		select {
		case <-exited:
		case <-ctx.Done():
			closeQuietly(lifeline)
			select {
			case <-exited:
			case <-time.After(launch.Grace + 100*time.Millisecond):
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
		return nil, err
	}
	return cmd.ProcessState, nil
}

func (c *child) start(output *os.File) (*exec.Cmd, io.WriteCloser, error) {
	for tries := 0; ; tries++ {
		cmd := &exec.Cmd{Path: c.path, Args: c.args, Dir: c.dir, Env: c.env, Stdout: output, Stderr: output, SysProcAttr: ownGroup()}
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
