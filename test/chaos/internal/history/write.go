package history

import (
	"compress/gzip"
	"encoding/json"
	"io"
)

// Write writes h as gzipped JSON lines: {"run": …}, then one {"hold": …} for each hold and one {"commit": …} for each write.
func (h *History) Write(w io.Writer) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	type line struct {
		Run    *History `json:"run,omitempty"`
		Hold   *Hold    `json:"hold,omitempty"`
		Commit *Commit  `json:"commit,omitempty"`
	}
	lines := json.NewEncoder(zipped)
	if err := lines.Encode(line{Run: h}); err != nil {
		return err
	}
	for _, hold := range h.Holds {
		if err := lines.Encode(line{Hold: hold}); err != nil {
			return err
		}
	}
	for i := range h.Commits {
		if err := lines.Encode(line{Commit: &h.Commits[i]}); err != nil {
			return err
		}
	}
	return zipped.Close()
}
