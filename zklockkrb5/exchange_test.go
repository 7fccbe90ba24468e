package zklockkrb5

import (
	"crypto/rand"
	"encoding/asn1"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An acceptor plays the server, honestly or not, to an exchange that has presented its ticket.
type acceptor struct {
	t    *testing.T
	e    *exchange
	kept *ticket
}

func newKey() types.EncryptionKey {
	return types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: []byte(rand.Text()[:16])}
}

func newAcceptor(t *testing.T) *acceptor {
	service := principal{"zookeeper/zk1", "HOME.TEST"}
	a := &acceptor{t: t, kept: &ticket{service: service, key: newKey(), sealed: messages.Ticket{SName: service.components()}}}
	a.e = &exchange{client: principal{"shop", "HOME.TEST"}, ticket: a.kept, keep: func(t *ticket) { a.kept = t }}
	_, _, err := a.e.Step(nil)
	require.NoError(t, err)
	return a
}

func (a *acceptor) encode(value any, tag int) []byte {
	encoded, err := asn1.Marshal(value)
	require.NoError(a.t, err)
	return asn1tools.AddASNAppTag(encoded, tag)
}

func (a *acceptor) truth() messages.EncAPRepPart {
	return messages.EncAPRepPart{CTime: a.e.authenticator.CTime, Cusec: a.e.authenticator.Cusec}
}

func (a *acceptor) proof(part messages.EncAPRepPart, key types.EncryptionKey) []byte {
	sealed, err := crypto.GetEncryptedData(a.encode(part, asnAppTag.EncAPRepPart), key, keyusage.AP_REP_ENCPART, 0)
	require.NoError(a.t, err)
	reply := a.encode(messages.APRep{PVNO: 5, MsgType: msgtype.KRB_AP_REP, EncPart: sealed}, asnAppTag.APREP)
	return asn1tools.AddASNAppTag(slices.Concat([]byte(replyPrefix), reply), 0)
}

func (a *acceptor) offer(layers byte, key types.EncryptionKey) []byte {
	const fromAcceptor, checksumBytes = 1, 12
	token := gssapi.WrapToken{Flags: fromAcceptor | acceptorSubkeyFlag, EC: checksumBytes, Payload: []byte{layers, 1, 0, 0}}
	require.NoError(a.t, token.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL))
	encoded, err := token.Marshal()
	require.NoError(a.t, err)
	return encoded
}

func TestAFalseProofIsRefusedAndTheTicketDropped(t *testing.T) {
	for name, forge := range map[string]func(*acceptor) []byte{
		"none":        func(*acceptor) []byte { return nil },
		"noise":       func(*acceptor) []byte { return []byte("noise") },
		"another key": func(a *acceptor) []byte { return a.proof(a.truth(), newKey()) },
		"a replay": func(a *acceptor) []byte {
			earlier := a.truth()
			earlier.Cusec--
			return a.proof(earlier, a.e.ticket.key)
		},
	} {
		a := newAcceptor(t)
		_, done, err := a.e.Step(forge(a))
		require.ErrorContains(t, err, "zookeeper/zk1@HOME.TEST", name)
		assert.False(t, done, name)
		assert.Nil(t, a.kept, name)
	}
}

func TestTheOfferMustBeSignedWithTheServersSubkey(t *testing.T) {
	subkey := newKey()
	negotiate := func(layers byte, key types.EncryptionKey) ([]byte, bool, error) {
		a := newAcceptor(t)
		part := a.truth()
		part.Subkey = subkey
		_, _, err := a.e.Step(a.proof(part, a.e.ticket.key))
		require.NoError(t, err)
		require.Same(t, a.e.ticket, a.kept)
		return a.e.Step(a.offer(layers, key))
	}

	response, done, err := negotiate(7, subkey)
	require.NoError(t, err)
	assert.True(t, done)
	var choice gssapi.WrapToken
	require.NoError(t, choice.Unmarshal(response, false))
	_, err = choice.Verify(subkey, keyusage.GSSAPI_INITIATOR_SEAL)
	require.NoError(t, err)
	assert.Equal(t, []byte{noSecurityLayer, 0, 0, 0}, choice.Payload)

	_, _, err = negotiate(7, newKey())
	require.ErrorContains(t, err, "signature is false")
	_, _, err = negotiate(4, subkey)
	require.ErrorContains(t, err, "security layer")
}
