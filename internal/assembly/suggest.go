package assembly

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the candidate that typed is most likely a slip for, or "".
func closest(typed string, candidates []string) string {
	best, least := "", min(len(typed)/3+1, 3)+1
	for _, candidate := range candidates {
		if len(typed) >= len(candidate)+least {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(candidate))
		if distance < least && distance < max(len(typed), len(candidate)) {
			best, least = candidate, distance
		}
	}
	return best
}

// Suggest proposes the closest candidate, or else lists them all.
func Suggest(typed string, candidates []string) string {
	if best := closest(typed, candidates); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(candidates) == 0 {
		return "remove it"
	}
	return "use " + either(candidates)
}

func either(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " or " + words[last]
	}
	return strings.Join(words, "")
}
