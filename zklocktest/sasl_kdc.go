package zklocktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Realm is the realm of a [KDC], and of the servers that use it.
const Realm = "ZKLOCK.TEST"

// Nothing in these makes a client ask DNS. The KDC listens on TCP alone, since
// the UDP port is what reserves it.
const (
	clientDefaults = `[libdefaults]
	default_realm = ` + Realm + `
	dns_lookup_kdc = false
	dns_lookup_realm = false
	dns_canonicalize_hostname = false
	rdns = false
	udp_preference_limit = 1
[realms]
`
	clientRealm = `	%s = {
		kdc = %s
	}
`
	kdcRealm = `[realms]
	%[1]s = {
		kdc_listen = ""
		kdc_tcp_listen = %[2]s
		database_name = %[3]s.db
		key_stash_file = %[3]s.stash
		max_renewable_life = 7d
		default_principal_flags = +preauth
		supported_enctypes = aes256-sha1:normal aes128-sha1:normal aes256-sha2:normal aes128-sha2:normal
	}
`
)

// A KDC is a real MIT Kerberos server on loopback, for [WithKerberos]. It runs from
// Debian's packages krb5-kdc, krb5-admin-server and krb5-user, whatever the
// backend, and is safe for concurrent use.
type KDC struct {
	dir, addr string
	claims    []io.Closer // on ports
	process   *localProcess

	mu sync.Mutex // one change to the database at a time
}

// StartKDC launches a KDC that is closed when the test ends. It skips the test
// under -short.
func StartKDC(t testing.TB, trusted ...string) *KDC {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a KDC, which -short rules out")
	}
	k, err := LaunchKDC(t.Context(), trusted...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := k.Close(); err != nil {
			t.Error(err)
		}
	})
	return k
}

// LaunchKDC is [StartKDC] for TestMain; the caller must Close the KDC. Beside
// [Realm] it serves the trusted realms, whose principals may use Realm's services.
func LaunchKDC(ctx context.Context, trusted ...string) (*KDC, error) {
	k := &KDC{}
	if err := k.launch(ctx, trusted); err != nil {
		return nil, errors.Join(fmt.Errorf("zklocktest: no KDC: %w", err), k.Close())
	}
	return k, nil
}

func (k *KDC) launch(ctx context.Context, trusted []string) (err error) {
	if k.dir, err = os.MkdirTemp("", "zklocktest"); err != nil {
		return err
	}
	port, err := reservePort(func(claim io.Closer) { k.claims = append(k.claims, claim) })
	if err != nil {
		return err
	}
	k.addr = loopback(port)
	realms, args := append([]string{Realm}, trusted...), []string{"-n"}
	client, server := []byte(clientDefaults), []byte("[logging]\n\tkdc = STDERR\n")
	for _, realm := range realms {
		client = fmt.Appendf(client, clientRealm, realm, k.addr)
		server = fmt.Appendf(server, kdcRealm, realm, k.addr, filepath.Join(k.dir, realm))
		args = append(args, "-r", realm)
	}
	if err := writeFiles(k.dir, map[string][]byte{krb5ConfFile: client, "kdc.conf": server}); err != nil {
		return err
	}
	for _, realm := range realms {
		if err := k.run("kdb5_util", "-r", realm, "-P", rand.Text(), "create", "-s"); err != nil {
			return err
		}
	}
	for _, realm := range trusted {
		trust := []string{"addprinc", "-pw", rand.Text(), "krbtgt/" + Realm + "@" + realm}
		if err := errors.Join(k.admin(realm, trust...), k.admin(Realm, trust...)); err != nil {
			return err
		}
	}
	logFile := filepath.Join(k.dir, "kdc.log")
	if k.process, err = startProcess(k.command("krb5kdc", args...), logFile); err != nil {
		return err
	}
	return retry(ctx, func() error {
		if k.process.exited() {
			output, _ := os.ReadFile(logFile) // only for the message
			return fmt.Errorf("%w: it has exited:\n%s", errFinal, output)
		}
		conn, err := dial(k.addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (k *KDC) command(program string, args ...string) *exec.Cmd {
	sbin, _ := exec.LookPath("/usr/sbin/" + program) // which is not on every user's PATH
	cmd := exec.Command(cmp.Or(sbin, program), args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.Krb5Conf(), "KRB5_KDC_PROFILE="+filepath.Join(k.dir, "kdc.conf"), "KRB5CCNAME=MEMORY:")
	return cmd
}

func (k *KDC) run(program string, args ...string) error {
	output, err := k.command(program, args...).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w (run `apt-get install krb5-kdc krb5-admin-server krb5-user`)", err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

// Admin runs one command of kadmin in [Realm], such as "modprinc", "-maxlife", "5s", "shop".
func (k *KDC) Admin(command ...string) error { return k.admin(Realm, command...) }

func (k *KDC) admin(realm string, command ...string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.run("kadmin.local", slices.Concat([]string{"-r", realm, "-p", "zklocktest"}, command)...)
}

// export adds the keys of principal to a keytab, and creates it if it is new.
func (k *KDC) export(keytab, principal string) error {
	_, realm, _ := strings.Cut(principal, "@")
	realm = cmp.Or(realm, Realm)
	notCreated := k.admin(realm, "addprinc", "-randkey", principal) // it may exist
	if err := k.admin(realm, "ktadd", "-k", keytab, "-norandkey", principal); err != nil {
		return errors.Join(notCreated, err)
	}
	return nil
}

// Keytab returns the path of a new keytab with the present keys of principal, such
// as "shop" or "shop/app1@OTHER.TEST". It creates the principal if need be.
func (k *KDC) Keytab(principal string) (string, error) {
	path := filepath.Join(k.dir, rand.Text()+".keytab")
	return path, k.export(path, principal)
}

// Cache returns the path of a new ticket cache from kinit, whose ticket lasts for
// life and can be renewed. It creates the principal if need be.
func (k *KDC) Cache(principal string, life time.Duration) (string, error) {
	keytab, err := k.Keytab(principal)
	if err != nil {
		return "", err
	}
	path := keytab + ".cache"
	return path, k.run("kinit", "-k", "-t", keytab, "-c", path, "-l", fmt.Sprintf("%.0fs", life.Seconds()), "-r", "1d", principal)
}

// Krb5Conf returns the path of the clients' krb5.conf, for KRB5_CONFIG.
func (k *KDC) Krb5Conf() string { return filepath.Join(k.dir, krb5ConfFile) }

// Addr returns the KDC's TCP address.
func (k *KDC) Addr() string { return k.addr }

// Pause freezes the KDC. Its port still accepts connections, and never answers.
func (k *KDC) Pause() error { return k.process.setPaused(true) }

// Resume undoes [KDC.Pause].
func (k *KDC) Resume() error { return k.process.setPaused(false) }

// Close stops the KDC, and removes its data with the keytabs and caches.
func (k *KDC) Close() error {
	var errs []error
	if k.process != nil {
		errs = append(errs, k.process.kill())
	}
	for _, claim := range k.claims {
		errs = append(errs, claim.Close())
	}
	k.claims = nil
	return errors.Join(append(errs, os.RemoveAll(k.dir))...)
}
