package deploy

import (
	"fmt"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestEverySpellingOfASecretIsRedacted(t *testing.T) {
	failure := nmr.Errorf("denied", `a b/"c in a+b%%2F%%22c, a%%20b%%2F%%22c and "a b/\"c", but not a b`)
	failure.Detail, failure.Reply = []byte(`{"key": "a b/\"c"}`), &nmr.Message{Body: []byte(`a b/"c`)}
	got := nmr.AsFailure(spellings([]string{`b/"c`, `a b/"c`}).redact(failure))
	if text := fmt.Sprint(got.Message, got.Detail, got.Reply); text != `[secret] in [secret], [secret] and "[secret]", but not a b[] <nil>` {
		t.Errorf("got %s", text)
	}
}
