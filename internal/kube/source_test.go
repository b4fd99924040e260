package kube

import (
	"bytes"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/esbnode/esbnode/examples"
	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/components/builtin"
)

func load(t *testing.T, file string) (viaKubernetes, direct []*assembly.Assembly, problem string) {
	t.Helper()
	loader, err := assembly.NewLoader(0, builtin.All()...)
	if err != nil {
		t.Fatal(err)
	}
	text, err := yaml.YAMLToJSON([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	var (
		object unstructured.Unstructured
		r      resource
	)
	if err := r.fill(&object, object.UnmarshalJSON(text)); err != nil {
		t.Fatal(err)
	}
	r.Namespace = "default"
	s := sourceOf(&r)
	if viaKubernetes, err = loader.Parse(sourceFile, s.text.Bytes(), r.Namespace); err != nil {
		return nil, nil, s.explain(err.Error())
	}
	if direct, err = loader.Parse("file", []byte(file), ""); err != nil {
		t.Fatal(err)
	}
	return viaKubernetes, direct, ""
}

const head = "apiVersion: esbnode.dev/v1\nkind: Assembly\nmetadata: {name: shop}\n"

func TestResourceIsTheSameAssemblyAsItsFile(t *testing.T) {
	awkward := head + `spec: {services: [{name: a, plugin: {name: p, config: {"k\n\"<": [590518626939830271, 53.7886918, "é\n", null, {}, []]}}}]}`
	for _, file := range []string{string(examples.Shop()), awkward} {
		viaKubernetes, direct, problem := load(t, file)
		if problem != "" || !bytes.Equal(viaKubernetes[0].Source, direct[0].Source) {
			t.Errorf("got %v %s\nwant %s", viaKubernetes, problem, direct[0].Source)
		}
	}
}

func TestProblemsNameTheField(t *testing.T) {
	for spec, want := range map[string]string{
		`spec: {services: [{name: a, http: {url: "http://a"}}, {name: b, http: {urll: "http://b"}}]}`: `spec.services[1].http.urll: `,
		`spec: {services: [{name: a, flow: [{transform: {jq: "{"}}]}]}`:                               `spec.services[0].flow[0].transform`,
		`spec: {services: [{name: a, http: {url: "http://a"}}, {name: a, http: {url: "http://b"}}]}`:  `spec.services[1]: the service default/a is already defined at spec.services[0]`,
		``: `spec: `,
	} {
		if _, _, problem := load(t, head+spec); !strings.Contains(problem, want) || strings.Contains(problem, sourceFile) {
			t.Errorf("%s\ngives %q, which should name %s", spec, problem, want)
		}
	}
}
