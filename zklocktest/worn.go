package zklocktest

import (
	"hash/adler32"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/zklock/zklock/internal/wire"
)

// wornSnapshot returns a server's snapshot file in which each of dirs is five
// creates short of the end of its sequence counter. No request can set that counter.
func wornSnapshot(dirs []string) []byte {
	counters := map[string]int32{"": 0, "/zookeeper": 0, "/zookeeper/quota": 0}
	for _, dir := range dirs {
		counters[dir] = math.MaxInt32 - 5
		for parent := path.Dir(dir); len(parent) > 1; parent = path.Dir(parent) {
			counters[parent] += 0
		}
	}
	const (
		magic, version, database = int32('Z'<<24 | 'K'<<16 | 'S'<<8 | 'N'), int32(2), int64(-1)
		sessions, acls, openACL  = int32(0), int32(0), int64(-1)
		end                      = "/"
	)
	file := wire.Record{}.Int32(magic).Int32(version).Int64(database).Int32(sessions).Int32(acls)
	for _, node := range slices.Sorted(maps.Keys(counters)) { // parents first
		file = file.Text(node).Bytes(nil).Int64(openACL)
		// The stat: two zxids, two times, three versions, the owner and the pzxid.
		file = file.Int64(0).Int64(0).Int64(0).Int64(0).Int32(0).Int32(counters[node]).Int32(0).Int64(0).Int64(0)
	}
	file = file.Text(end)
	return file.Int64(int64(adler32.Checksum(file))).Text(end)
}
