package sasl

import (
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/zklock/zklock/zklocktest"
)

// Names for 127.0.0.1 that the KDC does not know. Every other name does not exist.
const (
	aliasHost = "alias.zklock.test" // its canonical name is localhost
	plainHost = "plain.zklock.test"
)

func answer(message *dnsmessage.Message) {
	question := message.Questions[0]
	name := question.Name
	add := func(body dnsmessage.ResourceBody) {
		message.Answers = append(message.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Class: question.Class}, Body: body})
	}
	switch strings.TrimSuffix(name.String(), ".") {
	case "_kerberos._tcp." + zklocktest.Realm:
		add(&dnsmessage.SRVResource{Target: dnsmessage.MustNewName(plainHost + "."), Port: netip.MustParseAddrPort(kdc.Addr()).Port()})
	case aliasHost:
		canonical := dnsmessage.MustNewName("localhost.")
		add(&dnsmessage.CNAMEResource{CNAME: canonical})
		name = canonical
		fallthrough
	case plainHost:
		if question.Type == dnsmessage.TypeA {
			add(&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
		}
	default:
		message.RCode = dnsmessage.RCodeNameError
	}
}
