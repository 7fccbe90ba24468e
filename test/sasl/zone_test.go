package sasl

import (
	"context"
	"encoding/binary"
	"io"
	"net"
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

// dialZone reaches a DNS server in memory, so that no look-up leaves the process.
func dialZone(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_ = serveQuery(far) // the resolver reports a failure
	}()
	return near, nil
}

func serveQuery(conn net.Conn) error {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil {
		return err
	}
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return err
	}
	answer(&message)
	reply, err := message.Pack()
	if err != nil {
		return err
	}
	_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err
}

func answer(message *dnsmessage.Message) {
	question := message.Questions[0]
	name := question.Name
	add := func(body dnsmessage.ResourceBody) {
		message.Answers = append(message.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Class: question.Class}, Body: body})
	}
	message.Response, message.Authoritative = true, true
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
