// This program is built in the first release's tree. It serves an agent on its
// standard input and output, for the servers in its argument.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/rolling/agent"
)

func main() {
	client, err := zklock.Connect(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	stdio := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	if err := errors.Join(agent.Serve(client, stdio), client.Close()); err != nil {
		log.Fatal(err)
	}
}
