package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// The one condition, and its reasons.
const (
	ready = "Ready"

	reasonRunning  = "Running"
	reasonStarting = "Starting"
	reasonInvalid  = "Invalid"
	reasonFailed   = "Failed"
	reasonDeleting = "Deleting"
)

// maxMessageBytes bounds the text of a condition or an Event.
const maxMessageBytes = 4 << 10

type status struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	// Revision is the one that is deployed, which is an earlier spec's after a failed update. Null takes it out.
	Revision   *int64             `json:"revision"`
	Conditions []metav1.Condition `json:"conditions"`
}

// verdict is what the Ready condition is to say.
type verdict struct{ reason, message string }

// verdictOn an assembly that is deployed as its resource asks. It is nil if it has just been removed.
func verdictOn(a *esbnodev1.Assembly) verdict {
	problems := strings.Join(a.GetProblems(), "\n")
	switch a.GetState() {
	case "ready":
		return verdict{reasonRunning, "every live node runs its share"}
	case "failed":
		return verdict{reasonFailed, problems}
	}
	return verdict{reasonStarting, problems}
}

func (v verdict) bad() bool { return v.reason != reasonRunning && v.reason != reasonStarting }

// after returns the status that follows s, and whether its condition says something new.
// revision is 0 if nothing is deployed.
func (s status) after(v verdict, generation, revision int64) (next status, news bool) {
	condition := metav1.Condition{
		Type: ready, Status: metav1.ConditionFalse, Reason: v.reason, Message: clip(v.message), ObservedGeneration: generation,
	}
	if v.reason == reasonRunning {
		condition.Status = metav1.ConditionTrue
	}
	next = status{ObservedGeneration: generation, Conditions: slices.Clone(s.Conditions)}
	if revision != 0 {
		next.Revision = &revision
	}
	news = meta.SetStatusCondition(&next.Conditions, condition)
	return next, news
}

func clip(message string) string {
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
	}
	return message
}
