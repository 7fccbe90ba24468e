package digestmd5

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The IMAP example of RFC 2831, section 4.
const (
	exampleChallenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`
	exampleResponse  = "d388dad90d4bbd760a152321f2143af7"
	exampleProof     = "rspauth=ea40f60335c427b5527b84dbabcdfffd"
)

func opened(t *testing.T) *Exchange {
	t.Helper()
	e := New("chris", "secret")
	e.uri, e.clientNonce = "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk"
	first, done, err := e.Step(nil)
	require.NoError(t, err)
	require.False(t, done)
	require.Equal(t, []byte{}, first)
	return e
}

func TestTheStandardsExample(t *testing.T) {
	e := opened(t)
	response, done, err := e.Step([]byte(exampleChallenge))
	require.NoError(t, err)
	assert.False(t, done)
	assert.Equal(t, exampleResponse, directives(response)["response"])

	response, done, err = e.Step([]byte(exampleProof))
	require.NoError(t, err)
	assert.True(t, done)
	assert.Nil(t, response)
}

func TestAServerWithoutProofIsRefused(t *testing.T) {
	for _, proof := range []string{"", "rspauth=", "rspauth=" + exampleResponse, exampleProof[:20], exampleChallenge} {
		e := opened(t)
		_, _, err := e.Step([]byte(exampleChallenge))
		require.NoError(t, err)
		_, done, err := e.Step([]byte(proof))
		require.ErrorIs(t, err, errNoProof, proof)
		assert.False(t, done)
	}
}

func TestAChallengeThatCannotBeMetIsNamed(t *testing.T) {
	for challenge, want := range map[string]string{
		"":                                 "does not offer DIGEST-MD5",
		exampleProof:                       "does not offer DIGEST-MD5",
		"algorithm=md5-sess,charset=utf-8": "does not offer DIGEST-MD5",
		`nonce="n",algorithm=md5-sess,charset=utf-8,qop="auth-int, auth-conf"`: "auth-conf",
	} {
		_, _, err := opened(t).Step([]byte(challenge))
		assert.ErrorContains(t, err, want, challenge)
	}
}

func TestDirectivesMayBeQuotedAndSpaced(t *testing.T) {
	const awkward = `a "b", nonce=\c`
	assert.Equal(t, map[string]string{"realm": awkward, "nonce": "x=="},
		directives([]byte(`Realm = "`+escape(awkward)+`" ,, nonce=x==`)))
}

func TestEachExchangeHasItsOwnNonce(t *testing.T) {
	first, second := New("u", "p"), New("u", "p")
	assert.NotEqual(t, first.clientNonce, second.clientNonce)
}
