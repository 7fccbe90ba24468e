package zkconn

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zklock/zklock/internal/znode"
)

const defaultPort = "2181"

var (
	schemePattern = regexp.MustCompile(`(?i)\b(zk|zookeeper)://`)
	hostPattern   = regexp.MustCompile(`^[\w.-]*[A-Za-z][\w.-]*$`)
	// foreignSyntax matches what follows a path in other tools' addresses: more
	// servers, parameters, a fragment, a quote or an unexpanded variable. Taken for a
	// chroot, it would put this client's locks where no other looks.
	foreignSyntax = regexp.MustCompile("[;|?&#=\"'`\\\\<>(){}\\[\\]$，；]|:(?:[0-9]+(?:/|$)|/|$)")
)

// ParseServers reads a connect string into host:port pairs and a chroot.
func ParseServers(text string) (servers []string, chroot string, err error) {
	if strings.Contains(text, "@") {
		// The text is not echoed: it probably holds a password.
		return nil, "", errors.New("it holds an @, but credentials go in WithDigestAuth")
	}
	text = strings.TrimFunc(text, func(r rune) bool { return separator(r) || r == '"' || r == '\'' })
	text = schemePattern.ReplaceAllString(text, "")
	if strings.Contains(text, "://") {
		return nil, "", errors.New("it has a scheme other than zk:// (TLS is turned on with WithTLS)")
	}
	if slash := strings.IndexByte(text, '/'); slash >= 0 {
		text, chroot = text[:slash], strings.TrimSuffix(text[slash:], "/")
	}
	if strings.ContainsFunc(chroot, separator) {
		return nil, "", fmt.Errorf("chroot %q holds a comma or a space: a chroot goes once, after the last server", chroot)
	}
	if foreign := foreignSyntax.FindString(chroot); foreign != "" {
		return nil, "", fmt.Errorf("chroot %.100q holds %q, which looks like another tool's address syntax: "+
			"put commas between servers, and only a path after the last", chroot, foreign)
	}
	if chroot != "" {
		if err := znode.CheckPath("", chroot); err != nil {
			return nil, "", fmt.Errorf("chroot %.100q: %w", chroot, err)
		}
	}
	for field := range strings.FieldsFuncSeq(text, separator) {
		server, err := parseServer(field)
		if err != nil {
			return nil, "", fmt.Errorf("server %.100q: %w", field, err)
		}
		if !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return nil, "", errors.New("it names no server")
	}
	return servers, chroot, nil
}

func separator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func parseServer(text string) (string, error) {
	host, port := text, defaultPort
	if before, after, found := strings.CutLast(text, ":"); found && !strings.Contains(after, "]") {
		host, port = before, after
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	if strings.Contains(host, ":") && !strings.HasPrefix(host, "[") && isIP(text) {
		if isIP(host) && portErr == nil && number >= 1024 {
			return "", fmt.Errorf("it is ambiguous: write [%s]:%s or [%s]", host, port, text)
		}
		return net.JoinHostPort(text, defaultPort), nil
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	switch {
	case !isIP(host) && !hostPattern.MatchString(host):
		return "", fmt.Errorf("%.100q is not a host name or an IP address (write host:port, with commas between servers)", host)
	case portErr != nil || number == 0:
		return "", fmt.Errorf("the port %.100q is not a number from 1 to 65535", port)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
