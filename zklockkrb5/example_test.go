package zklockkrb5_test

import (
	"context"
	"log"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockkrb5"
)

func Example() {
	kerberos, err := zklockkrb5.New(zklockkrb5.Config{Keytab: "/etc/shop/shop.keytab"})
	if err != nil {
		log.Fatal(err)
	}
	client, err := zklock.Connect(context.Background(), "zk1.example.com,zk2.example.com,zk3.example.com", zklock.WithSASL(kerberos))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
}
