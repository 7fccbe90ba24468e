package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"
)

type machine struct {
	CPU    string        `json:"cpu"`
	Cores  int           `json:"cores"`
	Memory uint64        `json:"memory_bytes"`
	System string        `json:"system"`
	Fsync  time.Duration `json:"median_fsync_ns"`
}

// describeMachine measures fsync in dir, which should be on the servers' disk.
func describeMachine(ctx context.Context, dir string) (machine, error) {
	cpus, cpuErr := cpu.InfoWithContext(ctx)
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	platform, _, version, platformErr := host.PlatformInformationWithContext(ctx)
	fsync, fsyncErr := timeFsync(dir)
	if err := errors.Join(cpuErr, memoryErr, platformErr, fsyncErr); err != nil {
		return machine{}, err
	}
	return machine{
		CPU: cpus[0].ModelName, Cores: runtime.NumCPU(), Memory: memory.Total, Fsync: fsync,
		System: platform + " " + version + ", " + runtime.GOOS + "/" + runtime.GOARCH,
	}, nil
}

func timeFsync(dir string) (time.Duration, error) {
	file, err := os.CreateTemp(dir, "fsync")
	if err != nil {
		return 0, err
	}
	h := new(histogram)
	for range 50 {
		start := time.Now()
		_, writeErr := file.Write(make([]byte, 128))
		err = errors.Join(err, writeErr, file.Sync())
		h.add(time.Since(start))
	}
	return h.quantile(0.5), errors.Join(err, file.Close())
}

// moduleVersions returns the versions of Go and of the peers that are compiled in.
func moduleVersions() map[string]string {
	peerModules := []string{"github.com/go-zookeeper/zk", "go.etcd.io/etcd/client/v3", "github.com/go-redsync/redsync/v4"}
	versions := map[string]string{"Go": runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if slices.Contains(peerModules, module.Path) {
				versions[module.Path] = module.Version
			}
		}
	}
	return versions
}
