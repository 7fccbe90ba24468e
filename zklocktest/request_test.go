package zklocktest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock/internal/wire"
)

func TestHeartbeatsAndGreetingsAreToldFromWork(t *testing.T) {
	start := func(code wire.Opcode) wire.Record { return wire.Record{}.Int32(1).Int32(int32(code)) }
	single := func(code wire.Opcode, path string) wire.Record {
		return start(code).Op(wire.Op{Code: code, Path: path})
	}
	multi := func(outer, code wire.Opcode, paths ...string) wire.Record {
		r := start(outer)
		for _, path := range paths {
			r = r.MultiHeader(code, -1).Op(wire.Op{Code: code, Path: path})
		}
		return r.MultiEnd()
	}
	for name, c := range map[string]struct {
		frame               wire.Record
		heartbeat, greeting bool
	}{
		"ping":           {start(wire.OpPing), true, false},
		"idle beat":      {single(wire.OpSync, "/"), true, false},
		"holder's beat":  {multi(wire.OpMulti, wire.OpCheck, "/"), true, false},
		"SASL":           {start(wire.OpSASL).Text(""), false, true},
		"digest":         {start(wire.OpAuth), false, true},
		"config":         {single(wire.OpGetData, "/zookeeper/config"), false, true},
		"version probe":  {multi(wire.OpMultiRead, wire.OpGetData, "/zookeeper/config"), false, true},
		"a node's owner": {single(wire.OpGetData, "/locks/a"), false, false},
		"a node's check": {multi(wire.OpMulti, wire.OpCheck, "/", "/locks/a"), false, false},
	} {
		_, request := decodeRequest(c.frame)
		assert.Equal(t, c.heartbeat, request.Heartbeat(), name)
		assert.Equal(t, c.greeting, request.Greeting(), name)
	}
}
