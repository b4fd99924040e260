package chart

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const patchAttempts = 5

// amend merges into an object what change makes of it, unless that is nil. The patch holds only for
// the version that change saw, so it undoes nobody's write.
func amend(ctx context.Context, objects dynamic.ResourceInterface, name string, change func(*unstructured.Unstructured) map[string]any) error {
	for attempt := 1; ; attempt++ {
		object, err := objects.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch := unstructured.Unstructured{Object: change(object)}
		if patch.Object == nil {
			return nil
		}
		patch.SetResourceVersion(object.GetResourceVersion())
		body, err := json.Marshal(patch.Object)
		if err != nil {
			return err
		}
		_, err = objects.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "esbnode-chart"})
		if !apierrors.IsConflict(err) || attempt == patchAttempts {
			return err
		}
	}
}
