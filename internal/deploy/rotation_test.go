package deploy

import (
	"testing"
	"time"
)

func TestWhenAUnitIsDeployedAgain(t *testing.T) {
	old, half, bad, good := digest{1}, digest{2}, digest{3}, digest{4}
	w, now := watch{deployed: old}, time.Now()
	for i, look := range []struct {
		found         digest
		later         time.Duration
		due, isLogged bool
	}{
		{found: old},
		{found: half},
		{found: bad},
		{found: bad, due: true, isLogged: true},
		{found: bad},
		{found: bad, later: retryWait, due: true},
		{found: old},
		{found: bad},
		{found: bad, due: true, isLogged: true},
		{found: good},
		{found: good, due: true},
	} {
		now = now.Add(look.later)
		due := w.due(look.found, now)
		if logged := due && look.found == bad && w.refuse(now); due != look.due || logged != look.isLogged {
			t.Errorf("look %d: due is %t, and logged %t", i, due, logged)
		}
	}
}
