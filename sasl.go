package zklock

import (
	"context"
	"crypto/fips140"
	"unicode/utf8"

	"github.com/zklock/zklock/internal/digestmd5"
)

// maxSASLUserBytes keeps the response within the 4096 bytes that a server takes.
const maxSASLUserBytes = 1 << 10

// WithSASLDigest authenticates every connection with the SASL mechanism
// DIGEST-MD5, as a user of the servers' JAAS file. The password is not sent, and
// the server must prove that it knows it. Unless [WithACL] says otherwise, the
// nodes that the client creates are closed to everyone else.
//
// It is not [WithDigestAuth], which is ZooKeeper's own scheme and no SASL.
func WithSASLDigest(user, password string) Option {
	return func(c *config) {
		switch {
		case user == "" || password == "":
			c.refuse("zklock: the SASL user or password is empty")
		case !utf8.ValidString(user) || !utf8.ValidString(password):
			c.refuse("zklock: the SASL user or password is not UTF-8")
		case len(user) > maxSASLUserBytes:
			c.refuse("%w: the SASL user passes the limit of %d bytes", ErrTooLarge, maxSASLUserBytes)
		case fips140.Enforced():
			c.refuse("zklock: DIGEST-MD5 needs MD5, which GODEBUG=fips140=only forbids")
		}
		WithSASL(saslDigest{user, password})(c)
	}
}

type saslDigest struct{ user, password string }

func (m saslDigest) Start(context.Context, string) (SASLExchange, error) {
	return digestmd5.New(m.user, m.password), nil
}
