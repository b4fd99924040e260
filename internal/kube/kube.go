// Package kube connects a node to Kubernetes: it deploys Assembly resources, and learns from
// the peers' pods when one has crashed. Nothing else in the node waits for the API server.
//
// It uses client-go's dynamic client alone, since the typed ones would double the binary.
package kube

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// Config says what a node watches. The zero value needs no Kubernetes.
type Config struct {
	// Namespaces are those whose Assembly resources are deployed.
	Namespaces []string
	// Peers is a label selector for the peers' pods, in the node's own namespace.
	Peers string
	// Cluster is how to reach the API server; by default, by KUBECONFIG or the pod's service account.
	Cluster clientcmd.ClientConfig
}

// Agent is one node's connection to Kubernetes.
type Agent struct {
	cfg    Config
	log    *slog.Logger
	client dynamic.Interface
	// namespace is the pod's own.
	namespace string
	// resources has the names of the Assembly resources, by namespace.
	resources map[string]cache.Store

	life     context.Context
	end      context.CancelFunc
	watching sync.WaitGroup
}

// New checks the configuration, and does not contact the API server.
func New(cfg Config, log *slog.Logger) (*Agent, error) {
	a := &Agent{cfg: cfg, log: log, resources: map[string]cache.Store{}}
	for _, namespace := range cfg.Namespaces {
		namespace = strings.TrimSpace(namespace)
		if err := nmr.CheckName(namespace); err != nil {
			return nil, fmt.Errorf("--kube-namespaces: %w", err)
		}
		a.resources[namespace] = nil
	}
	if _, err := labels.Parse(cfg.Peers); err != nil {
		return nil, fmt.Errorf("--kube-peers: %w", err)
	}
	if len(cfg.Namespaces) > 0 || cfg.Peers != "" {
		if err := a.connect(); err != nil {
			return nil, fmt.Errorf("--kube-namespaces and --kube-peers need a pod's service account, or KUBECONFIG: %w", err)
		}
	}
	// A watch logs its failure once, where client-go would at every retry.
	a.life, a.end = context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	return a, nil
}

func (a *Agent) connect() error {
	cluster := a.cfg.Cluster
	if cluster == nil {
		cluster = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	}
	config, err := cluster.ClientConfig()
	if err != nil {
		return err
	}
	if a.namespace, _, err = cluster.Namespace(); err != nil {
		return err
	}
	config.QPS, config.Burst = 50, 100
	a.client, err = dynamic.NewForConfig(config)
	return err
}

// Close ends the watches.
func (a *Agent) Close() {
	a.end()
	a.watching.Wait()
}
