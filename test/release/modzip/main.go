// Modzip packs the last commit of each importable module into a module zip, in a
// directory that can serve as a file:// GOPROXY, and prints their version.
//
// Usage:
//
//	go run -C test ./release/modzip /ABSOLUTE/DIR
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || !filepath.IsAbs(os.Args[1]) {
		log.Fatal("usage: modzip /ABSOLUTE/DIR")
	}
	version, err := packAll(os.Args[1])
	if err != nil {
		log.Fatal("modzip: ", err)
	}
	fmt.Println(version)
}

// folders are those of the modules that users import.
var folders = []string{"", "zklockotel", "zklocktest"}

func packAll(proxy string) (version string, err error) {
	if version, err = headVersion(); err != nil {
		return "", err
	}
	checkout, err := git("rev-parse", "--show-toplevel")
	if err != nil {
		return "", err
	}
	for _, folder := range folders {
		if err := pack(proxy, filepath.Clean(string(bytes.TrimSpace(checkout))), folder, version); err != nil {
			return "", err
		}
	}
	return version, nil
}

func pack(proxy, checkout, folder, version string) error {
	goMod, err := git("show", "HEAD:"+path.Join(folder, "go.mod"))
	if err != nil {
		return err
	}
	mod := module.Version{Path: modfile.ModulePath(goMod), Version: version}
	var archive bytes.Buffer
	if err := zip.CreateFromVCS(&archive, mod, checkout, "HEAD", folder); err != nil {
		return err
	}

	dir := filepath.Join(proxy, mod.Path, "@v")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		version + ".zip":  archive.Bytes(),
		version + ".mod":  goMod,
		version + ".info": fmt.Appendf(nil, `{"Version":%q}`, version),
		"list":            []byte(version + "\n"),
		"../@latest":      fmt.Appendf(nil, `{"Version":%q}`, version),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// headVersion returns the pseudo-version of the last commit.
func headVersion() (string, error) {
	out, err := git("show", "--no-patch", "--no-show-signature", "--format=%ct %H", "HEAD")
	if err != nil {
		return "", err
	}
	var seconds int64
	var commit string
	if _, err := fmt.Sscan(string(out), &seconds, &commit); err != nil {
		return "", fmt.Errorf("reading the last commit: %w", err)
	}
	return module.PseudoVersion("v0", "", time.Unix(seconds, 0), commit[:12]), nil
}

func git(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(context.Background(), "git", args...)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}
