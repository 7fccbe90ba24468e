package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/memzk"
)

// exampleClient stands in for zklock.Connect, so that the examples need no server.
func exampleClient() (client *zklock.Client, closeClient func()) {
	server := memzk.New()
	client, err := zklock.Connect(context.Background(), "zk1:2181",
		zklock.WithDialer(func(context.Context, string, string) (net.Conn, error) {
			return server.Dial(context.Background())
		}))
	if err != nil {
		log.Panic(err)
	}
	return client, func() {
		client.Close()
		server.Close()
	}
}

func ExampleConnect() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	client, err := zklock.Connect(ctx, "zk1:2181,zk2:2181,zk3:2181/shop")
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
}

func ExampleMutex() {
	ctx := context.Background()
	client, closeClient := exampleClient()
	defer closeClient()

	stock := client.Mutex("/locks/stock")
	held, err := stock.Lock(ctx)
	if err != nil {
		log.Panic(err)
	}
	_, err = stock.TryLock(ctx)
	fmt.Println("busy:", errors.Is(err, zklock.ErrLocked))
	fmt.Println("held throughout:", held.Unlock() == nil)
	// Output:
	// busy: true
	// held throughout: true
}

func ExampleReentrantMutex() {
	client, closeClient := exampleClient()
	defer closeClient()

	ledger := client.ReentrantMutex("/locks/ledger")
	outer, err := ledger.Lock(context.Background())
	if err != nil {
		log.Panic(err)
	}
	defer outer.Unlock()

	inner, err := ledger.Lock(outer.Context())
	if err != nil {
		log.Panic(err)
	}
	defer inner.Unlock()
	fmt.Println("same token:", inner.Token() == outer.Token())
	// Output: same token: true
}

func ExampleRWMutex() {
	ctx := context.Background()
	client, closeClient := exampleClient()
	defer closeClient()

	prices := client.RWMutex("/locks/prices")
	for _, reader := range []string{"first", "second"} {
		held, err := prices.RLock(ctx)
		if err != nil {
			log.Panic(err)
		}
		defer held.Unlock()
		fmt.Println(reader, "reader is in")
	}
	_, err := prices.TryLock(ctx)
	fmt.Println("a writer must wait:", errors.Is(err, zklock.ErrLocked))
	// Output:
	// first reader is in
	// second reader is in
	// a writer must wait: true
}

func ExampleSemaphore() {
	client, closeClient := exampleClient()
	defer closeClient()

	exports := client.Semaphore("/locks/exports", 2)
	for range 3 {
		held, err := exports.TryLock(context.Background())
		if err != nil {
			fmt.Println(err)
			return
		}
		defer held.Unlock()
		fmt.Println("got a permit")
	}
	// Output:
	// got a permit
	// got a permit
	// lock "/locks/exports": zklock: locked by another
}

func ExampleClient_All() {
	ctx := context.Background()
	client, closeClient := exampleClient()
	defer closeClient()

	held, err := client.All([]string{"/locks/stock/tea", "/locks/stock/cups"}).Lock(ctx)
	if err != nil {
		log.Panic(err)
	}
	defer held.Unlock()

	locked, err := client.Locks(ctx, "/locks")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(locked)
	// Output: [/locks/stock/cups /locks/stock/tea]
}

func ExampleDo() {
	client, closeClient := exampleClient()
	defer closeClient()

	lock := client.Mutex("/locks/stock", zklock.WithMaxWait(5*time.Second))
	err := zklock.Do(context.Background(), lock, func(ctx context.Context, token int64) error {
		fmt.Println("deducting, with a token for the store:", token > 0)
		return ctx.Err()
	})
	fmt.Println(err)
	// Output:
	// deducting, with a token for the store: true
	// <nil>
}

func ExampleClient_Revoke() {
	ctx := context.Background()
	client, closeClient := exampleClient()
	defer closeClient()

	held, err := client.Mutex("/locks/report", zklock.WithOwner("nightly report")).Lock(ctx)
	if err != nil {
		log.Panic(err)
	}
	defer held.Unlock()

	contenders, err := client.Contenders(ctx, "/locks/report")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("held by", contenders[0].Owner)

	if err := client.Revoke(ctx, "/locks/report"); err != nil {
		log.Panic(err)
	}
	<-held.Revoked()
	fmt.Println("asked to let go")
	// Output:
	// held by nightly report
	// asked to let go
}

func ExamplePath() {
	fmt.Println(zklock.Path("/locks/stock", "sku-42"))
	fmt.Println(zklock.Path("/locks/files", "../reports/2027"))
	// Output:
	// /locks/stock/sku-42
	// /locks/files/..%2Freports%2F2027
}
