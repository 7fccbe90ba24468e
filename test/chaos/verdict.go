package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/check"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/timeline"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

const violationsShown = 5

// judge checks the history, prints the verdict and writes the run's files. A run that runErr cut short cannot pass.
func judge(o options, h *history.History, runErr error) error {
	began := time.Now()
	results := check.All(h)
	var report strings.Builder
	summarize(&report, h)
	if missed := showEvidence(&report, h); missed != nil && o.duration >= thorough && len(o.kinds) == len(faultKinds) {
		runErr = errors.Join(runErr, missed)
	}
	verdict, err := "PASS", runErr
	if runErr != nil {
		verdict = "INCOMPLETE"
	}
	for _, result := range results {
		if len(result.Violations) == 0 {
			fmt.Fprintf(&report, "ok        %s\n", result.Name)
			continue
		}
		verdict, err = "FAIL", errors.Join(errViolation, runErr)
		fmt.Fprintf(&report, "VIOLATED  %s (%d)\n", result.Name, len(result.Violations))
		for _, v := range result.Violations[:min(len(result.Violations), violationsShown)] {
			fmt.Fprintf(&report, "          %s\n", v.Text)
		}
	}
	title := fmt.Sprintf("%s: seed %d, %d acquisitions, %d faults", verdict, o.seed, len(h.Holds), len(h.Faults))
	fmt.Fprintf(&report, "%s, checked in %s\n", title, time.Since(began).Round(time.Millisecond))
	fmt.Print(report.String())

	return errors.Join(err,
		os.WriteFile(filepath.Join(o.out, "report.txt"), []byte(report.String()), 0o600),
		writeFile(filepath.Join(o.out, "history.jsonl.gz"), h.Write),
		writeFile(filepath.Join(o.out, "timeline.svg"), func(w io.Writer) error {
			return timeline.Write(w, title, h, slices.Concat(workload.LongKeys, workload.LongSemaphores, workload.NapKeys, []string{workload.ElectionKey}), results)
		}))
}

// summarize says how much the run put to the test.
func summarize(report *strings.Builder, h *history.History) {
	holds, faults := map[string]int{}, map[string]int{}
	var lost, refused int
	for _, hold := range h.Holds {
		holds[hold.Kind]++
		if hold.Lost {
			lost++
		}
		for _, access := range hold.Accesses {
			if access.Outcome == history.Refused {
				refused++
			}
		}
	}
	for _, fault := range h.Faults {
		faults[fault.Kind]++
	}
	fmt.Fprintf(report, "acquisitions: %s\nfaults: %s\n", tally(holds), tally(faults))
	fmt.Fprintf(report, "%d calls gave up, %d holds were lost, %d sessions expired; the store took %d writes and fenced off %d\n",
		h.GaveUp, lost, h.Expired, len(h.Commits), refused)
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
