//go:build kubernetes

package chart

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/cli"
	"github.com/esbnode/esbnode/internal/secure/securetest"
)

func TestMain(m *testing.M) {
	if os.Getenv("AS_ESBNODE") != "" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

func esbnode(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = []string{"AS_ESBNODE=1"}
	return cmd
}

// A node ignores a variable that it does not know, so a misspelt one would go unnoticed.
func TestEveryVariableIsAFlag(t *testing.T) {
	t.Parallel()
	known := map[string]bool{}
	for _, command := range []string{"run", "call"} { // the client commands run in the node's container too
		help, err := esbnode(t, command, "--help").Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z-]+)`).FindAllStringSubmatch(string(help), -1) {
			known["ESBNODE_"+strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_"))] = true
		}
	}
	var names []string
	render(t, everything(t)).get(`[node.env[].name | select(startswith("ESBNODE_"))]`, &names)
	for _, name := range names {
		if !known[name] {
			t.Errorf("%s is no flag's variable", name)
		}
	}
}

// A node that shows its certificate to Kafka has accepted its settings, and found each file where the chart mounts it.
func TestANodeStartsFromTheRenderedContainer(t *testing.T) {
	t.Parallel()
	certFile, keyFile := securetest.Certificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	kafka, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert})
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	// This is the API server and the receiver of traces, and never answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	r := render(t, everything(t), "--set=kafka.brokers="+kafka.Addr().String(), "--set=tracing.endpoint=http://"+silent.Addr().String())

	cert, key := read(t, certFile), read(t, keyFile)
	secrets := map[string]string{
		"esb-esbnode-tokens/admin": "a", "esb-esbnode-tokens/client": "c", "esb-esbnode-tokens/plugin": "p",
		"bus-tls/tls.crt": cert, "bus-tls/tls.key": key, "bus-tls/ca.crt": cert,
		"kafka-ca/roots.pem": cert, "kafka-user/user.crt": cert, "kafka-user/user.key": key,
		"kafka-login/username": "esb", "kafka-login/password": "sesame", "otlp/headers": "a=b",
		"metadata.name": "esb-esbnode-0", "status.podIP": "127.0.0.1",
	}
	root := t.TempDir()
	var files map[string]string
	r.get(`pod.volumes as $volumes | [node.volumeMounts[] as $mount | $volumes[] | select(.name == $mount.name).secret // empty
		| .secretName as $secret | .items[] | {"\($mount.mountPath)/\(.path)": "\($secret)/\(.key)"}] | add`, &files)
	for path, source := range files {
		write(t, root+path, secrets[source])
	}
	write(t, root+"/kubeconfig", fmt.Sprintf(
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: 'http://%s'}}]}", silent.Addr()))

	var args []string
	r.get(`node.args`, &args)
	node := esbnode(t, args...)
	node.Env = append(node.Env, "KUBECONFIG="+root+"/kubeconfig")
	var variables []struct{ Name, Value, Source string }
	r.get(`node.env | map(.source = (.valueFrom // {} | .fieldRef.fieldPath // (.secretKeyRef | "\(.name)/\(.key)")))`, &variables)
	for _, v := range variables {
		switch {
		case v.Value == "":
			v.Value = secrets[v.Source]
		case v.Value[0] == '/':
			v.Value = root + v.Value
		case strings.HasSuffix(v.Name, "_LISTEN"):
			v.Value = "127.0.0.1:0"
		}
		node.Env = append(node.Env, v.Name+"="+v.Value)
	}
	var log bytes.Buffer
	node.Stderr = &log
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = node.Wait()
		close(ended)
		_ = kafka.Close()
	}()
	conn, err := kafka.Accept()
	if err == nil {
		defer conn.Close()
		err = conn.(*tls.Conn).Handshake()
	}
	_ = node.Process.Kill()
	if <-ended; err != nil {
		t.Errorf("the node did not reach Kafka: %v\n%s", err, &log)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
