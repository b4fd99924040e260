package assembly

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	schemeConfig = "config"
	schemeSecret = "secret"
)

var (
	// substitution matches the escape, and whatever begins like a reference.
	substitution = regexp.MustCompile(`\$\$\{|\$\{[^{}$]*\}?`)
	// valueName is what Kubernetes allows as a key, less the names that begin with
	// two dots. It is therefore one file's name, and never a path.
	valueName = regexp.MustCompile(`^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]{0,251}$`)
)

const escape = "$${"

// isReference tells a match of substitution that is ours, however malformed, from other text.
func isReference(match string) bool {
	return strings.HasPrefix(match, "${"+schemeConfig+":") || strings.HasPrefix(match, "${"+schemeSecret+":")
}

func parseReference(match string) (scheme, name string, err error) {
	inner, closed := strings.CutSuffix(match[len("${"):], "}")
	scheme, name, hasScheme := strings.Cut(inner, ":")
	switch {
	case !closed:
		err = fmt.Errorf("%.40q has no closing }: write ${config:NAME} or ${secret:NAME}, or $${ for a literal ${", match)
	case !hasScheme:
		err = fmt.Errorf("%s names no source: write ${config:%s} or ${secret:%[2]s}, or $${ for a literal ${", match, inner)
	case !isReference(match):
		err = fmt.Errorf("%s has the unknown scheme %q: %s", match, scheme, Suggest(scheme, []string{schemeConfig, schemeSecret}))
	case !valueName.MatchString(name):
		err = fmt.Errorf("%s has a bad name: use a file name of letters, digits, '-', '_' and '.'", match)
	}
	return scheme, name, err
}

// checkSubstitutions checks all text in and below n, given the schemes allowed above it.
func (c *checker) checkSubstitutions(n *node, allowed []string) {
	allowed = slices.Concat(allowed, n.hints().refs)
	for _, child := range n.children {
		if slices.ContainsFunc(substitution.FindAllString(child.key, -1), isReference) {
			c.blameAt(child, child.keyAt, "a key cannot hold a reference: only values are substituted")
		}
		c.checkSubstitutions(child, allowed)
	}
	for _, match := range substitution.FindAllString(n.text, -1) {
		if match == escape || len(allowed) == 0 && !isReference(match) {
			continue
		}
		switch scheme, _, err := parseReference(match); {
		case len(allowed) == 0:
			c.blame(n, "%s cannot hold %s, since nothing is substituted there: write the value itself, or $${ for a literal ${", n.label(), match)
		case err != nil:
			c.blame(n, "%v", err)
		case !slices.Contains(allowed, scheme):
			c.blame(n, "%s cannot hold %s: it takes only ${%s:NAME}", n.label(), match, allowed[0])
		}
	}
}
