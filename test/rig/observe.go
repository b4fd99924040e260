package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// Ready asks /readyz once.
func (n *Node) Ready(ctx context.Context) error {
	_, err := n.get(ctx, "/readyz")
	return err
}

// Metrics has the value of each series, by its name and labels as /metrics writes them.
type Metrics map[string]float64

// Sum adds up the series of one metric. It fails if there are none, so that a wrong name cannot pass for zero.
func (m Metrics) Sum(name string) (float64, error) {
	sum, found := 0.0, false
	for series, value := range m {
		if series == name || strings.HasPrefix(series, name+"{") {
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("there is no metric %s", name)
	}
	return sum, nil
}

// Metrics scrapes /metrics.
func (n *Node) Metrics(ctx context.Context) (Metrics, error) {
	page, err := n.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	metrics := Metrics{}
	for line := range strings.Lines(page) {
		space := strings.LastIndexByte(line, ' ')
		if space < 0 || line[0] == '#' {
			continue
		}
		if metrics[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
			return nil, fmt.Errorf("the metrics of node %s: %w", n.ID, err)
		}
	}
	return metrics, nil
}

// Resident returns the process's resident memory, in bytes.
func (n *Node) Resident() (int64, error) {
	out, err := output(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(n.process.Pid)))
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(out, 10, 64)
	return kib << 10, err
}

// Routes returns the node's route table.
func (n *Node) Routes(ctx context.Context) ([]*esbnodev1.Route, error) {
	response, err := n.Client.Admin().ListRoutes(ctx, &esbnodev1.ListRoutesRequest{})
	return response.GetRoutes(), err
}

// DeadLetters returns all of the cluster's dead letters, with their messages.
func (n *Node) DeadLetters(ctx context.Context) ([]*esbnodev1.DeadLetter, error) {
	var letters []*esbnodev1.DeadLetter
	request := &esbnodev1.ListDeadLettersRequest{PageSize: 1000, WithMessages: true}
	for {
		page, err := n.Client.Admin().ListDeadLetters(ctx, request)
		if err != nil {
			return nil, err
		}
		letters = append(letters, page.DeadLetters...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return letters, nil
		}
	}
}

func (n *Node) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.Ops+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("node %s answers %s with %s", n.ID, path, response.Status)
	}
	return string(body), err
}
