package cli

import (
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
