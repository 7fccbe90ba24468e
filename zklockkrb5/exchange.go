package zklockkrb5

import (
	"bytes"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// From RFC 4121 and RFC 4752.
const (
	// kerberosOID is 1.2.840.113554.1.2.2 in DER. A token's kind follows it.
	kerberosOID   = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	requestPrefix = kerberosOID + "\x01\x00"
	replyPrefix   = kerberosOID + "\x02\x00"

	channelBindingBytes = 16
	acceptorSubkeyFlag  = 4
	noSecurityLayer     = 1
)

type phase int

const (
	presenting  phase = iota // our ticket
	verifying                // the server's proof
	negotiating              // the security layer, of which ZooKeeper uses none
)

// An exchange is the SASL mechanism GSSAPI (RFC 4752) on one connection.
type exchange struct {
	client principal
	ticket *ticket
	// keep sets the ticket for the next connection to this server.
	keep func(*ticket)

	phase         phase
	authenticator types.Authenticator
	key           types.EncryptionKey
}

func (e *exchange) Step(challenge []byte) (response []byte, done bool, err error) {
	if e.phase != presenting && len(challenge) == 0 {
		return nil, false, fmt.Errorf("the server did not prove that it is %s: it has no Kerberos in its JAAS configuration, or no key for that principal", e.ticket.service)
	}
	switch e.phase {
	case presenting:
		// We are not told of a refusal, and a server whose key has changed would
		// refuse this ticket for hours. So it is kept only if it is accepted.
		e.keep(nil)
		response, err = e.present()
	case verifying:
		if err = guard(func() error { return e.verify(challenge) }); err == nil {
			e.keep(e.ticket)
		}
		response = []byte{}
	case negotiating:
		response, err = e.negotiate(challenge)
		done = true
	}
	if err != nil {
		return nil, false, fmt.Errorf("authenticating the server as %s: %w", e.ticket.service, err)
	}
	e.phase++
	return response, done, nil
}

// RefusalHint gives the likely causes if the server refuses the exchange.
func (e *exchange) RefusalHint() string {
	return fmt.Sprintf("the Kerberos ticket of %s is for %s (is that the server's principal, is its keytab current, and do the clocks agree?)", e.client, e.ticket.service)
}

func (e *exchange) present() (token []byte, err error) {
	if e.authenticator, err = types.NewAuthenticator(e.client.realm, e.client.components()); err != nil {
		return nil, err
	}
	checksum := binary.LittleEndian.AppendUint32(nil, channelBindingBytes)
	checksum = append(checksum, make([]byte, channelBindingBytes)...)
	checksum = binary.LittleEndian.AppendUint32(checksum, gssapi.ContextFlagMutual|gssapi.ContextFlagInteg)
	e.authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}
	request, err := messages.NewAPReq(e.ticket.sealed, e.ticket.key, e.authenticator)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	message, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(asn1.RawValue{Class: asn1.ClassApplication, IsCompound: true, Bytes: slices.Concat([]byte(requestPrefix), message)})
}

// verify checks that the server could read our authenticator, which takes the
// service's key. gokrb5 leaves this out.
func (e *exchange) verify(token []byte) error {
	var outer asn1.RawValue
	_, err := asn1.Unmarshal(token, &outer)
	message, isReply := bytes.CutPrefix(outer.Bytes, []byte(replyPrefix))
	if err != nil || !isReply {
		return errors.New("it does not speak Kerberos, and may want DIGEST-MD5")
	}
	var reply messages.APRep
	if reply.Unmarshal(message) != nil {
		return errMalformed
	}
	plain, err := crypto.DecryptEncPart(reply.EncPart, e.ticket.key, keyusage.AP_REP_ENCPART)
	var proof messages.EncAPRepPart
	if err != nil || proof.Unmarshal(plain) != nil ||
		proof.CTime.Unix() != e.authenticator.CTime.Unix() || proof.Cusec != e.authenticator.Cusec {
		return errors.New("its proof is false")
	}
	if e.key = e.ticket.key; len(proof.Subkey.KeyValue) > 0 {
		e.key = proof.Subkey
	}
	return nil
}

func (e *exchange) negotiate(token []byte) ([]byte, error) {
	var offer gssapi.WrapToken
	if offer.Unmarshal(token, true) != nil || len(offer.Payload) != 4 {
		return nil, errMalformed
	}
	if genuine, _ := offer.Verify(e.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !genuine { // the error has the right checksum
		return nil, errors.New("its signature is false")
	}
	if offer.Payload[0]&noSecurityLayer == 0 {
		return nil, errors.New("it demands a SASL security layer, which is not supported")
	}
	choice := gssapi.WrapToken{
		Flags: offer.Flags & acceptorSubkeyFlag, EC: offer.EC, SndSeqNum: uint64(e.authenticator.SeqNumber),
		Payload: []byte{noSecurityLayer, 0, 0, 0},
	}
	if err := choice.SetCheckSum(e.key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil {
		return nil, err
	}
	return choice.Marshal()
}
