package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantRun(t *testing.T, args string, wantCode int, parts ...string) string {
	t.Helper()
	out, code := Capture(t.Context(), strings.Fields(args)...)
	if code != wantCode {
		t.Errorf("podrig %s exits %d, want %d:\n%s", args, code, wantCode, out)
	}
	for _, part := range parts {
		if !strings.Contains(out, part) {
			t.Errorf("podrig %s doesn't say %q:\n%s", args, part, out)
		}
	}
	return out
}

// useKubeconfig keeps a test from the clusters of whoever runs it.
func useKubeconfig(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return path
}

// fakeCluster answers each path from objects. Other lists of built-in kinds are empty, and all else is missing.
func fakeCluster(t *testing.T, objects map[string]string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s changes the cluster", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		kind := map[string]string{
			"deployments": "apps/v1 Deployment", "statefulsets": "apps/v1 StatefulSet", "daemonsets": "apps/v1 DaemonSet", "cronjobs": "batch/v1 CronJob",
			"priorityclasses": "scheduling.k8s.io/v1 PriorityClass", "configmaps": "meta.k8s.io/v1 PartialObjectMetadata",
			"secrets": "meta.k8s.io/v1 PartialObjectMetadata", "namespaces": "meta.k8s.io/v1 PartialObjectMetadata",
		}[filepath.Base(r.URL.Path)]
		body, found := objects[r.URL.Path]
		if apiVersion, name, isList := strings.Cut(kind, " "); isList {
			body = `{"apiVersion": "` + apiVersion + `", "kind": "` + name + `List", "items": [` + body + `]}`
		} else if !found {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write([]byte(body))
	}))
	t.Cleanup(server.Close)
	config := `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + server.URL + `"}}]}`
	if err := os.WriteFile(useKubeconfig(t), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNoKubeconfigIsNamed(t *testing.T) {
	path := useKubeconfig(t)
	for args, code := range map[string]int{
		"status": 1, "wait cm/a": 1, "roll cm/a": 1, "detach --all": 1, "explain pod/a": 1, "doctor": 2, "doctor --fix --yes": 2,
	} {
		wantRun(t, args, code, "no cluster to ask", path+" doesn't exist")
	}
	if err := os.WriteFile(path, []byte(`{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c}}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	wantRun(t, "status", 1, path+" has no current context", "--context")
}

func TestBadUsagePointsToHelp(t *testing.T) {
	useKubeconfig(t)
	wantRun(t, "wait", 1, "configmap/NAME", "podrig wait --help")
	wantRun(t, "roll cm/a cm/b cm/c", 1, "one source or workload", "podrig roll --help")
	wantRun(t, "status deployment/a", 1, `takes no argument, and got "deployment/a"`, "podrig status --help")
	wantRun(t, "status --al", 1, "--al", "podrig status --help")
	wantRun(t, "doctor --fixx", 2, "podrig doctor --help")
	wantRun(t, "doctor fix", 2, "podrig doctor --help")
	wantRun(t, "demo plce", 1, "podrig demo --help")
	wantRun(t, "stauts", 1, "\n  status\n", "podrig --help")
	if out := wantRun(t, "status", 1); strings.Contains(out, "--help") {
		t.Errorf("a sound command line is blamed:\n%s", out)
	}
}

func TestHelpKeepsToTheCommand(t *testing.T) {
	for _, command := range []string{"", "demo", "version", "status", "doctor undo"} {
		if out := wantRun(t, command+" --help", 0); strings.Contains(out, "--tls-server-name") {
			t.Errorf("podrig %s --help lists every connection flag:\n%s", command, out)
		}
	}
	wantRun(t, "status --help", 0, "--all-namespaces", "--context", "podrig options")
	wantRun(t, "options", 0, "--tls-server-name", "--namespace")
}

func TestStatusRefusesANamespaceThatIsNotThere(t *testing.T) {
	fakeCluster(t, map[string]string{
		"/apis/podrig.dev/v1alpha1/placements": `{"apiVersion": "podrig.dev/v1alpha1", "kind": "PlacementList", "items": []}`,
	})
	wantRun(t, "status", 0, "No Placements")
	wantRun(t, "status -n shpo", 1, "there is no namespace shpo")
}

func TestWaitAndRollSayThatPodrigIsNotInstalled(t *testing.T) {
	const car = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "car", "namespace": "default", "annotations": {"podrig.dev/attach-to": "app=shop"}}}`
	objects := map[string]string{
		"/api/v1/namespaces/default/configmaps": car, "/api/v1/namespaces/default/configmaps/car": car,
		"/apis/apps/v1/namespaces/default/deployments": `{"metadata": {"name": "shop", "namespace": "default", "labels": {"app": "shop"}},
			"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}}`,
	}
	fakeCluster(t, objects)
	wantRun(t, "wait configmap/car --timeout=2s", 1, "podrig is not installed")
	wantRun(t, "roll configmap/car", 1, "podrig is not installed")

	// It runs on without config-podrig.
	objects["/apis/podrig.dev/v1alpha1"] = `{"apiVersion": "v1", "kind": "APIResourceList"}`
	wantRun(t, "wait configmap/car --timeout=0", 1, "timed out")
}

func TestWaitSaysWhyNothingWillHappen(t *testing.T) {
	const db = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db", "namespace": "default"}}`
	objects := map[string]string{"/api/v1/namespaces/default/configmaps": db, "/api/v1/namespaces/default/configmaps/db": db}
	fakeCluster(t, objects)
	wantRun(t, "wait configmap/db", 0, "rolls no workload", "podrig.dev/attach-to", "podrig.dev/reload")

	objects["/apis/podrig.dev/v1alpha1"] = `{"apiVersion": "v1", "kind": "APIResourceList"}`
	objects["/api/v1/namespaces/podrig-system/configmaps/config-podrig"] = `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"detached": "true"}}`
	objects["/apis/apps/v1/namespaces/default/deployments"] = `{"metadata": {"name": "shop", "namespace": "default", "annotations": {"podrig.dev/reload": "configmap/db"}},
		"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}}`
	wantRun(t, "wait configmap/db --timeout=0", 1, "detached is true")
}

func TestABadSettingOnTheClusterIsAWarning(t *testing.T) {
	fakeCluster(t, map[string]string{
		"/apis/podrig.dev/v1alpha1/placements": `{"apiVersion": "podrig.dev/v1alpha1", "kind": "PlacementList", "items": []}`,
		"/api/v1/namespaces/podrig-system/configmaps/config-podrig": `{"apiVersion": "v1", "kind": "ConfigMap",
			"metadata": {"name": "config-podrig", "namespace": "podrig-system"}, "data": {"pause": "true"}}`,
	})
	const warning = `Warning: ConfigMap config-podrig: unknown key "pause"`
	wantRun(t, "status", 0, warning)
	wantRun(t, "explain --live -o yaml -f ../../config/samples/attach-shipping.yaml", 0, warning, "kind: Deployment")
}
