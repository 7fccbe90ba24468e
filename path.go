package zklock

import (
	"strings"

	"github.com/zklock/zklock/internal/znode"
)

// Path appends keys of any text to dir, one segment each. Ordinary keys, such as
// "sku-42" or "库存", stay as they are. A slash, a percent sign and whatever
// ZooKeeper refuses become %XX, so different keys never give the same path.
func Path(dir string, keys ...string) string {
	if len(keys) == 0 {
		return dir
	}
	path := strings.TrimSuffix(dir, "/")
	for _, key := range keys {
		path += "/" + znode.Escape(key)
	}
	return path
}
