package zklockkrb5

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// eachHost stands for a server's name in a service principal, as in Hadoop.
const eachHost = "_HOST"

var principalSyntax = regexp.MustCompile(`^([^/@\s]+(?:/[^/@\s]+)*)(?:@([^/@\s]+))?$`)

// A principal's name has its components joined by slashes. In one that a user
// gave, an empty part is yet to be found out.
type principal struct{ name, realm string }

func parsePrincipal(text string) (principal, error) {
	match := principalSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return principal{}, fmt.Errorf("the principal %q is not NAME[/HOST][@REALM]", text)
	}
	return principal{match[1], match[2]}, nil
}

func parseService(text string) (principal, error) {
	p, err := parsePrincipal(text)
	if !strings.Contains(p.name, "/") {
		p.name += "/" + eachHost
	}
	return p, err
}

// granter returns the service of the KDC of from that grants tickets in realm.
func granter(realm, from string) principal { return principal{"krbtgt/" + realm, from} }

func (p principal) String() string { return strings.TrimSuffix(p.name+"@"+p.realm, "@") }

func (p principal) components() types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, p.name)
}

// admits reports whether other agrees with those parts of p that are given.
func (p principal) admits(other principal) bool {
	return (p.name == "" || p.name == other.name) && (p.realm == "" || p.realm == other.realm)
}
