//go:build kubernetes

package kubernetes

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	chart   = "../../deploy/helm/esbnode"
	example = "../../examples/kubernetes/"
	// nodes names the StatefulSet and the Service, and starts the names of the pods.
	nodes        = "esb-esbnode"
	nodeSelector = "app.kubernetes.io/instance=esb,app.kubernetes.io/component=node"
	// patience bounds each command and each wait.
	patience = 4 * time.Minute
)

// release is one installation of the chart, named esb, in a namespace of its own.
type release struct {
	*testing.T
	namespace                 string
	registry, tag, pullPolicy string
}

// install uses the example's values. Call it before t.Parallel, since two first releases would both claim the CRD.
func install(t *testing.T, flags ...string) *release {
	t.Helper()
	setting := func(name string) string {
		if os.Getenv(name) == "" {
			t.Fatalf("%s is not set; see doc.go, or run: make test-kubernetes", name)
		}
		return os.Getenv(name)
	}
	brokers := setting("ESBNODE_TEST_KAFKA")
	r := &release{
		T: t, namespace: "esbnode-test-" + strings.ToLower(rand.Text()[:8]),
		registry: setting("ESBNODE_TEST_REGISTRY"), tag: setting("ESBNODE_TEST_TAG"), pullPolicy: setting("ESBNODE_TEST_PULL_POLICY"),
	}
	r.kubectl("create", "namespace", r.namespace)
	t.Cleanup(r.remove)
	r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.helm(append([]string{
		"install", "esb", chart, "--timeout", patience.String(), "--values", example + "values.yaml",
		"--set-string", "image.repository=" + r.registry + "/esbnode,image.tag=" + r.tag + ",image.pullPolicy=" + r.pullPolicy,
		"--set", "plugins[0].image=" + r.image("restock"),
		"--set", "kafka.brokers={" + brokers + "}",
		"--set", "resources.requests.cpu=20m,resources.requests.memory=64Mi", // all the tests' pods fit one small machine
	}, flags...)...)
	return r
}

func (r *release) image(name string) string { return r.registry + "/" + name + ":" + r.tag }

func pod(ordinal int) string { return fmt.Sprintf("%s-%d", nodes, ordinal) }

func (r *release) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, program, append([]string{"--namespace", r.namespace}, args...)...)
}

// try returns the program's output, and its complaints in the error.
func (r *release) try(input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience+time.Minute)
	defer cancel()
	var complaints bytes.Buffer
	cmd := r.command(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, &complaints)
	}
	return strings.TrimSpace(string(output)), err
}

func (r *release) must(output string, err error) string {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	return output
}

func (r *release) kubectl(args ...string) string {
	r.Helper()
	return r.must(r.try("", "kubectl", args...))
}

func (r *release) helm(args ...string) {
	r.Helper()
	r.must(r.try("", "helm", args...))
}

func (r *release) apply(manifest string) {
	r.Helper()
	r.must(r.try(manifest, "kubectl", "apply", "--filename", "-"))
}

// esbnode runs the command in the first node's container.
func (r *release) esbnode(input string, args ...string) (string, error) {
	return r.try(input, "kubectl", append([]string{"exec", "--stdin", pod(0), "--", "/esbnode"}, args...)...)
}

// proxy is the API server's path to a "pods/NAME:PORT" or a "services/NAME:PORT".
func (r *release) proxy(target, path string) string {
	return "/api/v1/namespaces/" + r.namespace + "/" + target + "/proxy" + path
}

func (r *release) post(target, path, body string) (string, error) {
	return r.try(body, "kubectl", "create", "--raw", r.proxy(target, path), "--filename", "-")
}

func (r *release) read(path string) string {
	r.Helper()
	content, err := os.ReadFile(path)
	return r.must(string(content), err)
}

func decode[T any](r *release, text string) (value T) {
	r.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		r.Fatalf("%v in: %s", err, text)
	}
	return value
}

