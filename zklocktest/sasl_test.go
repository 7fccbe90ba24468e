package zklocktest_test

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

func TestKDCIssuesTicketsForTheServersAcrossRealms(t *testing.T) {
	kdc := zklocktest.StartKDC(t, "OTHER.TEST")
	e := zklocktest.Start(t, zklocktest.WithKerberos(kdc))
	require.NoError(t, e.Create("/as/superuser", nil))

	for _, principal := range []string{"shop", "shop", "guest/app1@OTHER.TEST"} {
		cache, err := kdc.Cache(principal, time.Hour)
		require.NoError(t, err)
		kvno := exec.Command("kvno", "-c", cache, zklocktest.ServicePrincipal)
		kvno.Env = append(os.Environ(), "KRB5_CONFIG="+kdc.Krb5Conf())
		output, err := kvno.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	require.ErrorContains(t, kdc.Admin("getprinc", "nobody"), "does not exist")

	_, err := zklocktest.Launch(t.Context(), zklocktest.WithKerberos(kdc), zklocktest.WithSASLDigest("shop", "secret"))
	assert.ErrorContains(t, err, "not both")
}
