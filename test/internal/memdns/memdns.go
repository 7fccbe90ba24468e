// Package memdns answers DNS queries in memory, so that no look-up leaves the process.
package memdns

import (
	"context"
	"encoding/binary"
	"io"
	"net"

	"golang.org/x/net/dns/dnsmessage"
)

// Resolver has answer turn each query into its response.
func Resolver(answer func(*dnsmessage.Message)) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_ = serve(far, answer) // the resolver reports a failure
		}()
		return near, nil
	}}
}

// serve takes one query, framed as on TCP.
func serve(conn net.Conn, answer func(*dnsmessage.Message)) error {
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
	message.Response, message.Authoritative = true, true
	answer(&message)
	reply, err := message.Pack()
	if err != nil {
		return err
	}
	_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err
}
