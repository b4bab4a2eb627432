package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/podrig/podrig/pkg/sandbox"
)

// Webhooks returns the webhook's replicas, running or not, oldest first.
func (c *Cluster) Webhooks() []*sandbox.Program { return c.WebhookService.Replicas() }

// Consumers returns the consumer's replicas, running or not, oldest first.
func (c *Cluster) Consumers() []*sandbox.Program { return c.ConsumerService.Replicas() }

// StartWebhook starts one more replica, which runs until the test ends.
func (c *Cluster) StartWebhook(t testing.TB, replica sandbox.Replica) *sandbox.Program {
	t.Helper()
	return startReplica(t, "webhook", c.AddWebhook, replica)
}

// StartConsumer starts one more replica, which runs until the test ends.
func (c *Cluster) StartConsumer(t testing.TB, replica sandbox.Replica) *sandbox.Program {
	t.Helper()
	return startReplica(t, "consumer", c.AddConsumer, replica)
}

func startReplica(t testing.TB, name string, add func(context.Context, sandbox.Replica) (*sandbox.Program, error), replica sandbox.Replica) *sandbox.Program {
	t.Helper()
	Program(t, name)
	p, err := add(t.Context(), replica)
	Must(t, err)
	// Gracefully, so that a leader hands over at once. Tests of the exit itself call Stop themselves.
	t.Cleanup(func() { _ = p.Stop() })
	Must(t, p.Start(t.Context()))
	return p
}

// Outage kills the programs until resume, or the end of the test.
func Outage(t testing.TB, programs ...*sandbox.Program) (resume func()) {
	for _, p := range programs {
		p.Kill()
	}
	resume = func() {
		for _, p := range programs {
			Must(t, p.Start(context.WithoutCancel(t.Context())))
		}
	}
	t.Cleanup(resume)
	return resume
}

// AccountKubeconfig returns a kubeconfig file for an existing ServiceAccount.
func (c *Cluster) AccountKubeconfig(t testing.TB, namespace, account string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, c.WriteAccountKubeconfig(t.Context(), path, namespace, account, ""))
	return path
}

// Middleware sits in a proxy. It may answer a request itself, or hand it to next any number of times.
type Middleware func(w http.ResponseWriter, r *http.Request, next http.Handler)

// APIProxy returns a URL for Replica.APIServer or --server. Callers keep their own credentials.
func (c *Cluster) APIProxy(t testing.TB, middleware Middleware) string {
	t.Helper()
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	Must(t, err)
	certificate, err := c.Certificate()
	Must(t, err)
	server := proxy(t, c.Config.Host, transport, middleware)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, true
	server.StartTLS()
	return server.URL
}

// ConsumerProxy returns a URL for the webhook's --consumer-url.
func (c *Cluster) ConsumerProxy(t testing.TB, middleware Middleware) string {
	t.Helper()
	// A connection for each event, so that events spread over the consumers.
	server := proxy(t, c.ConsumerService.Address.URL(), &http.Transport{DisableKeepAlives: true}, middleware)
	server.Start()
	return server.URL
}

func proxy(t testing.TB, target string, transport http.RoundTripper, middleware Middleware) *httptest.Server {
	t.Helper()
	to, err := url.Parse(target)
	Must(t, err)
	quiet := log.New(io.Discard, "", 0)
	next := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { middleware(w, r, next) }))
	server.Config.ErrorLog = quiet
	// Unlike the test server's own Close, this doesn't wait for watches to end.
	t.Cleanup(func() { _ = server.Config.Close() })
	return server
}
