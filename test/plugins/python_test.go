//go:build unix && tools

package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/examples"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// python is an interpreter that has the SDK.
var python string

func init() {
	find := exec.Command("../../scripts/python", "-c", "import esbnode, sys; print(sys.executable)")
	find.Stderr = os.Stderr
	output, err := find.Output()
	if err != nil {
		panic(fmt.Sprintf("the tests need Python 3.11 or later, with the SDK: scripts/python: %v", err))
	}
	script, err := filepath.Abs("puppet/puppet.py")
	if err != nil {
		panic(err)
	}
	python = strings.TrimSpace(string(output))
	puppets["python"] = []string{python, script}
}

func TestThePythonExample(t *testing.T) {
	// The node runs the file itself, by its first line.
	t.Setenv("PATH", filepath.Dir(python)+":"+os.Getenv("PATH"))
	dir, err := filepath.Abs("../../examples/plugins/discount")
	must(t, err)
	source, err := os.ReadFile(filepath.Join(dir, "discount.yaml"))
	must(t, err)
	r := newRig(t, dir)
	r.Start("a", "b", "c").Apply("a", string(examples.Shop())+"---\n"+string(source))
	order := func(body string) (*nmr.Message, error) {
		return r.Node("a").Channel().Call(t.Context(), nmr.Address{Name: "default/discount"}, &nmr.Message{Body: []byte(body)})
	}
	reply, err := order(`{"sku": "tea", "count": 4}`)
	must(t, err)
	equal(t, "the reply", string(reply.Body), `{"count":4,"sku":"tea","totalCents":1350}`)
	_, err = order(`{"sku": "tea"}`)
	failsWith(t, err, "too-few")
	equal(t, "the kind", nmr.AsFailure(err).Kind, nmr.KindFault)
}
