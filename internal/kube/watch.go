package kube

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// sighting is all that is kept of a watched object.
type sighting struct {
	metav1.ObjectMeta
	// endings are the termination messages of a pod's containers.
	endings []string
}

// watcher follows the objects of one kind in one namespace, through any outage.
type watcher struct {
	resource            schema.GroupVersionResource
	namespace, selector string
	// seen is told of each object that is new or has changed.
	seen func(*sighting)
	// working, if set, is told whenever the watch begins or ceases to work.
	working func(bool)
}

// watch returns the objects' store, which fills in the background.
func (a *Agent) watch(w watcher) cache.Store {
	objects := a.client.Resource(w.resource).Namespace(w.namespace)
	log, failing := a.log.With("resource", w.resource.Resource, "namespace", w.namespace), false
	note := func(err error) {
		// These answers only have the informer ask in another way.
		if a.life.Err() != nil || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			return
		}
		if err != nil && !failing {
			log.Warn("cannot watch Kubernetes; the bus carries on, and keeps trying", "error", err)
		} else if err == nil && failing {
			log.Info("watching Kubernetes again")
		}
		if failing = err != nil; w.working != nil {
			w.working(!failing)
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: plainLists{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = w.selector
				list, err := objects.List(ctx, options)
				if err != nil {
					note(err)
				}
				// Deleting a namespace takes our role too. What was seen there must not stay in the store for ever.
				if apierrors.IsForbidden(err) {
					return &unstructured.UnstructuredList{}, nil
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = w.selector
				events, err := beginWatch(ctx, objects, options)
				note(err)
				return events, err
			},
		}},
		Transform: sight,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { w.seen(object.(*sighting)) },
			UpdateFunc: func(_, object any) { w.seen(object.(*sighting)) },
		},
	})
	a.watching.Go(func() { informer.RunWithContext(a.life) })
	return store
}

// beginWatch fails if the API server is silent. Left alone, client-go tries for minutes, and then
// returns an empty watch and no error.
func beginWatch(ctx context.Context, objects dynamic.ResourceInterface, options metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	patience := time.AfterFunc(requestWait, cancel)
	events, err := objects.Watch(ctx, options)
	if !patience.Stop() {
		if err == nil {
			events.Stop()
		}
		err = fmt.Errorf("the API server gave no answer in %v", requestWait)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return cancelling{events, cancel}, nil
}

// cancelling is a watch that frees its context when it is stopped.
type cancelling struct {
	watch.Interface
	cancel context.CancelFunc
}

func (c cancelling) Stop() {
	c.Interface.Stop()
	c.cancel()
}

// plainLists keeps the informer from streaming its lists. It would pause between tries at
// that for up to a minute, deaf to its context, and so hold up the node's stop.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func sight(object any) (any, error) {
	whole, fresh := object.(*unstructured.Unstructured)
	if !fresh {
		return object, nil
	}
	return &sighting{
		ObjectMeta: metav1.ObjectMeta{Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion()},
		endings:    endingsOf(whole),
	}, nil
}