// await returns once check no longer says what is amiss.
func (r *release) await(check func() error) {
	r.Helper()
	deadline := time.Now().Add(patience / 2)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// awaitNodes returns the pods' UIDs, once there are just that many, and all are ready and up to date.
func (r *release) awaitNodes(count int) (uids []string) {
	r.Helper()
	r.kubectl("rollout", "status", "statefulset/"+nodes, "--timeout", patience.String())
	r.await(func() error {
		const readyUID = `jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}:{.metadata.uid} {end}`
		pods := strings.Fields(r.kubectl("get", "pods", "--selector", nodeSelector, "--output", readyUID))
		uids = nil
		for _, state := range pods {
			if uid, ready := strings.CutPrefix(state, "True:"); ready {
				uids = append(uids, uid)
			}
		}
		if len(pods) != count || len(uids) != count {
			return fmt.Errorf("%d of %d pods are ready, and there should be %d", len(uids), len(pods), count)
		}
		return nil
	})
	return uids
}

// upgrade leaves the waiting to awaitNodes.
func (r *release) upgrade(flags ...string) {
	r.Helper()
	r.helm(append([]string{"upgrade", "esb", chart, "--reuse-values", "--timeout", patience.String()}, flags...)...)
}

// replaceNodes makes an upgrade that must leave none of the present pods.
func (r *release) replaceNodes(count int, flags ...string) {
	r.Helper()
	before := r.awaitNodes(count)
	r.upgrade(flags...)
	for _, uid := range r.awaitNodes(count) {
		if slices.Contains(before, uid) {
			r.Fatalf("the upgrade has not replaced the pod %s", uid)
		}
	}
}

// tokens returns those of the admin, of clients and of plugins.
func (r *release) tokens() (tokens []string) {
	r.Helper()
	secret := decode[struct{ Data map[string][]byte }](r, r.kubectl("get", "secret", nodes+"-tokens", "--output", "json"))
	for _, role := range []string{"admin", "client", "plugin"} {
		token := strings.TrimSpace(string(secret.Data[role]))
		if token == "" {
			r.Fatalf("there is no %s token", role)
		}
		tokens = append(tokens, token)
	}
	return tokens
}

// deploy applies a file of Assembly resources, and returns once they are ready.
func (r *release) deploy(path string) {
	r.Helper()
	r.kubectl("apply", "--filename", path)
	r.kubectl("wait", "--filename", path, "--for", "condition=Ready", "--timeout", patience.String())
}

// remove needs no working release, since it also follows a failure.
func (r *release) remove() {
	if r.Failed() {
		r.describe()
	}
	r.kubectl("delete", "namespace", r.namespace, "--ignore-not-found", "--wait=false")
	assemblies, _ := r.try("", "kubectl", "get", "assemblies", "--output", "name") // there may be no CRD
	for name := range strings.FieldsSeq(assemblies) {
		// Deleted first, so that no node can put the finalizer back. It may be gone by the second step.
		_, _ = r.try("", "kubectl", "delete", name, "--wait=false")
		_, _ = r.try("", "kubectl", "patch", name, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
	}
}

func (r *release) describe() {
	show := func(args ...string) {
		if output, err := r.try("", "kubectl", args...); err != nil {
			r.Log(err)
		} else {
			r.Logf("kubectl %s\n%s", strings.Join(args, " "), output)
		}
	}
	show("get", "pods,assemblies", "--output", "wide")
	show("get", "events", "--sort-by", ".lastTimestamp")
	restarts, _ := r.try("", "kubectl", "get", "pods", "--output",
		`jsonpath={range .items[*]}{.metadata.name}:{.status.containerStatuses[0].restartCount} {end}`)
	for entry := range strings.FieldsSeq(restarts) {
		name, count, _ := strings.Cut(entry, ":")
		show("logs", name, "--all-containers", "--tail", "100")
		if count != "0" && count != "" {
			show("logs", name, "--previous", "--limit-bytes", "20000")
		}
	}
}
