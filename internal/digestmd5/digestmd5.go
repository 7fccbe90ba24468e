// Package digestmd5 is the client's side of the SASL mechanism DIGEST-MD5 (RFC
// 2831), for authentication alone, which is all that ZooKeeper uses it for.
package digestmd5

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// zookeeperURI is the same for every server, whatever its name.
	zookeeperURI = "zookeeper/zk-sasl-md5"
	// firstUse is the nonce count: no nonce is used twice.
	firstUse = "00000001"
)

var (
	errNotOffered = errors.New("the server does not offer DIGEST-MD5: it has no JAAS configuration for it, or is in FIPS mode")
	errNoProof    = errors.New("the server did not prove that it knows the password: the user or the password is wrong, or the server is an impostor")
)

// An Exchange authenticates one connection.
type Exchange struct {
	user, password, uri, clientNonce string

	opened bool
	proof  string // what the server must answer; empty until we have responded
}

// New begins an exchange with a ZooKeeper server. user and password are UTF-8.
func New(user, password string) *Exchange {
	return &Exchange{user: user, password: password, uri: zookeeperURI, clientNonce: rand.Text()}
}

// Step takes the server's last token, nil at first, and returns the next to send.
// It is done once the server has proved that it knows the password too.
func (e *Exchange) Step(challenge []byte) (response []byte, done bool, err error) {
	switch {
	case !e.opened:
		e.opened = true
		return []byte{}, false, nil // ZooKeeper mistakes a null token for a lack of SASL
	case e.proof == "":
		response, err = e.respond(directives(challenge))
		return response, false, err
	case subtle.ConstantTimeCompare([]byte(directives(challenge)["rspauth"]), []byte(e.proof)) == 1:
		return nil, true, nil
	default:
		return nil, false, errNoProof
	}
}

// RefusalHint gives the likely cause if the server refuses the exchange now.
func (e *Exchange) RefusalHint() string {
	if e.proof == "" {
		return "it does not speak DIGEST-MD5, and may want Kerberos"
	}
	return "the user or the password is wrong"
}

func (e *Exchange) respond(challenge map[string]string) ([]byte, error) {
	realm, nonce := challenge["realm"], challenge["nonce"]
	if nonce == "" || challenge["algorithm"] != "md5-sess" || challenge["charset"] != "utf-8" {
		return nil, errNotOffered
	}
	if qop, ok := challenge["qop"]; ok && !slices.Contains(strings.Split(strings.ReplaceAll(qop, " ", ""), ","), "auth") {
		return nil, fmt.Errorf("the server demands the DIGEST-MD5 protection %q, and only \"auth\" is supported", qop)
	}
	secret := md5.Sum([]byte(narrow(e.user) + ":" + narrow(realm) + ":" + narrow(e.password)))
	sign := func(method string) string {
		return hash(hash(string(secret[:]), nonce, e.clientNonce), nonce, firstUse, e.clientNonce, "auth", hash(method, e.uri))
	}
	e.proof = sign("")
	return fmt.Appendf(nil, `charset=utf-8,username="%s",realm="%s",nonce="%s",nc=%s,cnonce="%s",digest-uri="%s",response=%s,qop=auth`,
		escape(e.user), escape(realm), escape(nonce), firstUse, e.clientNonce, e.uri, sign("AUTHENTICATE")), nil
}

func hash(parts ...string) string {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return hex.EncodeToString(sum[:])
}

// narrow returns text as it is hashed: in Latin-1 if all of it fits.
func narrow(text string) string {
	latin1 := make([]byte, 0, len(text))
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		latin1 = append(latin1, byte(r))
	}
	return string(latin1)
}

var (
	escape    = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	escaped   = regexp.MustCompile(`\\(.)`)
	directive = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
)

// directives reads a list of name=value and name="value".
func directives(token []byte) map[string]string {
	values := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(token), -1) {
		values[strings.ToLower(match[1])] = escaped.ReplaceAllString(match[2], "$1") + match[3]
	}
	return values
}
