package dead

import (
	"maps"
	"strings"
	"testing"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func (l lab) wantCount(c *Census, want map[string]int) {
	l.Helper()
	got, err := c.Count(l.Context())
	if must(l.T, err); !maps.Equal(got, want) {
		l.Fatalf("counted %v, want %v", got, want)
	}
}

func TestCensusFollowsPutsAndRemovals(t *testing.T) {
	l := newLab(t)
	census := l.Census()
	l.wantCount(census, nil)
	for _, letter := range [][2]string{{"1", "a"}, {"2", "a"}, {"2", "a"}, {"3", "b"}} {
		must(t, l.Put(t.Context(), &esbnodev1.DeadLetter{Id: letter[0], Service: letter[1]}, nil))
	}
	l.wantCount(census, map[string]int{"a": 2, "b": 1})
	must(t, l.Remove(t.Context(), "1", "3", "never there"))
	l.wantCount(census, map[string]int{"a": 1})
	l.wantCount(l.Census(), map[string]int{"a": 1})
}

func TestCensusIsExactAgainOnceThereIsRoom(t *testing.T) {
	l := newLab(t)
	l.maxMatches = 6
	ids := strings.Split("abcdefghijklmnopqrst", "")
	l.put(ids...)
	census := l.Census()
	l.wantCount(census, map[string]int{"": 6})
	must(t, l.Remove(t.Context(), ids[1:19]...))
	l.wantCount(census, map[string]int{"": 2})
	l.wantCount(l.Census(), map[string]int{"": 2})
}
