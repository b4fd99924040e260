//go:build kubernetes

// Package chart tests the Helm chart. It needs helm, and cluster_test.go also the cluster of KUBECONFIG.
package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/itchyny/gojq"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const chartDir = "../../deploy/helm/esbnode"

// shorthands are known to every query.
const shorthands = `
def the($kind; $name): first(.[] | select(.kind == $kind and .metadata.name == $name)) // error("no \($kind) \($name)");
def all($kind): .[] | select(.kind == $kind);
def set: all("StatefulSet");
def pod: set.spec.template.spec;
def node: pod.containers[0];
def variables: .env | map({key: .name, value: (.value // .valueFrom)}) | from_entries;
def pods: (.[].spec.template // empty), all("Pod");
def hook: .metadata.annotations["helm.sh/hook"];
`

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func everything(t *testing.T) string { return read(t, "everything.yaml") }

// run returns a program's output, or its complaint as the error.
func run(stdin, program string, args ...string) (string, error) {
	var out, complaint bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &complaint
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, &complaint)
	}
	return out.String(), nil
}

func template(release, values string, flags ...string) (string, error) {
	return run(values, "helm", append([]string{"template", release, chartDir, "--namespace=bus", "--values=-"}, flags...)...)
}

// rendered is the chart's objects.
type rendered struct {
	t       *testing.T
	objects []any
}

func render(t *testing.T, values string, flags ...string) rendered {
	t.Helper()
	return renderAs(t, "esb", values, flags...)
}

func renderAs(t *testing.T, release, values string, flags ...string) rendered {
	t.Helper()
	text, err := template(release, values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	r := rendered{t: t}
	for documents := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object any
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			t.Fatal(err)
		} else if object != nil {
			r.objects = append(r.objects, object)
		}
	}
}

// get decodes the first result of a jq program on the list of objects.
func (r rendered) get(program string, into any) {
	r.t.Helper()
	query, err := gojq.Parse(shorthands + program)
	if err != nil {
		r.t.Fatalf("%s: %v", program, err)
	}
	result, found := query.Run(r.objects).Next()
	if _, failed := result.(error); failed || !found {
		r.t.Fatalf("%s has no result: %v", program, result)
	}
	text, err := json.Marshal(result)
	if err := errors.Join(err, json.Unmarshal(text, into)); err != nil {
		r.t.Fatalf("%s: %v", program, err)
	}
}

// expect compares a program's result with the given YAML.
func (r rendered) expect(program, want string) {
	r.t.Helper()
	var got, wanted any
	r.get(program, &got)
	if err := yaml.Unmarshal([]byte(want), &wanted); err != nil {
		r.t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", program, diff)
	}
}

func (r rendered) json(program string) string {
	r.t.Helper()
	var text json.RawMessage
	r.get(program, &text)
	return string(text)
}
