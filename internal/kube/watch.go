package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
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
		if a.life.Err() != nil || apierrors.IsInvalid(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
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
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = w.selector
				list, err := objects.List(ctx, options)
				if err != nil {
					note(err)
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = w.selector
				events, err := objects.Watch(ctx, options)
				note(err)
				return events, err
			},
		},
		Transform: sight,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { w.seen(object.(*sighting)) },
			UpdateFunc: func(_, object any) { w.seen(object.(*sighting)) },
		},
	})
	a.watching.Go(func() { informer.RunWithContext(a.life) })
	return store
}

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
