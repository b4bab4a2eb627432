package scene

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podrig/podrig/test/cluster"
)

// Do sends a request and reads the whole reply.
func Do(request *http.Request) (code int, body string, err error) {
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}

// Notify posts what an ApiServerSource in Reference mode does.
func Notify(ctx context.Context, url, verb, apiVersion, kind, namespace, name string) (code int, body string, err error) {
	request, err := Notification(ctx, url, verb, apiVersion, kind, namespace, name)
	if err != nil {
		return 0, "", err
	}
	return Do(request)
}

// Notification is the request that Notify sends.
func Notification(ctx context.Context, url, verb, apiVersion, kind, namespace, name string) (*http.Request, error) {
	data := fmt.Sprintf(`{"kind":%q,"namespace":%q,"name":%q,"apiVersion":%q}`, kind, namespace, name, apiVersion)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(data))
	if err != nil {
		return nil, err
	}
	for header, value := range map[string]string{
		"Content-Type": "application/json", "Ce-Specversion": "1.0", "Ce-Id": "1", "Ce-Source": "https://kubernetes.default",
		"Ce-Type": "dev.knative.apiserver.ref." + verb, "Ce-Apiversion": apiVersion, "Ce-Kind": kind, "Ce-Namespace": namespace, "Ce-Name": name,
	} {
		request.Header.Set(header, value)
	}
	return request, nil
}

// Event waits for an Event on the named object whose message has all the words.
func (s *Scene) Event(name, reason string, words ...string) {
	s.T.Helper()
	AwaitEvent(s.T, s.C, s.NS, name, reason, words...)
}

// AwaitEvent is Event in any namespace.
func AwaitEvent(t *testing.T, c *cluster.Cluster, namespace, name, reason string, words ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		events, err := c.Kube.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		if err != nil {
			return err
		}
		var seen []string
		for _, e := range events.Items {
			if e.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.Message, word) }) {
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("%s has no Event %s with %q, only %q", name, reason, words, seen)
	})
}

// Contains fails the test unless text has each of the words.
func Contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in:\n%s", word, text)
		}
	}
}
