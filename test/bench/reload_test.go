package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podrig/podrig/pkg/sandbox"
	"github.com/podrig/podrig/test/cluster"
	"github.com/podrig/podrig/test/scene"
)

// contest is podrig, the direct writes and, if given, Reloader, each with a fleet in one cluster.
type contest struct{ podrig, direct, reloader *fleet }

func newContest(b *testing.B, n int) contest {
	c := reloading(b, sandbox.Replica{})
	all := contest{podrig: newFleet(b, c, byPodrig, n), direct: newFleet(b, c, byHand, n)}
	if *reloader != "" {
		all.reloader = newFleet(b, c, byReloader, n)
		startReloader(b, c, byReloader)
		// It has no readiness probe, and ignores what happens before it has listed.
		time.Sleep(size(5*time.Second, 10*time.Second))
	}
	quiesce(b, c)
	return all
}

// run interleaves the contest's arms with others. The series for Reloader is nil without it.
func (c contest) run(rounds, n, valueSize int, others ...func()) (podrig, peer *series) {
	podrig, podrigTurn := c.podrig.arm("podrig", n, valueSize)
	direct, directTurn := c.direct.arm("the two writes made directly", n, valueSize)
	turns := append([]func(){podrigTurn, directTurn}, others...)
	if c.reloader != nil {
		var turn func()
		peer, turn = c.reloader.arm("Reloader", n, valueSize)
		turns = append(turns, turn)
	}
	interleave(rounds, turns...)
	show(direct, podrig, peer)
	compare(podrig, direct, 0)
	return podrig, peer
}

func (c contest) showDefaults(b *testing.B, rounds, n int) {
	configure(b, c.podrig.cluster, "")
	time.Sleep(time.Second)
	s, turn := c.podrig.arm("podrig with its default settle and max-rollouts", n, 0)
	interleave(rounds, turn)
	show(s)
}

func BenchmarkReload(b *testing.B) {
	n := size(200, 10)
	c := newContest(b, n)
	bigger := newFleet(b, reloading(b, sandbox.Replica{}), byPodrig, size(2000, 20))
	quiesce(b, bigger.cluster)
	big, turn := bigger.arm(fmt.Sprint("podrig among ", len(bigger.rolled)), 1, 0)

	heading("From an edit of a ConfigMap until its Deployment is patched, among %d, median", n)
	podrig, peer := c.run(size(60, 3), 1, 0, turn)
	compare(podrig, peer, 0.5)
	show(big)
	compare(big, podrig, 1.3)
	for _, kib := range size([]int{100, 1023}, []int{1023}) {
		heading("The same with a ConfigMap of %d KiB", kib)
		podrig, peer = c.run(size(30, 1), 1, kib<<10)
		compare(podrig, peer, 0)
	}
	heading("The same with a small one again")
	c.showDefaults(b, size(5, 1), 1)
}

func BenchmarkBurst(b *testing.B) {
	n := size(200, 10)
	c := newContest(b, n)
	serial := newFleet(b, reloading(b, sandbox.Replica{Args: []string{"--discovery=off"}}), byPodrig, n)
	quiesce(b, serial.cluster)
	sendOneAtATime(b, serial.cluster)
	oneByOne, turn := serial.arm("podrig, sent one event at a time", n, 0)

	heading("From %d edits at once until the last Deployment is patched", n)
	podrig, peer := c.run(size(4, 1), n, 0, turn)
	show(oneByOne)
	compare(podrig, peer, 0.5)
	compare(oneByOne, peer, 0.5)
	c.showDefaults(b, 1, n)
}

// sendOneAtATime does as Knative's ApiServerSource does: it waits for each answer before it sends the next event.
func sendOneAtATime(b *testing.B, c *cluster.Cluster) {
	changes, err := c.Kube.CoreV1().ConfigMaps(byPodrig).Watch(b.Context(), metav1.ListOptions{})
	cluster.Must(b, err)
	go func() {
		for change := range changes.ResultChan() {
			if change.Type != watch.Modified {
				continue
			}
			source := change.Object.(*corev1.ConfigMap)
			// An event that is lost here shows as a Deployment that never rolls.
			_, _, _ = scene.Notify(b.Context(), c.Consumers()[0].Address.URL(), "update", "v1", "ConfigMap", source.Namespace, source.Name)
		}
	}()
}
