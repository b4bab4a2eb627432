// Command webhook admits Pods, workloads and Placements, and keeps its own certificates and registration.
package main

import (
	"github.com/podrig/podrig/pkg/daemon"
	"github.com/podrig/podrig/pkg/server"
)

func main() { daemon.Run(server.Main) }
