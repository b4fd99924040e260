package chart

import (
	"context"
	"crypto/rand"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// FillTokens gives a new token to each role that has none in the Secret, and returns those roles.
func FillTokens(ctx context.Context, api dynamic.Interface, namespace, name string) (filled []string, err error) {
	secrets := api.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(namespace)
	err = amend(ctx, secrets, name, func(secret *unstructured.Unstructured) map[string]any {
		if filled = rolesWithoutToken(secret); len(filled) == 0 {
			return nil
		}
		data := map[string][]byte{}
		for _, role := range filled {
			data[role] = []byte(rand.Text())
		}
		return map[string]any{"data": data}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot fill in the Secret %s/%s: %w", namespace, name, err)
	}
	return filled, nil
}

func rolesWithoutToken(secret *unstructured.Unstructured) (roles []string) {
	for _, role := range []string{"admin", "client", "plugin"} {
		if token, _, _ := unstructured.NestedString(secret.Object, "data", role); token == "" {
			roles = append(roles, role)
		}
	}
	return roles
}
