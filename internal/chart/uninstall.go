package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/esbnode/esbnode/internal/kube"
)

// pageSize keeps a list of assemblies of the largest size within the Job's memory.
const pageSize = 10

// Uninstall deletes the pod of `helm test`, and takes our finalizer off the assemblies of the watched
// namespaces. One failure does not keep it from the rest.
func Uninstall(ctx context.Context, api dynamic.Interface, namespace, testPod string, watched []string) error {
	pods := api.Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"}).Namespace(namespace)
	problems := []error{unlessGone(pods.Delete(ctx, testPod, metav1.DeleteOptions{}))}
	for _, namespace := range watched {
		if err := removeFinalizers(ctx, api.Resource(kube.Assemblies).Namespace(namespace)); err != nil {
			problems = append(problems, fmt.Errorf("assemblies in %s may still have the finalizer %s: %w", namespace, kube.Finalizer, err))
		}
	}
	return errors.Join(problems...)
}

func removeFinalizers(ctx context.Context, assemblies dynamic.ResourceInterface) (problems error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := assemblies.List(ctx, options)
		if err != nil {
			return errors.Join(problems, unlessGone(err)) // without the CRD there are none
		}
		for _, a := range page.Items {
			problems = errors.Join(problems, unlessGone(amend(ctx, assemblies, a.GetName(), withoutFinalizer)))
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return problems
		}
	}
}

func withoutFinalizer(a *unstructured.Unstructured) map[string]any {
	all := a.GetFinalizers()
	if !slices.Contains(all, kube.Finalizer) {
		return nil
	}
	others := slices.DeleteFunc(all, func(name string) bool { return name == kube.Finalizer })
	return map[string]any{"metadata": map[string]any{"finalizers": others}}
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
