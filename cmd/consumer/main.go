// Command consumer receives CloudEvents, and attaches and rolls workloads.
package main

import (
	"github.com/podrig/podrig/pkg/consumer"
	"github.com/podrig/podrig/pkg/daemon"
)

func main() { daemon.Run(consumer.Main) }
