package plugin

import (
	"os/exec"
	"syscall"
)

// tieToNode has the process die with the node. In a group of its own, it does
// not get the terminal's Ctrl-C while the node still needs it to drain.
func tieToNode(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

func killOffspring(command *exec.Cmd) { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
