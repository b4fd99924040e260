//go:build !linux

package plugin

import "os/exec"

// Elsewhere, a plugin whose node has been killed exits because its connection ends.

func tieToNode(*exec.Cmd) {}

func killOffspring(*exec.Cmd) {}
