//go:build kubernetes

package kube_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// TestMain lends the cluster of KUBECONFIG the chart's definition of Assembly, if it has none.
func TestMain(m *testing.M) {
	const definition = "crd/assemblies.esbnode.dev"
	must := func(output string, err error) string {
		if err != nil {
			panic(output + err.Error())
		}
		return output
	}
	if os.Getenv("KUBECONFIG") == "" {
		panic("set KUBECONFIG to the cluster to test on")
	}
	if must(run("", "kubectl", "get", definition, "--ignore-not-found")) == "" {
		must(run(must(run("", "helm", "template", "../../deploy/helm/esbnode", "-s", "templates/crd.yaml")), "kubectl", "create", "-f", "-"))
		defer func() { must(run("", "kubectl", "delete", definition)) }()
		must(run("", "kubectl", "wait", "--for=condition=Established", definition))
	}
	m.Run()
}

func run(input string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), nodetest.Patience)
	defer cancel()
	cmd, complaint := exec.CommandContext(ctx, command[0], command[1:]...), &strings.Builder{}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), complaint
	output, err := cmd.Output()
	if err != nil {
		return complaint.String(), err
	}
	return string(output), nil
}

// rig is nodes in this process that watch a namespace of their own. Their probes answer with their notes.
type rig struct {
	*nodetest.Cluster
	t         *testing.T
	namespace string
	links     map[string]*link
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, namespace: "esbnode-test-" + strings.ToLower(nmr.DeriveID(nmr.NewID())[:8]), links: map[string]*link{}}
	r.kubectl("", "create", "namespace", r.namespace)
	t.Cleanup(func() {
		_, _ = run("", "kubectl", "-n", r.namespace, "patch", "assembly", "app", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		r.kubectl("", "delete", "namespace", r.namespace, "--wait=false")
	})
	r.Cluster = nodetest.New(t).Provide(func(_ context.Context, at nodetest.Place, _ *nmr.Exchange) (*nmr.Message, error) {
		return &nmr.Message{Body: []byte(at.Note)}, nil
	})
	r.Config.Kubernetes.Namespaces = []string{r.namespace}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(ids ...string) *rig {
	for _, id := range ids {
		r.Config.Kubernetes.Cluster = r.link(id)
		r.Start(id)
	}
	return r
}

func (r *rig) kubectl(input string, args ...string) string {
	r.t.Helper()
	output, err := run(input, append([]string{"kubectl", "-n", r.namespace}, args...)...)
	if err != nil {
		r.t.Fatalf("kubectl %v: %v: %s", args, err, output)
	}
	return output
}

func (r *rig) apply(document string) { r.kubectl(document, "apply", "-f", "-") }

func (r *rig) events() string {
	return r.kubectl("", "get", "events", "--field-selector=involvedObject.kind=Assembly,involvedObject.name=app",
		"-o", `jsonpath={range .items[*]}{.type} {.reason}{"\n"}{end}`)
}

// awaitStatus waits until the status has all the texts.
func (r *rig) awaitStatus(texts ...string) {
	r.t.Helper()
	const form = "{.status.conditions[0].status} {.status.conditions[0].reason} generation {.status.observedGeneration} " +
		"revision {.status.revision}: {.status.conditions[0].message}"
	for giveUp := time.Now().Add(nodetest.Patience); ; time.Sleep(200 * time.Millisecond) {
		status, found := r.kubectl("", "get", "assembly", "app", "-o", "jsonpath="+form), 0
		for _, text := range texts {
			found += min(strings.Count(status, text), 1)
		}
		if found == len(texts) {
			return
		} else if time.Now().After(giveUp) {
			r.t.Fatalf("the status is %q, and lacks some of %q", status, texts)
		}
	}
}

// link is one node's way to the API server, which a test can cut.
type link struct {
	kubeconfig
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

type kubeconfig = clientcmd.ClientConfig

func (r *rig) link(node string) *link {
	if r.links[node] == nil {
		r.links[node] = &link{kubeconfig: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)}
	}
	return r.links[node]
}

func (l *link) ClientConfig() (*rest.Config, error) {
	config, err := l.kubeconfig.ClientConfig()
	if err == nil {
		config.Dial = l.dial
	}
	return config, err
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("the link is cut")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		l.conns = append(l.conns, conn)
	}
	return conn, err
}

func (l *link) cut(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.down, l.conns = down, nil
}
