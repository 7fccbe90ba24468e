package zklockotel_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockotel"
)

func ExampleNewObserver() {
	ctx := context.Background()
	observer, err := zklockotel.NewObserver() // uses the global providers
	if err != nil {
		log.Fatal(err)
	}
	client, err := zklock.Connect(ctx, "localhost:2181", zklock.WithObserver(observer))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = zklock.Do(ctx, client.Mutex("/locks/stock"), func(ctx context.Context, _ int64) error {
		_, span := otel.Tracer("shop").Start(ctx, "deduct") // a child of zklock.hold
		defer span.End()
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}
