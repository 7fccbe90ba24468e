package connect

import (
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// A zone is a DNS server in memory. Names that it has not been given do not exist.
type zone struct {
	records sync.Map // fully qualified name → []netip.Addr
}

// A name that starts with slowPrefix takes slowLookUp to resolve.
const slowPrefix, slowLookUp = "slow-", 2500 * time.Millisecond

// dns answers every look-up in this package, so that none leaves the process.
var dns zone

// set replaces name's IPv4 addresses. With none, name no longer exists.
func (z *zone) set(name string, addresses ...netip.Addr) {
	z.records.Store(name+".", addresses)
}

func (z *zone) answer(message *dnsmessage.Message) {
	question := message.Questions[0]
	if strings.HasPrefix(question.Name.String(), slowPrefix) {
		time.Sleep(slowLookUp)
	}
	record, _ := z.records.Load(question.Name.String())
	addresses, _ := record.([]netip.Addr)
	if len(addresses) == 0 {
		message.RCode = dnsmessage.RCodeNameError
	}
	if question.Type == dnsmessage.TypeA {
		for _, address := range addresses {
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: address.As4()},
			})
		}
	}
}
