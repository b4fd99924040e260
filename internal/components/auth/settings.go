package auth

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/esbnode/esbnode/internal/components/clienttls"
	"github.com/esbnode/esbnode/internal/components/pointer"
	"github.com/esbnode/esbnode/pkg/components"
)

// Settings are an inbound's auth. Exactly one field is set, so that nobody need guess between "any" and "all".
type Settings struct {
	APIKey     *APIKey     `json:"apiKey" doc:"Callers send a key in a header."`
	JWT        *JWT        `json:"jwt" doc:"Callers send a signed JWT as a bearer token."`
	ClientCert *ClientCert `json:"clientCert" doc:"Callers present a TLS certificate. The node's listener must speak TLS."`
}

// APIKey admits the holders of named keys.
type APIKey struct {
	Keys   map[string]string `json:"keys" required:"true" refs:"secret" doc:"Each caller's name, which becomes the principal, and a secret reference to its key. The secret may hold several keys, one a line."`
	Header string            `json:"header" default:"X-Api-Key" doc:"The header or metadata that carries the key. In Authorization, it follows the word Bearer."`
}

// JWT admits the bearers of a provider's tokens. Issuer is a pointer, so that one that resolves to nothing is an error.
type JWT struct {
	Issuer         *string            `json:"issuer" refs:"config" doc:"What the token's iss must be. Without jwksUrl, the keys are found from it by OpenID Connect discovery."`
	JWKSURL        string             `json:"jwksUrl" refs:"config" doc:"The URL of the provider's signing keys, as a JWK set."`
	Audience       string             `json:"audience" required:"true" refs:"config" doc:"What the token's aud must be or include."`
	Scopes         []string           `json:"scopes" doc:"Scopes that the token's scope or scp must all include."`
	Claims         map[string]string  `json:"claims" refs:"config" doc:"Further claims, each with the value that it must be or, if it is a list, include."`
	PrincipalClaim string             `json:"principalClaim" default:"sub" doc:"The claim that becomes the principal."`
	TLS            clienttls.Settings `json:"tls" doc:"Certificates for reaching the provider. Left out, the system's authorities are trusted."`
}

// ClientCert admits the holders of an authority's certificates.
type ClientCert struct {
	CA       string   `json:"ca" required:"true" refs:"config,secret" doc:"The PEM certificates of the authorities that sign the callers'."`
	Subjects []string `json:"subjects" refs:"config" doc:"The callers to admit, each by a URI, common name, DNS name or email address of its certificate. Left out, all that the authorities have signed."`
}

// Check reports under /auth, and leaves to deployment whatever depends on a reference. Nil settings are sound.
func (s *Settings) Check(report *components.Report) {
	if s == nil {
		return
	}
	c := checker{report, "/auth", true}
	s.check(c)
	if s.APIKey != nil {
		for _, name := range slices.Sorted(maps.Keys(s.APIKey.Keys)) {
			c.at("apiKey").at("keys").at(name).secret("key", s.APIKey.Keys[name])
		}
	}
}

func (s *Settings) check(c checker) {
	ways := 0
	if s.APIKey != nil {
		ways++
		s.APIKey.check(c.at("apiKey"))
	}
	if s.JWT != nil {
		ways++
		s.JWT.check(c.at("jwt"))
	}
	if s.ClientCert != nil {
		ways++
		s.ClientCert.check(c.at("clientCert"))
	}
	if ways != 1 {
		c.problem("auth takes exactly one of apiKey, jwt and clientCert")
	}
}

func (s *APIKey) check(c checker) {
	if !httpguts.ValidHeaderFieldName(s.Header) {
		c.at("header").problem("%q is not a header's name", s.Header)
	}
	// These are copied into the message or the response, where a key must not go.
	if name := strings.ToLower(s.Header); name == "content-type" || name == "idempotency-key" || strings.HasPrefix(name, "esb-") {
		c.at("header").problem("%s means something else to the bus: choose a header such as X-Api-Key", s.Header)
	}
	if len(s.Keys) == 0 {
		c.at("keys").problem("name at least one caller, as in {shop: \"${secret:shop-key}\"}")
	}
	if _, nameless := s.Keys[""]; nameless {
		c.at("keys").problem("a caller's name cannot be empty")
	}
}

func (s *JWT) check(c checker) {
	switch {
	case s.JWKSURL != "":
		c.at("jwksUrl").url(s.JWKSURL)
		if s.Issuer != nil {
			c.at("issuer").text(*s.Issuer)
		}
	case s.Issuer != nil:
		c.at("issuer").url(*s.Issuer)
	default:
		c.problem("give an issuer, a jwksUrl or both")
	}
	c.at("audience").text(s.Audience)
	c.at("principalClaim").text(s.PrincipalClaim)
	c.at("scopes").scopes(s.Scopes)
	for _, name := range slices.Sorted(maps.Keys(s.Claims)) {
		c.at("claims").at(name).text(s.Claims[name])
	}
	c.tls(s.TLS)
}

func (s *ClientCert) check(c checker) {
	if c.known(s.CA) {
		if _, err := clienttls.Authorities(s.CA); err != nil {
			c.at("ca").problem("%v", err)
		}
	}
	if s.Subjects != nil && len(s.Subjects) == 0 {
		c.at("subjects").problem("the list is empty: name the callers, or leave subjects out to admit all")
	}
	for i, subject := range s.Subjects {
		c.at("subjects").at(strconv.Itoa(i)).text(subject)
	}
}

// checker notes problems at one place in the settings. The same checks run on
// the settings as they are written, and again once their references are resolved.
type checker struct {
	report     *components.Report
	path       string
	unresolved bool
}

// checkResolved returns what a check finds as an error.
func checkResolved(setting string, check func(checker)) (err error) {
	var report components.Report
	check(checker{report: &report, path: setting})
	for _, problem := range report.Problems {
		err = errors.Join(err, fmt.Errorf("%s: %s", strings.ReplaceAll(problem.Path, "/", "."), problem.Text))
	}
	return err
}

func (c checker) at(field string) checker {
	c.path += pointer.To(field)
	return c
}

func (c checker) problem(format string, args ...any) { c.report.Problem(c.path, format, args...) }

func (c checker) known(text string) bool { return !c.unresolved || !strings.Contains(text, "${") }

func (c checker) text(text string) {
	if strings.TrimSpace(text) == "" {
		c.problem("this cannot be empty")
	}
}

// secret refuses a credential that is written out. It is for settings whose references are unresolved.
func (c checker) secret(what, text string) {
	if !strings.Contains(strings.ReplaceAll(text, "$${", ""), "${secret:") {
		c.problem("write the %s as ${secret:NAME}, since an assembly is stored as it is written", what)
	}
}

func (c checker) url(text string) {
	if !c.known(text) {
		return
	}
	if u, err := url.Parse(text); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil {
		c.problem("this must be an https:// or http:// URL, with no credentials in it")
	}
}

// scopes holds them to the characters of RFC 6749, which are also safe in a challenge.
func (c checker) scopes(scopes []string) {
	for i, scope := range scopes {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			c.at(strconv.Itoa(i)).problem("%q is not a scope: list each by itself, in ASCII and without spaces", scope)
		}
	}
}

func (c checker) tls(settings clienttls.Settings) {
	var below components.Report
	settings.Check(&below)
	for _, problem := range below.Problems {
		c.report.Problem(c.path+problem.Path, "%s", problem.Text)
	}
}
