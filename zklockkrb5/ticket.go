package zklockkrb5

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// expiryMargin is the most that a ticket is replaced before its end.
const expiryMargin = time.Minute

// A ticket is immutable. nil stands for none.
type ticket struct {
	service                principal
	sealed                 messages.Ticket
	key                    types.EncryptionKey
	start, end, renewUntil time.Time
}

func newTicket(reply messages.KDCRepFields) *ticket {
	part := reply.DecryptedEncPart
	return &ticket{
		service: principal{part.SName.PrincipalNameString(), part.SRealm}, sealed: reply.Ticket, key: part.Key,
		start: time.Now(), end: part.EndTime, renewUntil: part.RenewTill,
	}
}

// usable reports whether t will outlast the making of a connection.
func (t *ticket) usable() bool {
	return t != nil && time.Until(t.end) > max(min(t.end.Sub(t.start)/10, expiryMargin), 0)
}

// renewable reports whether t is past half its life, and can be given more.
func (t *ticket) renewable() bool {
	left := time.Until(t.end)
	return t.renewUntil.After(t.end) && left > 0 && left <= t.end.Sub(t.start)/2
}

func (t *ticket) outlasts(other *ticket) bool {
	return t != nil && (other == nil || t.end.After(other.end))
}

// offer keeps tgt if it is the better ticket-granting ticket, and returns the one kept.
func (m *mechanism) offer(tgt *ticket) *ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	if tgt.outlasts(m.tgt) {
		m.tgt = tgt
	}
	return m.tgt
}

// ticketFor gets a ticket for the server on host from the KDC.
func (m *mechanism) ticketFor(ctx context.Context, host string) (*ticket, error) {
	if tgt := m.offer(nil); tgt.usable() {
		t, err := m.findService(ctx, tgt, host)
		if _, refused := errors.AsType[messages.KRBError](err); !refused || isUnknownService(err) {
			return t, err
		}
		// The KDC may have changed its key, or revoked what it issued.
	}
	tgt, err := m.login(ctx)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	m.tgt = tgt
	m.mu.Unlock()
	return m.findService(ctx, tgt, host)
}

// findService asks for the server by the name that it was given. Only if the KDC
// does not know that one does it trust DNS for another.
func (m *mechanism) findService(ctx context.Context, tgt *ticket, host string) (*ticket, error) {
	t, unknown := m.serviceTicket(ctx, tgt, host)
	if !isUnknownService(unknown) || !m.settings.Canonicalize || !strings.HasSuffix(m.service.name, "/"+eachHost) {
		return t, unknown
	}
	names, err := otherNames(ctx, host, m.settings.ReverseDNS)
	for _, name := range names {
		if t, err := m.serviceTicket(ctx, tgt, name); !isUnknownService(err) {
			return t, err
		}
	}
	return nil, cmp.Or(explain(err, "looking up the full name of %s", host), unknown)
}

func isUnknownService(err error) bool {
	verdict, ok := errors.AsType[messages.KRBError](err)
	return ok && verdict.ErrorCode == errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN
}

// serviceTicket crosses into the service's realm if that is not the client's,
// whether krb5.conf says so or the KDC does.
func (m *mechanism) serviceTicket(ctx context.Context, tgt *ticket, host string) (*ticket, error) {
	name, instance, _ := strings.Cut(m.service.name, "/")
	if instance == eachHost {
		instance = plainName(host)
	}
	home := m.client.realm
	service := principal{name + "/" + instance, cmp.Or(m.service.realm, m.settings.RealmOf(plainName(instance)), home)}
	first := service
	if service.realm != home {
		first = granter(service.realm, home)
	}
	t, err := m.grant(ctx, tgt, first, false)
	if err == nil {
		if realm, crosses := strings.CutPrefix(t.service.name, "krbtgt/"); crosses {
			t, err = m.grant(ctx, t, principal{service.name, realm}, false)
		}
	}
	if err == nil && strings.HasPrefix(t.service.name, "krbtgt/") {
		err = rejected{errors.New("its realm does not trust " + home + " directly, and a chain of realms is not supported")}
	}
	return t, explain(err, "getting a ticket for the service %s", service)
}

// grant trades a ticket-granting ticket for another ticket (RFC 4120, section 3.3).
func (m *mechanism) grant(ctx context.Context, tgt *ticket, service principal, renewal bool) (*ticket, error) {
	options := m.requestOptions()
	options.LibDefaults.Canonicalize = !renewal // lets the KDC refer us to another realm
	request, err := messages.NewTGSReq(m.client.components(), service.realm, options, tgt.sealed, tgt.key, service.components(), renewal)
	if err != nil {
		return nil, rejected{err}
	}
	answer, err := m.ask(ctx, service.realm, &request)
	if err != nil {
		return nil, err
	}
	var reply messages.TGSRep
	err = guard(func() error {
		if err := reply.Unmarshal(answer); err != nil {
			return err
		}
		if err := reply.DecryptEncPart(tgt.key); err != nil {
			return err
		}
		request.ReqBody.Addresses = reply.DecryptedEncPart.CAddr // inherited from kinit -a, and the server's to check
		_, err := reply.Verify(options, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newTicket(reply.KDCRepFields), nil
}

// requestOptions returns what gokrb5 builds its requests from.
func (m *mechanism) requestOptions() *config.Config {
	options := config.New()
	options.LibDefaults.DefaultTGSEnctypeIDs, options.LibDefaults.DefaultTktEnctypeIDs = m.settings.Ciphers, nil
	return options
}
