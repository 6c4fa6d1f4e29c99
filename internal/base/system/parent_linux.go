package system

import "syscall"

// tieToParent ends a worker whose supervisor dies before it has come to watch its lifeline. The
// signal is one that it can catch from then on, so as to take its children with it.
func tieToParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
