package zklockkrb5

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

func (m *mechanism) useKeytab(name string) (err error) {
	path := strings.TrimPrefix(strings.TrimPrefix(name, "WRFILE:"), "FILE:")
	m.login = func(ctx context.Context) (*ticket, error) {
		_, keys, err := m.readKeytab(path)
		if err != nil {
			return nil, err
		}
		tgt, err := m.logInWith(ctx, keys)
		return tgt, explain(err, "logging in as %s with the keytab %s", m.client, path)
	}
	m.client, _, err = m.readKeytab(path)
	return err
}

// readKeytab returns the client, and its newest keys with the best first.
func (m *mechanism) readKeytab(path string) (principal, *keytab.Keytab, error) {
	all := keytab.New()
	if err := decodeFile(path, all.Unmarshal); err != nil {
		return principal{}, nil, refusal("reading the keytab: %w", err)
	}
	owners := make([]principal, len(all.Entries))
	for i, entry := range all.Entries {
		owners[i] = principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}
	}
	at := slices.Index(owners, principal{m.client.name, cmp.Or(m.client.realm, m.settings.DefaultRealm)})
	if at < 0 {
		at = slices.IndexFunc(owners, m.client.admits)
	}
	if at < 0 {
		return principal{}, nil, refusal("the keytab %s has keys for %v, and none for %s",
			path, slices.Compact(owners), cmp.Or(m.client.String(), "any client"))
	}
	client, newest := owners[at], uint32(0)
	for i, entry := range all.Entries {
		if owners[i] == client {
			newest = max(newest, entry.KVNO)
		}
	}
	keys := keytab.New()
	for _, cipher := range m.settings.Ciphers {
		for i, entry := range all.Entries {
			if owners[i] == client && entry.KVNO == newest && entry.Key.KeyType == cipher {
				keys.Entries = append(keys.Entries, entry)
			}
		}
	}
	if len(keys.Entries) == 0 {
		return principal{}, nil, refusal("the keytab %s has no AES key for %s of a type that krb5.conf permits", path, client)
	}
	return client, keys, nil
}

// decodeFile hides what gokrb5 says about a bad file, which quotes the keys in it.
func decodeFile(path string, decode func([]byte) error) error {
	content, err := os.ReadFile(path)
	if err == nil && guard(func() error { return decode(slices.Clip(content)) }) != nil {
		return fmt.Errorf("%s is damaged, or is another kind of file", path)
	}
	return err
}

// logInWith gets a ticket-granting ticket from the KDC (RFC 4120, section 3.1).
func (m *mechanism) logInWith(ctx context.Context, keys *keytab.Keytab) (*ticket, error) {
	options := m.requestOptions()
	for _, entry := range keys.Entries {
		options.LibDefaults.DefaultTktEnctypeIDs = append(options.LibDefaults.DefaultTktEnctypeIDs, entry.Key.KeyType)
	}
	request, err := messages.NewASReqForTGT(m.client.realm, options, m.client.components())
	if err != nil {
		return nil, err
	}
	answer, err := m.ask(ctx, m.client.realm, &request)
	if demand, ok := errors.AsType[messages.KRBError](err); ok && demand.ErrorCode == errorcode.KDC_ERR_PREAUTH_REQUIRED {
		if request.PAData, err = m.preauthenticate(demand, keys); err != nil {
			return nil, err
		}
		answer, err = m.ask(ctx, m.client.realm, &request)
	}
	if err != nil {
		return nil, err
	}
	var reply messages.ASRep
	if err := guard(func() error { return reply.Unmarshal(answer) }); err != nil {
		return nil, err
	}
	reply.EncPart.KVNO = 0 // any: a keytab made from a password often has the wrong number
	err = guard(func() error {
		_, err := reply.Verify(options, credentials.New(m.client.name, m.client.realm).WithKeytab(keys), request)
		return err
	})
	if err != nil {
		return nil, rejected{fmt.Errorf("the keytab is out of date, or the clock is wrong: %w", err)}
	}
	return newTicket(reply.KDCRepFields), nil
}

// preauthenticate encrypts the time with the first key that the KDC asks for.
func (m *mechanism) preauthenticate(demand messages.KRBError, keys *keytab.Keytab) (types.PADataSequence, error) {
	var methods types.PADataSequence
	if err := methods.Unmarshal(demand.EData); err != nil {
		return nil, err
	}
	for _, method := range methods {
		wanted, _ := method.GetETypeInfo2() // none, if it is another method
		for _, info := range wanted {
			key, version, err := keys.GetEncryptionKey(m.client.components(), m.client.realm, 0, info.EType)
			if err != nil {
				continue
			}
			now, err := types.GetPAEncTSEncAsnMarshalled()
			if err != nil {
				return nil, err
			}
			sealed, err := crypto.GetEncryptedData(now, key, keyusage.AS_REQ_PA_ENC_TIMESTAMP, version)
			if err != nil {
				return nil, err
			}
			proof, err := sealed.Marshal()
			return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: proof}}, err
		}
	}
	return nil, rejected{errors.New("the KDC demands a kind of key that the keytab lacks")}
}
