package routing_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// curve is the cost of a failure at each size of cluster.
type curve struct {
	latency   time.Duration
	staggered bool
	costs     []cost
}

type plot struct {
	title string
	ticks []float64
	scale func(float64) float64
	limit float64
	lines []line
}

type line struct {
	label, colour string
	dashed        bool
	values        []float64
}

func (c curve) line(label, colour string, value func(cost) float64) line {
	l := line{label: label + "simultaneous", colour: colour, dashed: c.staggered}
	if c.staggered {
		l.label = label + "staggered"
	}
	for _, cost := range c.costs {
		l.values = append(l.values, value(cost))
	}
	return l
}

func writePlots(t *testing.T, dir string, sizes []int, curves []curve) {
	notices := plot{
		title: "Notices per failure (both axes logarithmic)",
		ticks: []float64{1, 2, 5, 10, 20, 50, 100, 200},
		scale: math.Log,
		limit: maxNotices,
	}
	delay := plot{
		title: "Seconds of delay beyond flooding's (the same at any latency)",
		ticks: []float64{0, 0.1, 0.2, 0.3, 0.4},
		scale: func(y float64) float64 { return y },
		limit: maxExtraDelay,
	}
	const blue, orange, grey = "#0072b2", "#d55e00", "#777777"
	for _, c := range curves {
		sent, label := func(c cost) float64 { return c.notices }, fmt.Sprint(c.latency.Milliseconds(), " ms, ")
		switch c.latency {
		case 2 * ms:
			notices.lines = append(notices.lines, c.line(label, blue, sent))
		case 20 * ms:
			notices.lines = append(notices.lines, c.line(label, orange, sent),
				c.line("flooding, "+label, grey, func(c cost) float64 { return c.flooding }))
			delay.lines = append(delay.lines, c.line("", orange, func(c cost) float64 { return c.extraDelay }))
		}
	}
	for name, p := range map[string]plot{"failure-notices.svg": notices, "failure-delay.svg": delay} {
		if err := os.WriteFile(filepath.Join(dir, name), p.svg(sizes), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func (p plot) svg(sizes []int) []byte {
	const left, right, top, bottom = 50.0, 510.0, 45.0, 315.0
	x := func(nodes int) float64 {
		least, most := float64(sizes[0]), float64(sizes[len(sizes)-1])
		return left + (right-left)*math.Log(float64(nodes)/least)/math.Log(most/least)
	}
	y := func(value float64) float64 {
		least, most := p.scale(p.ticks[0]), p.scale(p.ticks[len(p.ticks)-1])
		return bottom - (bottom-top)*(p.scale(value)-least)/(most-least)
	}
	var b bytes.Buffer
	text := func(x, y float64, anchor string, s any) {
		fmt.Fprintf(&b, `<text x="%.1f" y="%.1f" text-anchor="%s">%v</text>`+"\n", x, y, anchor, s)
	}
	rule := func(from, to, y float64, style string) {
		fmt.Fprintf(&b, `<path d="M%.1f %.1fH%.1f" %s/>`+"\n", from, y, to, style)
	}
	b.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="780" height="365" font-family="sans-serif" font-size="13">` + "\n")
	b.WriteString(`<rect width="780" height="365" fill="white"/>` + "\n")
	text(left, 24, "start", p.title)
	for _, tick := range p.ticks {
		rule(left, right, y(tick), `stroke="#e3e3e3"`)
		text(left-8, y(tick)+4, "end", tick)
	}
	for _, nodes := range sizes {
		text(x(nodes), bottom+19, "middle", nodes)
	}
	text((left+right)/2, bottom+40, "middle", "nodes")
	rule(left, right, y(p.limit), `stroke="black" stroke-dasharray="1 3"`)
	text(right+6, y(p.limit)+4, "start", fmt.Sprint("limit: ", p.limit))
	for i, l := range p.lines {
		style := `fill="none" stroke-width="2" stroke="` + l.colour + `"`
		if l.dashed {
			style += ` stroke-dasharray="6 4"`
		}
		b.WriteString(`<polyline points="`)
		for j, value := range l.values {
			fmt.Fprintf(&b, "%.1f,%.1f ", x(sizes[j]), y(value))
		}
		fmt.Fprintf(&b, `" %s/>`+"\n", style)
		row := 120 + 22*float64(i)
		rule(right+20, right+46, row, style)
		text(right+52, row+4, "start", l.label)
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}
