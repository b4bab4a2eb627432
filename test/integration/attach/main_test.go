// Package attach tests attaching and reloading on a real API server. Tests that stop a program or
// change a setting run alone; the others run in parallel, each in its own namespace.
package attach

import (
	"context"
	"testing"

	"github.com/podrig/podrig/test/cluster"
	"github.com/podrig/podrig/test/scene"
)

var c *cluster.Cluster

func TestMain(m *testing.M) {
	scene.Main(m, &c, cluster.Options{Webhooks: 1, Consumers: 1},
		map[string]string{"settle": "200ms", "flap-delay": "0s", "max-rollouts": "0"})
}

func parallel(t *testing.T) *scene.Scene {
	t.Helper()
	t.Parallel()
	return scene.New(t, c)
}

// at gives the Mounts line of sources at the default place.
func at(sources string) string { return "main:/run/config=" + sources }

var (
	shop  = scene.App("shop")
	car   = scene.ConfigMap("car").To("shop")
	truck = scene.ConfigMap("truck").To("shop")
)

// stop stops every replica of the webhook, and the consumer too if asked, until resume or the test's end.
func stop(t *testing.T, consumerToo bool) (resume func()) {
	t.Helper()
	programs := c.Webhooks()[:1]
	if consumerToo {
		programs = append(programs, c.Consumers()[0])
	}
	// Registered first, so that it runs once they are back.
	t.Cleanup(func() { cluster.Must(t, scene.AwaitAdmission(context.WithoutCancel(t.Context()), c)) })
	return cluster.Outage(t, programs...)
}
