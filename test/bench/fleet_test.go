package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/podrig/podrig/pkg/apis/names"
	"github.com/podrig/podrig/pkg/sandbox"
	"github.com/podrig/podrig/pkg/sandbox/proc"
	"github.com/podrig/podrig/test/cluster"
)

// Who rolls a fleet, and the name of its namespace.
const (
	byPodrig   = "podrig"
	byReloader = "reloader"
	byHand     = "direct"
)

var optIn = map[string]map[string]string{byPodrig: {names.Reload: "auto"}, byReloader: {"reloader.stakater.com/auto": "true"}}

// reloading starts podrig with neither settle time nor budget, as Reloader has neither, and keeps it off the other arms.
func reloading(b *testing.B, webhook sandbox.Replica) *cluster.Cluster {
	c := cluster.New(b, cluster.Options{Install: true})
	configure(b, c, `settle: 0s, max-rollouts: "0",`)
	cluster.Program(b, "webhook")
	cluster.Program(b, "consumer")
	consumer, err := c.AddConsumer(b.Context(), sandbox.Replica{})
	cluster.Must(b, err)
	cluster.Must(b, consumer.Start(b.Context()))
	// In a cluster the kernel routes these calls. The sandbox's balancers would add a hop.
	webhook.Args = append(webhook.Args, "--drain=0", "--consumer-url="+consumer.Address.URL())
	cluster.Must(b, c.RouteWebhook(b.Context(), c.StartWebhook(b, webhook).Address))
	return c
}

func configure(b *testing.B, c *cluster.Cluster, settings string) {
	c.Apply(b, names.Namespace, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s exclude-namespaces: "%s,%s"}}`,
		names.Settings, settings, byReloader, byHand))
}

// startReloader watches one namespace, or all if it is empty.
func startReloader(b *testing.B, c *cluster.Cluster, namespace string) *proc.Process {
	cmd := c.Command(context.Background(), *reloader)
	cmd.Env = append(cmd.Env, "KUBERNETES_NAMESPACE="+namespace)
	return launch(b, cmd)
}

func deployment(name string, annotations map[string]string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "main", Image: "registry.example/app:1",
				EnvFrom: []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}},
			}}}},
		},
	}
}

// fleet is Deployments of zero replicas in one namespace, each with a ConfigMap of its own.
type fleet struct {
	b       *testing.B
	cluster *cluster.Cluster
	by      string
	// rolled has, for each Deployment, the times when a watch showed a new template.
	rolled []chan time.Time
	edits  int
}

func member(i int) string { return "app-" + strconv.Itoa(i) }

func newFleet(b *testing.B, c *cluster.Cluster, by string, n int) *fleet {
	f := &fleet{b: b, cluster: c, by: by, rolled: make([]chan time.Time, n)}
	c.Apply(b, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+by+"}}")
	each(b, n, 8, func(i int) error {
		f.rolled[i] = make(chan time.Time, 100)
		_, err1 := c.Kube.CoreV1().ConfigMaps(by).Create(b.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: member(i)}, Data: map[string]string{"VALUE": "0"}}, metav1.CreateOptions{})
		_, err2 := c.Kube.AppsV1().Deployments(by).Create(b.Context(), deployment(member(i), optIn[by]), metav1.CreateOptions{})
		return errors.Join(err1, err2)
	})
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Kube.AppsV1().RESTClient(), "deployments", by, fields.Everything()),
		ObjectType:    &appsv1.Deployment{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			now, d := time.Now(), after.(*appsv1.Deployment)
			if i, err := strconv.Atoi(strings.TrimPrefix(d.Name, "app-")); err == nil && !equality.Semantic.DeepEqual(before.(*appsv1.Deployment).Spec.Template, d.Spec.Template) {
				f.rolled[i] <- now
			}
		}},
	})
	go informer.RunWithContext(b.Context())
	cache.WaitFor(b.Context(), "", informer.HasSyncedChecker())
	return f
}

// quiesce returns once the cluster's programs have nothing left to do, so that one arm's aftermath isn't timed as another's.
func quiesce(b *testing.B, c *cluster.Cluster) {
	const window = 200 * time.Millisecond
	cluster.Within(b, 10*time.Minute, func() error {
		before := cpu(b, c.APIServer.Process())
		time.Sleep(window)
		if used := cpu(b, c.APIServer.Process()) - before; used > window/20 {
			return fmt.Errorf("the API server still uses %s in %s", used, window)
		}
		return nil
	})
}

// settingsText gives so many bytes that compress about as well as real settings do.
func settingsText(size int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 1)); text.Len() < size; {
		fmt.Fprintf(&text, "route-%d: {host: %x.example, weight: %d}\n", text.Len(), random.Uint32(), random.IntN(100))
	}
	return text.String()[:size]
}

// edit changes the next n ConfigMaps at once, and returns the time until the last Deployment is patched.
// Taking them in turn keeps podrig's flap breaker out of it.
func (f *fleet) edit(n, valueSize int) (ms float64) {
	first := f.edits
	f.edits += n
	value := strconv.Itoa(f.edits) + settingsText(valueSize)
	for i := range f.rolled {
		if len(f.rolled[i]) > 0 {
			f.b.Fatalf("%s rolled %s without a cause", f.by, member(i))
		}
	}
	patch, start := fmt.Appendf(nil, `{"data":{"VALUE":%q}}`, value), time.Now()
	each(f.b, n, 16, func(i int) error {
		name := member((first + i) % len(f.rolled))
		_, err := f.cluster.Kube.CoreV1().ConfigMaps(f.by).Patch(f.b.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil && f.by == byHand {
			_, err = f.cluster.Kube.AppsV1().Deployments(f.by).Patch(f.b.Context(), name, types.MergePatchType,
				fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"edit":"%d"}}}}}`, f.edits), metav1.PatchOptions{})
		}
		return err
	})
	for i := range n {
		select {
		case at := <-f.rolled[(first+i)%len(f.rolled)]:
			ms = max(ms, millis(at.Sub(start)))
		case <-time.After(sandbox.Patience):
			f.b.Fatalf("%s didn't roll %s", f.by, member((first+i)%len(f.rolled)))
		}
	}
	return ms
}

// arm returns a series, and the turn that adds one edit to it.
func (f *fleet) arm(name string, n, valueSize int) (*series, func()) {
	s := newSeries(name, "ms")
	return s, func() {
		s.add(f.edit(n, valueSize))
		quiesce(f.b, f.cluster)
	}
}
