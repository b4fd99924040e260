package deploy

import (
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestEverySpellingOfASecretIsRedacted(t *testing.T) {
	failure := nmr.Errorf("denied", `a b/"c in a+b%%2F%%22c, a%%20b%%2F%%22c and "a b/\"c", but not a b`)
	failure.Detail, failure.Reply = []byte(`{"key": "a b/\"c"}`), &nmr.Message{Body: []byte(`a b/"c`)}
	got := nmr.AsFailure(spellings([]string{`b/"c`, `a b/"c`}).redact(failure))
	if want := `[secret] in [secret], [secret] and "[secret]", but not a b`; got.Message != want {
		t.Errorf("got %s, want %s", got.Message, want)
	}
	if len(got.Detail) > 0 || got.Reply != nil {
		t.Errorf("the detail %q or the reply %v was kept", got.Detail, got.Reply)
	}
}
