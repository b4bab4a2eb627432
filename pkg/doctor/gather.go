package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podrig/podrig/pkg/doctor/diagnose"
)

// gatherer fills a Snapshot. Every list is a consistent read: a stale one could lack a Service.
type gatherer struct {
	*Doctor
	mu sync.Mutex
	s  *diagnose.Snapshot
}

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

func (d *Doctor) gather(ctx context.Context) (*diagnose.Snapshot, error) {
	g := &gatherer{Doctor: d, s: &diagnose.Snapshot{
		Reads:       map[diagnose.Source]error{},
		Namespaces:  map[string]*corev1.Namespace{},
		Services:    map[types.NamespacedName]*corev1.Service{},
		Slices:      map[types.NamespacedName][]*discoveryv1.EndpointSlice{},
		Conversions: map[string]string{},
	}}
	s := g.s

	// The long lists overlap with the dry runs, which don't need them.
	var long sync.WaitGroup
	defer long.Wait()
	long.Go(func() {
		g.read(ctx, diagnose.Deployments, diagnose.StatefulSets, diagnose.DaemonSets, diagnose.Events)
	})
	g.read(ctx, diagnose.MutatingConfigurations, diagnose.ValidatingConfigurations, diagnose.Namespaces,
		diagnose.Services, diagnose.EndpointSlices, diagnose.CRDs, diagnose.APIServices)

	g.mu.Lock()
	mutating, validating := s.Reads[diagnose.MutatingConfigurations], s.Reads[diagnose.ValidatingConfigurations]
	runs, conversions := diagnose.PlanDryRuns(s, s.Entries(), d.home), s.ConversionReads()
	s.Now = time.Now().Add(time.Duration(d.skew.Load()))
	suspect := s.Suspect()
	g.mu.Unlock()
	if mutating != nil && validating != nil {
		return nil, fmt.Errorf("can't list the webhook configurations at %s: %w", d.server, mutating)
	}
	readRest := sync.OnceFunc(func() {
		g.read(ctx, diagnose.ReplicaSets, diagnose.ReplicationControllers, diagnose.Jobs, diagnose.CronJobs, diagnose.Pods)
	})
	if suspect {
		long.Go(readRest)
	}
	long.Go(func() { g.readThrough(ctx, conversions) })
	d.dryRun(ctx, runs)
	long.Wait()

	if s.DryRuns = runs; !suspect && s.Suspect() {
		readRest()
	}
	return s, nil
}

// read lists the sources all at once, and records how each went.
func (g *gatherer) read(ctx context.Context, sources ...diagnose.Source) {
	var all sync.WaitGroup
	for _, source := range sources {
		all.Go(func() {
			list, err := g.list(ctx, source)
			g.mu.Lock()
			defer g.mu.Unlock()
			if err == nil {
				err = meta.EachListItem(list, g.keep)
			}
			g.s.Reads[source] = err
		})
	}
	all.Wait()
}

func (g *gatherer) list(ctx context.Context, source diagnose.Source) (runtime.Object, error) {
	request := g.kube.CoreV1().RESTClient()
	switch source {
	case diagnose.APIServices:
		return g.dynamic.Resource(apiServices).List(ctx, metav1.ListOptions{})
	case diagnose.CRDs:
		return g.crds.CustomResourceDefinitions().List(ctx, metav1.ListOptions{})
	case diagnose.Events:
		return g.kube.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	case diagnose.Pods:
		return g.listDesertedPods(ctx)
	case diagnose.MutatingConfigurations, diagnose.ValidatingConfigurations:
		request = g.kube.AdmissionregistrationV1().RESTClient()
	case diagnose.EndpointSlices:
		request = g.kube.DiscoveryV1().RESTClient()
	case diagnose.Deployments, diagnose.StatefulSets, diagnose.DaemonSets, diagnose.ReplicaSets:
		request = g.kube.AppsV1().RESTClient()
	case diagnose.Jobs, diagnose.CronJobs:
		request = g.kube.BatchV1().RESTClient()
	}
	return request.Get().Resource(string(source)).Do(ctx).Get()
}

// listDesertedPods looks for a backend that no known workload runs, where its Service used to be.
func (g *gatherer) listDesertedPods(ctx context.Context) (runtime.Object, error) {
	g.mu.Lock()
	namespaces := g.s.DesertedNamespaces()
	g.mu.Unlock()
	lists, errs := make([]*corev1.PodList, len(namespaces)), make([]error, len(namespaces))
	inParallel(len(namespaces), func(i int) {
		lists[i], errs[i] = g.kube.CoreV1().Pods(namespaces[i]).List(ctx, metav1.ListOptions{})
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	all := &corev1.PodList{}
	for _, list := range lists {
		all.Items = append(all.Items, list.Items...)
	}
	return all, nil
}

func (g *gatherer) keep(object runtime.Object) error {
	s := g.s
	switch o := object.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		s.Configurations = append(s.Configurations, diagnose.NewMutating(o))
	case *admissionv1.ValidatingWebhookConfiguration:
		s.Configurations = append(s.Configurations, diagnose.NewValidating(o))
	case *corev1.Namespace:
		s.Namespaces[o.Name] = o
	case *corev1.Service:
		s.Services[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = o
	case *discoveryv1.EndpointSlice:
		service := types.NamespacedName{Namespace: o.Namespace, Name: o.Labels[discoveryv1.LabelServiceName]}
		s.Slices[service] = append(s.Slices[service], o)
	case *corev1.Event:
		s.Events = append(s.Events, *o)
	case *apiextensionsv1.CustomResourceDefinition:
		s.CRDs = append(s.CRDs, *o)
	case *unstructured.Unstructured:
		var api diagnose.APIService
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &api); err != nil {
			return err
		}
		s.APIServices = append(s.APIServices, api)
	default:
		s.Workloads = append(s.Workloads, diagnose.NewWorkload(o))
	}
	return nil
}

var conversionFailure = regexp.MustCompile(`conversion webhook for .*? failed: (.+)`)

// readThrough makes the API server call each conversion webhook that has an object to convert.
func (g *gatherer) readThrough(ctx context.Context, reads map[string]schema.GroupVersionResource) {
	var all sync.WaitGroup
	for backend, r := range reads {
		all.Go(func() {
			err := g.kube.Discovery().RESTClient().Get().AbsPath("apis", r.Group, r.Version, r.Resource).
				SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").
				Param("limit", "1").MaxRetries(0).Do(ctx).Error()
			if m := conversionFailure.FindStringSubmatch(fmt.Sprint(err)); m != nil {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.s.Conversions[backend] = m[1]
			}
		})
	}
	all.Wait()
}

func (d *Doctor) dryRun(ctx context.Context, runs []*diagnose.DryRun) {
	inParallel(len(runs), func(i int) {
		run := runs[i]
		_, run.Err = d.dynamic.Resource(run.Resource).Namespace(run.Object.GetNamespace()).
			Create(ctx, run.Object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: diagnose.FieldManager})
	})
}

func inParallel(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // do keeps its own errors, so that one failure stops nothing else
}
